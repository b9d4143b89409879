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

/// The eigenvalues of T, in no order, and the squared first entries of its eigenvectors.
struct GaussRule {
  Vector<double> nodes;
  Vector<double> weights;
};

/// By QR steps with Wilkinson's shift, which turn only the first row of the eigenvectors (Golub and
/// Welsch). It takes O(size^2) operations.
inline GaussRule gauss_rule_of(Tridiagonal t) {
  const double unit = eigenvalue_bound(t);
  Vector<double>& d = t.diagonal /= unit;
  Vector<double>& e = t.beside /= unit;
  Vector<double> row = Vector<double>::Unit(t.size(), 0);
  const auto joined = [&](Index i) { return std::abs(e(i)) > epsilon<double>; };
  for (Index last = t.size() - 1; last > 0; --last) {
    while (joined(last - 1)) {
      Index first = last - 1;
      while (first > 0 && joined(first - 1)) --first;
      const double half = (d(last - 1) - d(last)) / 2;
      const double root = std::copysign(std::hypot(half, e(last - 1)), half);
      double kept = d(first) - d(last) + square(e(last - 1)) / (half + root);
      double bulge = e(first);
      for (Index k = first; k < last; ++k) {
        const double length = std::sqrt(square(kept) + square(bulge));
        const double c = length > 0 ? kept / length : 1;
        const double s = length > 0 ? bulge / length : 0;
        if (k > first) e(k - 1) = length;
        const double mixed = s * (d(k + 1) - d(k)) + 2 * c * e(k);
        d(k) += s * mixed;
        d(k + 1) -= s * mixed;
        kept = e(k) = c * mixed - e(k);
        bulge = s * e(k + 1);
        e(k + 1) *= c;
        const double left = row(k);
        row(k) = c * left + s * row(k + 1);
        row(k + 1) = c * row(k + 1) - s * left;
      }
    }
  }
  return {unit * d, row.cwiseAbs2()};
}

}  // namespace oamp::detail
