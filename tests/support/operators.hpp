// Explicit matrices to check operators against.
#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>

#include <oamp/core/concepts.hpp>
#include <oamp/core/random.hpp>

#include "support/catch.hpp"

namespace oamp::test {

inline double dct_entry(Index k, Index n, Index size) {
  const double angle = std::numbers::pi * detail::ratio(k * (2 * n + 1) % (4 * size), 2 * size);
  return std::sqrt(detail::ratio(k == 0 ? 1 : 2, size)) * std::cos(angle);
}

inline std::complex<double> dft_entry(Index k, Index n, Index size) {
  return std::polar(std::sqrt(detail::ratio(1, size)),
                    -2 * std::numbers::pi * detail::ratio(k * n % size, size));
}

inline double hadamard_entry(Index k, Index n, Index size) {
  const bool odd = std::popcount(static_cast<std::uint64_t>(k & n)) % 2 == 1;
  return (odd ? -1 : 1) * std::sqrt(detail::ratio(1, size));
}

/// Checks both products of `op` against `matrix`, twice, so that stale scratch would show.
template <LinearOperator A>
void check_products(A op, const Matrix<typename A::Scalar>& matrix) {
  using S = typename A::Scalar;
  REQUIRE(op.rows() == matrix.rows());
  REQUIRE(op.cols() == matrix.cols());
  Random random(1);
  const double tolerance = 50 * detail::epsilon<S>;
  const double size = matrix.template cast<detail::WithPrecision<S, double>>().norm();
  for (int round = 0; round < 2; ++round) {
    const Vector<S> x = random.normal<S>(op.cols(), 1);
    const Vector<S> y = random.normal<S>(op.rows(), 1);
    Vector<S> forward = Vector<S>::Constant(op.rows(), S(7));
    Vector<S> backward = Vector<S>::Constant(op.cols(), S(7));
    op.apply(x, forward);
    op.apply_adjoint(y, backward);
    CHECK(double((forward - matrix * x).norm()) <= tolerance * size);
    CHECK(double((backward - matrix.adjoint() * y).norm()) <= tolerance * size);
  }
}

}  // namespace oamp::test
