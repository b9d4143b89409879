#pragma once

#include <cmath>

#include <oamp/core/errors.hpp>
#include <oamp/core/norms.hpp>

namespace oamp {

/// How OAMP estimates v^2, the error variance of the message s. tau^2 then follows by (31).
enum class VarianceRule {
  /// The larger of `propagated` and the maximum-likelihood fit to the whitened residual. It holds
  /// up when a few singular values dominate, as in a matrix with a non-zero mean.
  robust,
  /// Equation (30), from the energy of the residual.
  residual,
  /// Equation (39b), from the posterior variance. Only for a posterior mean with the optimal scale.
  propagated,
};

/// What a solver needs to know besides y.
struct SolverOptions {
  /// E|n|^2 of one measurement. Zero means exact data.
  double noise_variance = 0;
  /// The share of each new message that is taken. Below 1, it is slower and steadier, and no
  /// longer follows state evolution.
  double damping = 1;
  /// Read by `Oamp` only.
  VarianceRule variance_rule = VarianceRule::robust;
};

namespace detail {

template <Number S>
void require_measurements(ConstMatrixRef<S> y, Index rows) {
  if (y.rows() != rows) {
    reject("y must have ", rows, " rows, as A has, but is ", y.rows(), " x ", y.cols());
  }
  require_count("the number of columns of y", y.cols());
  require_finite<S>("y", y);
  for (Index k = 0; k < y.cols(); ++k) require_representable<S>("y", y.col(k), energy<S>(y.col(k)));
}

inline void require_valid(const SolverOptions& options) {
  require_non_negative("noise_variance", options.noise_variance);
  require_fraction("damping", options.damping);
}

/// The variance that rounding adds to a value of `S`, relative to its power.
template <Number S>
inline constexpr double rounding_noise = square(10 * epsilon<S>);

/// The variance that a single-precision product adds, relative to the power of its result.
inline constexpr double coarse_noise = square(2 * epsilon<float>);

/// Whether single-precision products would add next to nothing to a variance, when they act as
/// noise on data of this power.
inline bool tolerates_single_precision(double power, double variance) {
  return coarse_noise * power <= 1e-5 * variance;
}

/// What a change of tau^2 says about convergence.
struct Settling {
  bool settled = false;
  double jitter = 0;  ///< Movement of the estimate, as a variance, that does not count.
};

/// `rounding` is the share of tau^2 that rounding is expected to have. Near it the iterates never
/// come to rest, and are done as soon as tau^2 stops falling.
inline Settling settling(double before, double now, double rounding) {
  if (now <= 300 * rounding) return {before > 0 && now >= 0.99 * before, infinity};
  return {std::abs(now - before) <= 0.01 * now, rounding};
}

/// Rows that a learned noise variance must rest on. From fewer, its posterior has no variance, and
/// expectation maximisation runs it down to zero.
inline constexpr double least_spare_rows = 4;

/// An error variance this many times the first one means divergence.
inline constexpr double divergent_growth = 1e6;

}  // namespace detail
}  // namespace oamp
