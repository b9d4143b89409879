#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/core/random.hpp>

namespace oamp {

/// The ends of a 95 % confidence interval.
struct Interval {
  double low = -detail::infinity;
  double high = detail::infinity;
};

/// What the trials say about one quantity. Too few trials leave an interval infinite.
struct TrialSummary {
  double mean = 0;
  double median = 0;
  Interval mean_interval{};    ///< Student's. It is too narrow when rare trials dominate the mean.
  Interval median_interval{};  ///< From order statistics, so it holds for any distribution.
};

/// Trial t draws from `Random(seed, t)`.
struct MonteCarloOptions {
  Index trials = 100;
  std::uint64_t seed = 1;
};

/// One experiment, which returns a number or a vector of them. Threads call it at the same time.
template <class F>
concept Trial = std::same_as < std::invoke_result_t<const F&, Random&>,
double > || std::same_as<std::invoke_result_t<const F&, Random&>, std::vector<double>>;

namespace detail {

/// The 97.5 % quantile of Student's distribution, within 1 %, by its series in 1 / freedom.
inline double student_quantile(double freedom) {
  if (freedom < 2) return 12.706;
  return 1.959964 +
         (2.37227 + (2.8225 + (2.5558 + 1.5895 / freedom) / freedom) / freedom) / freedom;
}

/// How many sorted values lie outside each end of the median's interval, plus one: the largest r
/// with P(Binomial(count, 1/2) < r) <= 2.5 %.
inline Index median_rank(Index count) {
  double log_term = -static_cast<double>(count) * std::log(2.0);
  double tail = std::exp(log_term);
  Index rank = 0;
  for (; tail <= 0.025; ++rank) {
    log_term += std::log(ratio(count - rank, rank + 1));
    tail += std::exp(log_term);
  }
  return rank;
}

}  // namespace detail

/// The mean and the median of independent samples. One NaN among them makes both NaN.
inline TrialSummary summary_of(Vector<double> samples) {
  const Index count = detail::require_count("the number of samples", samples.size());
  TrialSummary summary{.mean = samples.mean(), .median = std::numeric_limits<double>::quiet_NaN()};
  if (samples.hasNaN()) return summary;
  if (count > 1 && std::isfinite(summary.mean)) {
    const auto freedom = static_cast<double>(count - 1);
    const double margin = detail::student_quantile(freedom) *
                          (samples.array() - summary.mean).matrix().stableNorm() /
                          std::sqrt(freedom * (freedom + 1));
    summary.mean_interval = {summary.mean - margin, summary.mean + margin};
  }
  std::sort(samples.begin(), samples.end());
  summary.median = (samples((count - 1) / 2) + samples(count / 2)) / 2;
  if (const Index rank = detail::median_rank(count); rank > 0) {
    summary.median_interval = {samples(rank - 1), samples(count - rank)};
  }
  return summary;
}

/// Runs independent trials on Eigen's threads. Returns a `TrialSummary`, or one for each entry if a
/// trial returns a vector. The result does not depend on the number of threads.
template <Trial F>
auto monte_carlo(const F& trial, const MonteCarloOptions& options = {}) {
  if constexpr (std::same_as<std::invoke_result_t<const F&, Random&>, double>) {
    return TrialSummary(
        monte_carlo([&](Random& random) { return std::vector{trial(random)}; }, options).front());
  } else {
    const Index count = detail::require_count("trials", options.trials);
    std::vector<std::vector<double>> outcomes(static_cast<std::size_t>(count));
    std::atomic<Index> next = 0;
    const auto take_trials = [&](int /*worker*/) {
      for (Index t = next++; t < count; t = next++) {
        Random random(options.seed, static_cast<std::uint64_t>(t));
        try {
          outcomes[static_cast<std::size_t>(t)] = trial(random);
        } catch (...) {
          next = count;
          throw;
        }
      }
    };
    // Even a single trial runs inside the team, so that its own loops are never split. In a team
    // that had shrunk to one thread, Eigen would split its products.
    detail::run_workers(detail::available_workers(), take_trials, detail::Team::whole);

    Matrix<double> table(count, std::ssize(outcomes.front()));
    Index row = 0;
    for (const std::vector<double>& outcome : outcomes) {
      detail::require_size("the number of values from a trial", std::ssize(outcome), table.cols());
      table.row(row++) = Vector<double>::Map(outcome.data(), table.cols());
    }
    std::vector<TrialSummary> summaries;
    for (Index j = 0; j < table.cols(); ++j) summaries.push_back(summary_of(table.col(j)));
    return summaries;
  }
}

}  // namespace oamp
