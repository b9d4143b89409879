#include "recovery/summary.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace oamp::tools {
namespace {

nlohmann::ordered_json report_to_json(const Report& report) {
  return {{"status", to_string(report.status)},
          {"iterations", report.iterations},
          {"estimated_mse", report.mse},
          {"noise_variance", report.noise_variance}};
}

}  // namespace

void print_json(std::ostream& stream, const Summary& summary) {
  nlohmann::ordered_json object = report_to_json(summary.overall);
  object["rows"] = summary.rows;
  object["cols"] = summary.cols;
  object["method"] = summary.method;
  object["seconds"] = summary.seconds;
  if (summary.error) {
    object["mse"] = summary.error->mse;
    object["nmse_db"] = summary.error->nmse_db;
  }
  if (summary.columns.size() > 1) {
    for (const Report& column : summary.columns) {
      object["columns"].push_back(report_to_json(column));
    }
  }
  stream << object << '\n';
}

void print_text(std::ostream& stream, const Summary& summary) {
  stream.precision(4);
  stream << "status          " << to_string(summary.overall.status) << '\n';
  if (summary.columns.size() > 1) {
    stream << "trusted columns "
           << std::count_if(summary.columns.begin(), summary.columns.end(),
                            [](const Report& column) { return column.trustworthy(); })
           << " of " << summary.columns.size() << '\n';
  }
  stream << "matrix          " << summary.rows << " x " << summary.cols << '\n'
         << "method          " << summary.method << '\n'
         << "iterations      " << summary.overall.iterations << '\n'
         << "estimated MSE   " << summary.overall.mse << '\n'
         << "noise variance  " << summary.overall.noise_variance << '\n'
         << "seconds         " << summary.seconds << '\n';
  if (summary.error) {
    stream << "true MSE        " << summary.error->mse << '\n'
           << "true NMSE       " << summary.error->nmse_db << " dB\n";
  }
}

}  // namespace oamp::tools
