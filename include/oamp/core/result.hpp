#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include <oamp/core/types.hpp>

namespace oamp {

/// Why an iteration ended, from best to worst.
enum class Status {
  converged,        ///< The estimate stopped moving, relative to its own error.
  stopped,          ///< The observer asked to stop.
  iteration_limit,  ///< Still moving after the last iteration allowed.
  unreliable,       ///< It ended, but a check says that the error exceeds the reported one.
  diverged,         ///< The error grew without bound. The estimate is finite, and useless.
};

/// The enumerator's name.
constexpr std::string_view to_string(Status status) {
  switch (status) {
    case Status::converged:
      return "converged";
    case Status::stopped:
      return "stopped";
    case Status::iteration_limit:
      return "iteration_limit";
    case Status::unreliable:
      return "unreliable";
    case Status::diverged:
      break;
  }
  return "diverged";
}

/// How the solve of one right-hand side ended. Variances are per entry, in the caller's units.
struct Report {
  Status status = Status::iteration_limit;
  int iterations = 0;
  double mse = 0;             ///< Estimated mean squared error of the estimate.
  double input_variance = 0;  ///< tau^2, the error variance of the denoiser's input.
  double noise_variance = 0;  ///< The noise variance that the solver used.

  /// Whether the estimate and its `mse` can be relied on.
  [[nodiscard]] bool trustworthy() const { return status == Status::converged; }
};

/// The answer of a solver; `Values` is a vector, or a matrix with one column for each column of y.
/// The inherited fields sum up `columns`: the worst status, the most iterations, mean variances.
template <Dense Values>
struct [[nodiscard]] Result : Report {
  Values estimate;              ///< The estimate of x.
  Values input;                 ///< r, the denoiser's last input: x plus Gaussian noise.
  std::vector<Report> columns;  ///< One report for each right-hand side.
};

namespace detail {

inline Report summarise(const std::vector<Report>& columns) {
  Report summary{.status = Status::converged};
  const auto count = static_cast<double>(columns.size());
  for (const Report& column : columns) {
    summary.status = std::max(summary.status, column.status);
    summary.iterations = std::max(summary.iterations, column.iterations);
    summary.mse += column.mse / count;
    summary.input_variance += column.input_variance / count;
    summary.noise_variance += column.noise_variance / count;
  }
  return summary;
}

}  // namespace detail
}  // namespace oamp
