#include "recovery/summary.hpp"

#include <algorithm>
#include <iomanip>
#include <nlohmann/json.hpp>

namespace oamp::tools {
namespace {

/// A number, or the pair of its parts if it is not real.
nlohmann::ordered_json number_to_json(std::complex<double> value) {
  if (value.imag() == 0) return value.real();
  return {value.real(), value.imag()};
}

nlohmann::ordered_json column_to_json(const Summary& summary, const Report& report, Reason reason,
                                      std::size_t k) {
  nlohmann::ordered_json object{{"status", to_string(report.status)},
                                {"reason", to_string(reason)},
                                {"iterations", report.iterations},
                                {"estimated_mse", report.mse},
                                {"noise_variance", report.noise_variance},
                                {"intercept", number_to_json(summary.intercepts(Index(k)))},
                                {"outliers", summary.models[k].outliers}};
  for (const std::complex<double> effect : summary.effects.col(Index(k))) {
    object["effects"].push_back(number_to_json(effect));
  }
  return object;
}

std::string number_to_text(std::complex<double> value) {
  return value.imag() == 0 ? detail::to_text(value.real()) : detail::to_text(value);
}

}  // namespace

std::vector<std::string> notes_on(const Summary& summary, bool intercept_asked) {
  std::vector<std::string> notes;
  // Each is said of the first column of y that has it.
  const auto note = [&](auto holds, auto sentence) {
    const auto first = std::find_if(summary.models.begin(), summary.models.end(), holds);
    if (first == summary.models.end()) return;
    const Index k = first - summary.models.begin();
    const Index others = std::count_if(first + 1, summary.models.end(), holds);
    notes.push_back(sentence(*first, k));
    if (summary.models.size() == 1) return;
    notes.back() +=
        " (column " + std::to_string(k) + " of y, and " + std::to_string(others) + " more)";
  };
  note([](const Model& model) { return model.contradicted; },
       [](const Model&, Index) {
         return std::string("the data contradict the stated model, so one was learned");
       });
  note([&](const Model& model) { return model.has_intercept && !intercept_asked; },
       [&](const Model&, Index k) {
         return "y has an offset of " + number_to_text(summary.intercepts(k)) +
                ", which was fitted; --no-intercept turns that off";
       });
  note([](const Model& model) { return !model.outliers.empty(); },
       [](const Model& model, Index) {
         constexpr std::size_t listed = 20;
         std::string text = "these rows of y, counted from 0, are outliers and were left out:";
         for (std::size_t i = 0; i < std::min(model.outliers.size(), listed); ++i) {
           text += ' ' + std::to_string(model.outliers[i]);
         }
         return text + (model.outliers.size() > listed ? " and more" : "") +
                "; --no-outliers keeps them";
       });
  note([](const Model& model) { return model.unseen > 0 && model.method != Method::convex; },
       [](const Model& model, Index) {
         return "y says nothing about " + std::to_string(model.unseen) +
                " of the entries of x, which the estimated MSE leaves out";
       });
  return notes;
}

void print_json(std::ostream& stream, const Summary& summary) {
  nlohmann::ordered_json object = column_to_json(summary, summary.overall, summary.reason, 0);
  object["unseen"] = summary.models.front().unseen;
  object["rows"] = summary.rows;
  object["cols"] = summary.cols;
  object["method"] = summary.method;
  object["seconds"] = summary.seconds;
  if (summary.error) {
    object["mse"] = summary.error->mse;
    object["nmse_db"] = summary.error->nmse_db;
  }
  if (summary.columns.size() > 1) {
    for (std::size_t k = 0; k < summary.columns.size(); ++k) {
      object["columns"].push_back(
          column_to_json(summary, summary.columns[k], summary.models[k].reason, k));
    }
  }
  stream << object << '\n';
}

void print_text(std::ostream& stream, const Summary& summary) {
  stream.precision(4);
  stream << "status          " << to_string(summary.overall.status) << '\n';
  if (summary.reason != Reason::none)
    stream << "reason          " << to_string(summary.reason) << '\n';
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
  if (summary.models.front().has_intercept) {
    stream << "intercept       " << number_to_text(summary.intercepts(0)) << '\n';
  }
  for (Index k = 0; k < summary.effects.rows(); ++k) {
    stream << "covariate " << std::left << std::setw(5) << k << ' '
           << number_to_text(summary.effects(k, 0)) << '\n';
  }
  if (summary.error) {
    stream << "true MSE        " << summary.error->mse << '\n'
           << "true NMSE       " << summary.error->nmse_db << " dB\n";
  }
}

}  // namespace oamp::tools
