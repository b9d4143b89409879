#pragma once

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include <oamp/core/parallel.hpp>
#include <oamp/linear/tridiagonal.hpp>

namespace oamp::detail {

/// A bound on the eigenvalues of a positive semi-definite T.
inline double eigenvalue_bound(const Tridiagonal& t) {
  return std::max(t.diagonal.maxCoeff() + 2 * t.beside.cwiseAbs().maxCoeff(), 1e-300);
}

/// The eigenvalues of a positive semi-definite T, in increasing order and to the precision of
/// `Real`, by bisection on Sturm counts. Unlike the QR algorithm, it runs on all lanes and threads.
template <std::floating_point Real>
Vector<double> eigenvalues_of(const Tridiagonal& t) {
  using Limits = std::numeric_limits<Real>;
  constexpr int width = 256 / sizeof(Real);
  using Lanes = Eigen::Array<Real, width, 1>;
  const double unit = eigenvalue_bound(t);
  const Index size = t.size();
  Vector<Real> diagonal(size);
  Vector<Real> coupling(size);
  for (Index i = 0; i < size; ++i) {
    diagonal(i) = static_cast<Real>(t.diagonal(i) / unit);
    // Never zero, so that a zero pivot gives an infinite one next, and not NaN.
    coupling(i) = static_cast<Real>(square(t.beside(i) / unit) + square(square(Limits::epsilon())));
  }
  Vector<double> values(size);
  for_each_block(size, width, workers_for(size, 128), [&](Block block) {
    Lanes rank;
    for (int i = 0; i < width; ++i) rank(i) = static_cast<Real>(block.offset + i) + Real(0.5);
    // -1 for a negative number, 0 otherwise, in arithmetic that vectorises.
    const auto negative = [](const Lanes& value) -> Lanes {
      return (value * Limits::max()).max(-1).min(0);
    };
    Lanes lower = Lanes::Zero();
    Real step = 1;
    for (int digit = 0; digit <= Limits::digits; ++digit) {
      step /= 2;
      const Lanes trial = lower + step;
      Lanes below = Lanes::Zero();
      Lanes lost = Lanes::Zero();
      for (Index i = 0; i < size; ++i) {
        const Lanes pivot = diagonal(i) - trial - lost;
        below -= negative(pivot);
        lost = coupling(i) / pivot;
      }
      lower -= step * negative(below - rank);
    }
    for (Index i = 0; i < block.size; ++i)
      values(block.offset + i) = unit * (lower(i) + 0.5 * step);
  });
  return t.diagonal.maxCoeff() > 0 ? values : Vector<double>::Zero(size).eval();
}

/// The eigenvectors of T, in the same order. It takes O(size^3) operations.
template <std::floating_point Real = double>
Matrix<Real> eigenvectors_of(const Tridiagonal& t) {
  // Eigen's deflation test assumes entries of order one.
  const double unit = eigenvalue_bound(t);
  Eigen::SelfAdjointEigenSolver<Matrix<Real>> solver;
  solver.computeFromTridiagonal(t.diagonal / unit, t.beside.head(t.size() - 1) / unit);
  if (solver.info() != Eigen::Success)
    throw std::runtime_error("the eigenvectors did not converge");
  return solver.eigenvectors();
}

}  // namespace oamp::detail
