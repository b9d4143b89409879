#pragma once

#include <oamp/evolution/fixed_points.hpp>
#include <optional>
#include <string>
#include <vector>

#include "files/row_names.hpp"

namespace oamp::tools::prediction {

/// What oamp-predict is asked, as its flags give it. Signals have unit power.
struct Question {
  std::string ensemble{};
  std::optional<double> condition{};
  Index rows = 0;
  Index cols = 0;
  std::optional<std::string> matrix{};
  RowNames row_names = RowNames::unstated;
  std::string prior{};
  std::optional<double> sparsity{};
  double snr_db = detail::infinity;
  std::string algorithm = "oamp";
  std::string estimator = "lmmse";
  std::optional<int> iterations{};
  bool threshold = false;
  std::optional<double> target_mse{};
};

/// Used where a question leaves them out.
inline constexpr double default_sparsity = 0.1;
inline constexpr int default_iterations = 30;

/// What state evolution says. A search that was not asked for, or found nothing, is empty.
struct Answer {
  Index rows = 0;
  Index cols = 0;
  double noise_variance = 0;
  std::optional<double> sparsity{};    ///< Only for a sparse prior.
  std::vector<EvolutionStep> steps{};  ///< One for each iteration; infinite after divergence.
  std::optional<FixedPoint> limit{};   ///< After unlimited iterations.
  std::vector<FixedPoint> fixed_points{};
  double threshold_mse = 0;  ///< What counts as recovery for `sparsity_threshold`.
  std::optional<double> sparsity_threshold{};
  Index most_rows = 0;  ///< Where the search for `rows_needed` ends.
  std::optional<Index> rows_needed{};
};

/// Throws std::invalid_argument if the question makes no sense.
Answer predict(const Question& question);

}  // namespace oamp::tools::prediction
