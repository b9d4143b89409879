#pragma once

#include <cmath>
#include <utility>

#include <oamp/denoisers/prior.hpp>
#include <oamp/evolution/bisection.hpp>
#include <oamp/evolution/evolution_base.hpp>

namespace oamp {

/// The R-transform of the eigenvalues of A^H A, zeros included, at z <= 0: R = w - 1 / z, where w
/// lies below every eigenvalue and the mean of 1 / (w - eigenvalue) is z.
inline double r_transform(const Spectrum& spectrum, double z) {
  if (detail::require_non_negative("-z", -z) * spectrum.mean() < 1e-100) return spectrum.mean();
  const auto eigenvalues = spectrum.eigenvalues().array();
  const auto weights = spectrum.weights().array();
  const double null = spectrum.null_fraction();
  const double least = null > 0 ? 0 : eigenvalues.minCoeff();
  // The unknown is the gap from w to the least eigenvalue, which keeps its digits when it is tiny.
  const auto shares = [&](double gap) { return weights / (eigenvalues - least + gap); };
  const auto mean_inverse = [&](double gap) { return null / gap + shares(gap).sum(); };
  const double gap = detail::bisect_ratio([&](double value) { return mean_inverse(value) < -z; },
                                          -1 / z, -(null > 0 ? null : weights.minCoeff()) / z, 0);
  // w - 1 / z, as a weighted mean that cannot cancel.
  return (shares(gap) * eigenvalues).sum() / mean_inverse(gap);
}

/// The tau^2 that the replica equation (41) gives for an MSE: noise / R(-mse / noise), or its limit
/// without noise.
inline double replica_input_variance(const Spectrum& spectrum, double mse, double noise_variance) {
  detail::require_non_negative("mse", mse);
  detail::require_positive("the mean eigenvalue of the spectrum", spectrum.mean());
  if (detail::require_non_negative("noise_variance", noise_variance) > 0) {
    return noise_variance / r_transform(spectrum, -mse / noise_variance);
  }
  return spectrum.null_fraction() > 0 ? mse / (1 - spectrum.null_fraction()) : 0;
}

/// The replica equation (41) as a recursion on the MSE, so that `fixed_points` gives its solutions.
/// By Theorem 3 they have the tau^2 and MSE of OAMP-LMMSE's. Its steps describe no algorithm.
template <Integrable D>
requires PosteriorMean<D>
class ReplicaEvolution : public detail::EvolutionBase {
 public:
  ReplicaEvolution(Spectrum spectrum, D denoiser)
      : EvolutionBase(std::move(spectrum), detail::prior_of(denoiser).mean),
        denoiser_(std::move(denoiser)) {}

  /// tau^2 from the MSE by (41), and the next MSE from the denoiser.
  void step() {
    if (!begin_step()) return;
    const double tau2 =
        resolvable(replica_input_variance(spectrum(), next_error_variance(), noise_variance()));
    const double mse = moments(denoiser_, tau2).mse;
    record(tau2, mse, mse);
  }

 private:
  D denoiser_;
};

}  // namespace oamp
