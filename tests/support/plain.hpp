// Slow, direct versions of the paper's equations on explicit matrices, for the fast ones to match.
#pragma once

#include <algorithm>

#include <oamp/denoisers/bernoulli_gaussian.hpp>

namespace oamp::test {

/// a b, by its definition.
template <Number S>
Matrix<S> times(const Matrix<S>& a, const Matrix<S>& b) {
  Matrix<S> product = Matrix<S>::Zero(a.rows(), b.cols());
  for (Index j = 0; j < b.cols(); ++j) {
    for (Index k = 0; k < a.cols(); ++k) product.col(j) += a.col(k) * b(k, j);
  }
  return product;
}

/// The inverse of a positive definite matrix, by Gauss-Jordan elimination.
template <Number S>
Matrix<S> inverted(Matrix<S> a) {
  Matrix<S> inverse = Matrix<S>::Identity(a.rows(), a.rows());
  for (Index k = 0; k < a.rows(); ++k) {
    inverse.col(k) /= S(a(k, k));
    a.col(k) /= S(a(k, k));
    for (Index j = 0; j < a.rows(); ++j) {
      const S factor = j == k ? 0 : a(k, j);
      inverse.col(j) -= factor * inverse.col(k);
      a.col(j) -= factor * a.col(k);
    }
  }
  return inverse;
}

/// A^H (A A^H + shift)^-1, through the smaller Gram matrix; A^H for an infinite shift.
template <Number S>
Matrix<S> ridge_inverse(const Matrix<S>& a, double shift) {
  if (std::isinf(shift)) return a.adjoint();
  const Matrix<S> wide = a.rows() <= a.cols() ? a : Matrix<S>(a.adjoint());
  Matrix<S> gram = times<S>(wide, wide.adjoint());
  gram.diagonal().array() += shift;
  const Matrix<S> inverse = times<S>(wide.adjoint(), inverted(gram));
  return a.rows() <= a.cols() ? inverse : Matrix<S>(inverse.adjoint());
}

/// OAMP as printed: (14), (19), (30), (31) and (38). `filter(v2)` is the estimator before (14).
template <Number S, std::invocable<double> Filter>
Vector<S> plain_oamp(const Matrix<S>& a, const Vector<S>& y, double noise,
                     const BernoulliGaussian& prior, Filter filter, int iterations) {
  const auto n = static_cast<double>(a.cols());
  Vector<S> s = Vector<S>::Zero(a.cols());
  Vector<S> estimate(a.cols());
  for (int t = 0; t < iterations; ++t) {
    const Vector<S> residual = y - times<S>(a, s);
    const double v2 =
        (residual.squaredNorm() - static_cast<double>(a.rows()) * noise) / a.squaredNorm();
    Matrix<S> w = filter(v2);
    w *= n / std::real(times(w, a).trace());
    const Matrix<S> b = Matrix<S>::Identity(a.cols(), a.cols()) - times(w, a);
    const double tau2 = (b.squaredNorm() * v2 + w.squaredNorm() * noise) / n;
    const Vector<S> r = s + times<S>(w, residual);
    const double slope = prior.denoise(r, tau2, estimate) / n;
    s = (estimate - slope * r) / (1 - slope);
  }
  return estimate;
}

/// AMP as in (2), for columns of mean squared norm one.
template <Number S>
Vector<S> plain_amp(const Matrix<S>& a, const Vector<S>& y, const BernoulliGaussian& prior,
                    int iterations) {
  const auto m = static_cast<double>(a.rows());
  Vector<S> s = Vector<S>::Zero(a.cols());
  Vector<S> z = y;
  for (int t = 0; t < iterations; ++t) {
    const Vector<S> r = s + times<S>(a.adjoint(), z);
    const double slopes = prior.denoise(r, z.squaredNorm() / m, s);
    z = y - times<S>(a, s) + slopes / m * z;
  }
  return s;
}

}  // namespace oamp::test
