#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <oamp/core/errors.hpp>
#include <oamp/core/result.hpp>

namespace oamp {

/// Where an iteration stands.
struct Progress {
  int iteration = 0;  ///< Steps since `reset`.
  double mse = 0;     ///< Estimated, or predicted, mean squared error.
  /// The last step's mean squared movement over `mse`, beyond what rounding explains. Infinite
  /// while the variances still move.
  double change = detail::infinity;
  bool diverged = false;
};

/// Something that `run` can drive: a solver or a state evolution.
template <class I>
concept Iteration = requires(I& iteration, const I& seen, Status status) {
  iteration.step();
  { seen.progress() } -> std::convertible_to<Progress>;
  seen.result(status);
};

/// An iteration over many right-hand sides, which stops working on those that have converged.
template <class I>
concept BatchIteration = Iteration<I> && requires(I& iteration, double tolerance) {
  iteration.freeze_converged(tolerance);
};

/// When `run` stops.
struct RunOptions {
  int max_iterations = 300;  ///< Counted from where the iteration stands.
  /// Converged once `Progress::change` is below this. Zero runs every iteration.
  double tolerance = 1e-5;
};

namespace detail {
inline void require_valid(const RunOptions& options) {
  require_count("max_iterations", options.max_iterations);
  require_non_negative("tolerance", options.tolerance);
}
}  // namespace detail

/// An observer's answer.
enum class Decision { proceed, stop };

/// A callable that reads the iteration after each step, and returns nothing or a `Decision`.
template <class O, class I>
concept Observer = std::invocable<O&, const I&> &&
    (std::is_void_v<std::invoke_result_t<O&, const I&>> ||
     std::same_as<std::invoke_result_t<O&, const I&>, Decision>);

/// The observer that does nothing.
struct Unobserved {
  template <Iteration I>
  void operator()(const I& /*iteration*/) const {}
};

/// Steps `iteration` from where it stands until it converges, diverges, is stopped or has taken
/// `max_iterations` more steps, and returns its result.
template <Iteration I, Observer<I> O = Unobserved>
[[nodiscard]] auto run(I& iteration, const RunOptions& options = {}, O&& observer = {}) {
  detail::require_valid(options);
  for (int steps = 0; steps < options.max_iterations; ++steps) {
    iteration.step();
    Decision decision = Decision::proceed;
    if constexpr (std::is_void_v<std::invoke_result_t<O&, const I&>>) {
      observer(std::as_const(iteration));
    } else {
      decision = observer(std::as_const(iteration));
    }
    const Progress progress = iteration.progress();
    if (progress.diverged) return iteration.result(Status::diverged);
    if (progress.change < options.tolerance) return iteration.result(Status::converged);
    if constexpr (BatchIteration<I>) iteration.freeze_converged(options.tolerance);
    if (decision == Decision::stop) return iteration.result(Status::stopped);
  }
  return iteration.result(Status::iteration_limit);
}

}  // namespace oamp
