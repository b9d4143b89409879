#pragma once

#include <oamp/channels/sign.hpp>
#include <oamp/recover.hpp>

namespace oamp {

/// What `recover_from_signs` may be told.
struct SignOptions {
  /// E|x|^2. Signs do not show it, so it only sets the units of the result.
  double signal_power = 1;
  /// See `RunOptions`.
  int max_iterations = 1000;
  double tolerance = RunOptions{}.tolerance;
};

/// `recover` with the channel `Sign`: x, up to its size, from y = sign(A x + n) with nothing else
/// known. Rows of unequal norm are evened out, and the noise is that of the evened rows.
template <Measurement A, detail::MeasurementsFor<ScalarOf<A>> Y>
Recovery<Matrix<ScalarOf<A>>> recover_from_signs(const A& a, const Y& signs,
                                                 const SignOptions& options = {}) {
  return recover(a, Matrix<ScalarOf<A>>(signs.template cast<ScalarOf<A>>()), Sign{},
                 {.max_iterations = options.max_iterations,
                  .tolerance = options.tolerance,
                  .signal_power = options.signal_power});
}

}  // namespace oamp
