#pragma once

#include <complex>

#include <oamp/core/errors.hpp>

namespace oamp {

/// `estimate` times the sign or phase that brings it nearest to `reference`.
template <Dense X, Dense Reference>
requires std::same_as<ScalarOf<X>, ScalarOf<Reference>>
typename X::PlainObject align_phase(const X& estimate, const Reference& reference) {
  using S = ScalarOf<X>;
  using Wide = detail::WithPrecision<S, double>;
  detail::require_size("the number of rows of the estimate", estimate.rows(), reference.rows());
  detail::require_size("the number of columns of the estimate", estimate.cols(), reference.cols());
  const Wide inner =
      (estimate.template cast<Wide>().array().conjugate() * reference.template cast<Wide>().array())
          .sum();
  return estimate * (inner == 0.0 ? S(1) : static_cast<S>(inner / std::abs(inner)));
}

/// |estimate - truth|^2 / |truth|^2, at the global sign or phase that makes it least.
template <Dense X, Dense Truth>
requires std::same_as<ScalarOf<X>, ScalarOf<Truth>>
double nmse_up_to_phase(const X& estimate, const Truth& truth) {
  using Wide = detail::WithPrecision<ScalarOf<X>, double>;
  const Matrix<Wide> exact = truth.template cast<Wide>();
  return (align_phase(Matrix<Wide>(estimate.template cast<Wide>()), exact) - exact).squaredNorm() /
         detail::require_positive("the squared norm of truth", exact.squaredNorm());
}

}  // namespace oamp
