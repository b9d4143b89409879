// oamp-predict: answers design questions by state evolution, with no simulation.
#include <iomanip>
#include <nlohmann/json.hpp>
#include <oamp/simulate/signals.hpp>

#include "cli/run_tool.hpp"
#include "prediction/question.hpp"

namespace {

using namespace oamp;
using namespace oamp::tools;
using namespace oamp::tools::prediction;
using Json = nlohmann::ordered_json;

template <class T>
Json value_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

void print_json(const Question& question, const Answer& answer) {
  Json json{
      {"rows", answer.rows}, {"cols", answer.cols}, {"noise_variance", answer.noise_variance}};
  if (answer.sparsity) json["sparsity"] = *answer.sparsity;
  for (const EvolutionStep& step : answer.steps) {
    json["mse"].push_back(step.mse);
    json["input_variance"].push_back(step.input_variance);
  }
  json["limit_mse"] = answer.limit ? Json(answer.limit->mse) : Json();
  json["fixed_points"] = Json::array();
  for (const FixedPoint& point : answer.fixed_points) {
    json["fixed_points"].push_back(
        {{"mse", point.mse}, {"input_variance", point.input_variance}, {"stable", point.stable}});
  }
  if (question.threshold) {
    json["sparsity_threshold"] = value_or_null(answer.sparsity_threshold);
    json["threshold_mse"] = answer.threshold_mse;
  }
  if (question.target_mse) json["rows_needed"] = value_or_null(answer.rows_needed);
  std::cout << json.dump() << '\n';
}

void print_row(const std::string& name, const EvolutionStep& step) {
  std::cout << std::setw(10) << name << std::scientific << std::setprecision(4) << std::setw(13)
            << step.mse << std::fixed << std::setprecision(2) << std::setw(10) << decibels(step.mse)
            << std::scientific << std::setprecision(4) << std::setw(13) << step.input_variance
            << std::defaultfloat << std::setprecision(6) << '\n';
}

void print_searches(const Question& question, const Answer& answer) {
  if (question.threshold) {
    std::cout << "\nSparsity threshold (MSE " << answer.threshold_mse
              << ", unlimited iterations): ";
    if (answer.sparsity_threshold) {
      std::cout << "K/N = " << *answer.sparsity_threshold << '\n';
    } else {
      std::cout << "none\n";
    }
  }
  if (question.target_mse) {
    std::cout << "\nRows needed (MSE " << *question.target_mse << ", "
              << (question.iterations ? std::to_string(*question.iterations) : "unlimited")
              << " iterations): ";
    if (answer.rows_needed) {
      std::cout << *answer.rows_needed
                << " (M/N = " << oamp::detail::ratio(*answer.rows_needed, answer.cols) << ")\n";
    } else {
      std::cout << "no number up to " << answer.most_rows << " is enough\n";
    }
  }
}

void print_table(const Question& question, const Answer& answer) {
  std::cout << answer.rows << " x " << answer.cols << ", " << question.prior;
  if (answer.sparsity) std::cout << ", sparsity " << *answer.sparsity;
  std::cout << ", noise variance " << answer.noise_variance
            << "\n\n iteration          MSE  MSE (dB)        tau^2\n";
  int iteration = 0;
  for (const EvolutionStep& step : answer.steps) print_row(std::to_string(++iteration), step);
  if (answer.limit) {
    print_row("unlimited", *answer.limit);
  } else {
    std::cout << " unlimited     diverges\n";
  }
  if (answer.fixed_points.size() > 1) {
    std::cout << "\nFixed points\n";
    for (const FixedPoint& point : answer.fixed_points) {
      print_row(point.stable ? "stable" : "unstable", point);
    }
  }
  print_searches(question, answer);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Predicts the error of OAMP or AMP on a signal of unit power, by state evolution.",
               "oamp-predict");
  Question question;
  bool json = false;
  const CLI::Range size(Index{1}, Index{1'000'000'000'000});
  auto* rows = app.add_option("--rows", question.rows, "M")->check(size);
  auto* cols = app.add_option("--cols", question.cols, "N")->check(size);
  auto* ensemble = app.add_option("--ensemble", question.ensemble, "The kind of random matrix")
                       ->check(CLI::IsMember({"iid", "partial-orthogonal", "geometric"}))
                       ->needs(rows, cols);
  app.add_option("--condition", question.condition, "The geometric ensemble's condition number");
  app.add_option("--matrix", question.matrix,
                 "Use this matrix's spectrum: .npy, .mat, .mtx or text")
      ->excludes(ensemble, rows, cols);
  add_row_names_flag(app, question.row_names);
  app.add_option("--prior", question.prior, "What x is like")
      ->check(CLI::IsMember({"bernoulli-gaussian", "soft-threshold", "gaussian", "bpsk", "qpsk",
                             "16qam", "64qam", "256qam"}))
      ->required();
  app.add_option("--sparsity", question.sparsity, "The share of entries of x that are not zero")
      ->default_str(oamp::detail::to_text(default_sparsity));
  app.add_option("--snr-db", question.snr_db, "E|Ax|^2 / E|noise|^2; no noise if left out");
  app.add_option("--algorithm", question.algorithm, "amp suits only matrices of IID entries")
      ->check(CLI::IsMember({"oamp", "amp"}))
      ->capture_default_str();
  const auto* estimator =
      app.add_option("--estimator", question.estimator, "OAMP's linear estimator")
          ->check(CLI::IsMember({"lmmse", "pinv", "mf"}))
          ->capture_default_str();
  app.add_option("--iterations", question.iterations,
                 "How many to list; if given, also the limit for --target-mse")
      ->check(CLI::Range(1, 100'000))
      ->default_str(std::to_string(default_iterations));
  app.add_flag("--threshold", question.threshold, "Find the largest sparsity that is recovered");
  app.add_option("--target-mse", question.target_mse, "Find the fewest rows that reach this MSE");
  app.add_flag("--json", json, "Print one JSON object");
  return run_tool(app, argc, argv, [&] {
    const Answer answer = predict(question);
    if (question.algorithm == "amp" && estimator->count() > 0) {
      std::cerr << "oamp-predict: --estimator has no effect on AMP\n";
    }
    if (question.algorithm == "amp" && question.matrix) {
      std::cerr << "oamp-predict: AMP's prediction holds only if the matrix has IID entries\n";
    }
    (json ? print_json : print_table)(question, answer);
    return exit_success;
  });
}
