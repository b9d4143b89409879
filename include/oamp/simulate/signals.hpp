#pragma once

#include <cmath>
#include <complex>

#include <oamp/core/random.hpp>
#include <oamp/core/signal_law.hpp>
#include <oamp/core/spectrum.hpp>
#include <oamp/denoisers/prior.hpp>
#include <oamp/linear/system.hpp>
#include <oamp/operators/dense.hpp>

namespace oamp {

/// `count` signals, as columns, with `size` independent entries of this law.
template <Number S = double>
Matrix<S> draw_signals(const SignalLaw& law, Index size, Index count, Random& random) {
  for (const SignalLaw::Component& component : law.components()) {
    if (!is_complex<S> && component.mean.imag() != 0) {
      detail::reject("the number type must be complex for a law with the mean ", component.mean);
    }
  }
  Matrix<S> x(detail::require_count("size", size), detail::require_count("count", count));
  for (Index k = 0; k < count; ++k) detail::draw_from_law<S>(law, x.col(k), random);
  return x;
}

/// One signal with `size` independent entries of this law.
template <Number S = double>
Vector<S> draw_signal(const SignalLaw& law, Index size, Random& random) {
  return draw_signals<S>(law, size, 1, random);
}

/// The noise variance at which E|A x|^2 / E|n|^2, the paper's SNR, is `snr_db`, if tr(A^H A) = N.
/// An infinite SNR gives zero.
inline double noise_variance_at(double snr_db, Index rows, Index cols, double signal_power = 1) {
  const double variance =
      detail::ratio(detail::require_count("cols", cols), detail::require_count("rows", rows)) *
      detail::require_positive("signal_power", signal_power) * std::pow(10, -snr_db / 10);
  if (!std::isfinite(variance)) {
    detail::reject("snr_db must give a finite noise variance, but is ", snr_db);
  }
  return variance;
}

/// The same for a matrix of any scale.
inline double noise_variance_at(double snr_db, const Spectrum& spectrum, double signal_power = 1) {
  return spectrum.mean() *
         noise_variance_at(snr_db, spectrum.rows(), spectrum.cols(), signal_power);
}

/// y = A x + white Gaussian noise, for a matrix, an operator or a system. It has the shape of x.
template <Measurement A, Dense X>
requires std::same_as<ScalarOf<A>, ScalarOf<X>>
auto measure(const A& a, const X& x, double noise_variance, Random& random) {
  using S = ScalarOf<X>;
  const double deviation =
      std::sqrt(detail::require_non_negative("noise_variance", noise_variance));
  detail::require_size("the number of rows of x", x.rows(), a.cols());
  Eigen::Matrix<S, Eigen::Dynamic, X::ColsAtCompileTime == 1 ? 1 : Eigen::Dynamic> y(a.rows(),
                                                                                     x.cols());
  as_operator(a).apply(x, y);
  if (deviation > 0) y += static_cast<RealOf<S>>(deviation) * random.normal<S>(y.rows(), y.cols());
  return y;
}

/// |estimate - x|^2 per entry.
template <Dense Estimate, Dense X>
double mean_squared_error(const Estimate& estimate, const X& x) {
  detail::require_size("the number of rows of the estimate", estimate.rows(), x.rows());
  detail::require_size("the number of columns of the estimate", estimate.cols(), x.cols());
  using Wide = detail::WithPrecision<ScalarOf<X>, double>;
  return (estimate - x).template cast<Wide>().squaredNorm() / static_cast<double>(x.size());
}

/// 10 log10 of a power or a variance.
inline double decibels(double power) { return 10 * std::log10(power); }

}  // namespace oamp
