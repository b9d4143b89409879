#pragma once

#include <cstdint>

#include <oamp/recover.hpp>

namespace oamp {

/// What `retrieve_phase` may be told.
struct PhaseOptions {
  /// E|n|^2 in y = |A x + n|. Noise at least 20 dB below A x need not be stated.
  double noise_variance = 0;
  /// Stops once the MSE is below this share of E|x|^2. Zero goes on to rounding level.
  double target_nmse = 1e-10;
  int max_attempts = 5;       ///< Starts that are tried while the magnitudes do not fit.
  int max_iterations = 2000;  ///< Of each attempt.
  std::uint64_t seed = 0;     ///< Of the spectral starts.
};

/// `recover` with the channel `Magnitude`: x, up to a global sign or phase, from y = |A x| at any
/// scale. x is real if A is. `noise_variance` in the result is what the misfit implies.
template <Measurement A, Magnitudes Y>
Recovery<Vector<ScalarOf<A>>> retrieve_phase(const A& a, const Y& magnitudes,
                                             const PhaseOptions& options = {}) {
  detail::require_same_y(a, magnitudes);
  detail::require_size("the number of columns of magnitudes", magnitudes.cols(), 1);
  return recover(a, magnitudes.col(0), Magnitude{options.noise_variance},
                 {.max_iterations = options.max_iterations,
                  .target_nmse = options.target_nmse,
                  .max_attempts = options.max_attempts,
                  .seed = options.seed});
}

}  // namespace oamp
