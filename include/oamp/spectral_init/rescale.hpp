#pragma once

#include <algorithm>
#include <complex>

#include <oamp/solvers/gamp_start.hpp>
#include <oamp/spectral_init/spectral_estimate.hpp>

namespace oamp {

/// Given x0 = alpha x + noise, where x has power `signal_power` and the noise `noise_variance`,
/// returns the multiple of x0 whose error is uncorrelated with it, as Bayesian GAMP needs. For unit
/// power that is x0 conj(alpha) / (|alpha|^2 + sigma^2), and its error is sigma^2 over the same
/// sum.
template <Dense X>
GampStart<ScalarOf<X>> rescale_for_gamp(const X& x0, std::complex<double> alpha,
                                        double noise_variance, double signal_power = 1) {
  using S = ScalarOf<X>;
  detail::require_size("the number of columns of x0", x0.cols(), 1);
  detail::require_finite<S>("x0", x0);
  detail::require_non_negative("|alpha|", std::abs(alpha));
  detail::require_non_negative("noise_variance", noise_variance);
  detail::require_positive("signal_power", signal_power);
  const double share =
      signal_power / detail::require_positive("|alpha|^2 signal_power + noise_variance",
                                              std::norm(alpha) * signal_power + noise_variance);
  GampStart<S> start{.estimate = x0,
                     .variance = std::min(share * noise_variance, signal_power),
                     .signal_power = signal_power};
  if constexpr (is_complex<S>) {
    start.estimate *= S(share * std::conj(alpha));
  } else {
    if (alpha.imag() != 0) detail::reject("alpha must be real for a real x0, but is ", alpha);
    start.estimate *= static_cast<S>(share * alpha.real());
  }
  return start;
}

/// The start for a spectral estimate: rescaled, in the units of x, and with its Onsager term.
template <Number S>
GampStart<S> rescale_for_gamp(const SpectralEstimate<S>& guess) {
  const GampStart<double> unit =
      rescale_for_gamp(Vector<double>::Constant(1, guess.scale), guess.alpha, guess.noise_variance);
  const auto factor = static_cast<RealOf<S>>(unit.estimate(0));
  const double power = detail::square(guess.scale);
  return {factor * guess.direction, unit.variance * power, factor * guess.corrected_image, power};
}

}  // namespace oamp
