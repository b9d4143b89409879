#pragma once

#include <utility>

#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/evolution/replica.hpp>
#include <oamp/linear/prepare.hpp>

namespace oamp {

/// The genie-aided bound of Figure 4: the MMSE per entry of an estimator that is told where x is
/// not zero. With that support S it is tr[(A_S^H A_S / noise + I / active variance)^-1] / N.
template <Dense A, Dense X>
double genie_mse(const A& a, const X& x, const BernoulliGaussian& prior, double noise_variance) {
  detail::require_size("the size of x", x.size(), a.cols());
  detail::require_non_negative("noise_variance", noise_variance);
  const ScalarOf<X> zero = 0;
  const Index support = (x.array() != zero).count();
  if (support == 0) return 0;
  Matrix<ScalarOf<A>> columns(a.rows(), support);
  for (Index j = 0, next = 0; j < a.cols(); ++j) {
    if (x(j) != zero) columns.col(next++) = a.col(j);
  }
  const Spectrum spectrum =
      prepare(std::move(columns), {.many_solves = false, .mixed_precision = false}).spectrum();
  const double active_variance = prior.signal_power() / prior.sparsity();
  const double shift = noise_variance / active_variance;
  const double unexplained =
      spectrum.null_fraction() +
      (spectrum.weights().array() * shift / (spectrum.eigenvalues().array() + shift)).sum();
  return detail::ratio(support, a.cols()) * active_variance * unexplained;
}

/// The same bound for a large matrix with this spectrum and random singular vectors: the solution
/// of (41) for a denoiser that knows the support.
inline double genie_mse(const Spectrum& spectrum, const BernoulliGaussian& prior,
                        double noise_variance) {
  const double power = prior.signal_power();
  const auto improves_on = [&](double mse) {
    const double tau2 = replica_input_variance(spectrum, mse, noise_variance);
    return power * tau2 / (power / prior.sparsity() + tau2) < mse;
  };
  return detail::bisect_ratio(improves_on, power, 1e-40 * power, 1e-10);
}

}  // namespace oamp
