#pragma once

#include <optional>
#include <utility>

#include <oamp/linear/complexify.hpp>
#include <oamp/solvers/oamp.hpp>

namespace oamp {

/// What `recover` may be told.
struct RecoverOptions {
  std::optional<double> noise_variance = std::nullopt;
  int max_iterations = RunOptions{}.max_iterations;
  double tolerance = RunOptions{}.tolerance;
  double damping = 1;
};

template <Measurement A, Dense Y, std::copy_constructible D>
auto recover(const A& a, const Y& y, D denoiser, const RecoverOptions& options = {}) {
  const auto system = prepare(a, {.many_solves = 64 * y.cols() > a.cols()});
  const auto solve = [&](const auto& ready) {
    Oamp solver{ready, Lmmse{}, denoiser};
    solver.reset(
        y, {.noise_variance = options.noise_variance.value_or(0), .damping = options.damping});
    auto result = run(solver, {options.max_iterations, options.tolerance});
    if constexpr (Y::ColsAtCompileTime == 1) {
      return Result<Vector<ScalarOf<decltype(solver)>>>{result, result.estimate, result.input,
                                                        result.columns};
    } else {
      return result;
    }
  };
  if constexpr (is_complex<ScalarOf<Y>> && !is_complex<ScalarOf<A>>) {
    return solve(complexify(system));
  } else {
    return solve(system);
  }
}

}  // namespace oamp
