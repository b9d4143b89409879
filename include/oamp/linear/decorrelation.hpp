#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>

#include <oamp/core/concepts.hpp>
#include <oamp/core/errors.hpp>
#include <oamp/core/lanes.hpp>
#include <oamp/core/spectrum.hpp>

namespace oamp {

/// A de-correlated estimator W = gain A^H f(A A^H), and the error that it leaves in r.
struct Decorrelation {
  double gain = 0;          ///< N / tr(A^H f A), the normalisation (14).
  double interference = 0;  ///< tr(B B^H) / N, with B = I - W A.
  double noise_gain = 0;    ///< tr(W W^H) / N.

  /// tau^2 of (23a), (31) and (32).
  [[nodiscard]] double input_variance(double error_variance, double noise_variance) const {
    return interference * error_variance + noise_gain * noise_variance;
  }
};

namespace detail {

using EigenvalueLanes = Lanes<double>;

/// `response` maps lanes of eigenvalues to lanes of f.
template <std::invocable<EigenvalueLanes> Response>
[[gnu::flatten]] Decorrelation decorrelate(const Spectrum& spectrum, Response response) {
  using Pack = EigenvalueLanes;
  const double* const eigenvalues = spectrum.eigenvalues().data();
  const double* const weights = spectrum.weights().data();
  const Index size = spectrum.eigenvalues().size();
  if (size == 0) reject("the spectrum must have a positive eigenvalue, but all are 0");

  // The interference is the variance of eigenvalue * f. Taken about a typical value, it does not
  // cancel when a tall system is nearly inverted.
  const double middle = eigenvalues[size / 2];
  const double typical = middle * response(Pack(middle)).values()(0);
  Pack fit;
  Pack offset;
  Pack spread;
  Pack noise;
  const auto add = [&](const Pack& value, const Pack& weight) {
    const Pack f = response(value);
    const Pack passed = value * f;
    const Pack deviation = passed - typical;
    fit += weight * passed;
    noise.add_product(weight * passed, f);
    offset += weight * deviation;
    spread.add_product(weight * deviation, deviation);
  };
  const Index packed = size - size % Pack::width;
  for (Index i = 0; i < packed; i += Pack::width) {
    add(Pack::load(eigenvalues + i), Pack::load(weights + i));
  }
  if (packed < size) {
    Pack::Values last_values = Pack(middle).values();
    Pack::Values last_weights = Pack().values();
    std::copy(eigenvalues + packed, eigenvalues + size, last_values.data());
    std::copy(weights + packed, weights + size, last_weights.data());
    add(Pack::load(last_values.data()), Pack::load(last_weights.data()));
  }
  const double null = spectrum.null_fraction();
  const double variance =
      spread.sum() + null * square(typical) - square(offset.sum() - null * typical);
  const double gain = 1 / fit.sum();
  return {gain, std::max(variance, 0.0) * gain * gain, noise.sum() * gain * gain};
}

/// Past this shift, 1 / (eigenvalue + shift) is the matched filter to rounding.
inline double largest_shift(const Spectrum& spectrum) { return 1e24 * spectrum.mean(); }

/// For f = 1 / (eigenvalue + shift).
inline Decorrelation decorrelate_shifted(const Spectrum& spectrum, double shift) {
  return decorrelate(spectrum,
                     [shift](const EigenvalueLanes& value) { return 1 / (value + shift); });
}

}  // namespace detail

/// Equations (14) and (32) for an estimator on a spectrum. Solvers and state evolution share it.
template <LinearEstimator E>
Decorrelation decorrelate(const E& estimator, const Spectrum& spectrum, double error_variance,
                          double noise_variance) {
  if constexpr (ShiftedEstimator<E>) {
    const double shift = std::min<double>(estimator.shift(error_variance, noise_variance),
                                          detail::largest_shift(spectrum));
    // The gain belongs to the estimator's own response, which may differ by a constant factor.
    Decorrelation result = detail::decorrelate_shifted(spectrum, shift);
    const double probe = spectrum.mean();
    result.gain /= (probe + shift) * estimator.response(probe, error_variance, noise_variance);
    return result;
  } else {
    return detail::decorrelate(spectrum, [&](const detail::EigenvalueLanes& lanes) {
      detail::EigenvalueLanes::Values values = lanes.values();
      for (double& value : values)
        value = estimator.response(value, error_variance, noise_variance);
      return detail::EigenvalueLanes::load(values.data());
    });
  }
}

}  // namespace oamp
