#pragma once

#include <cmath>
#include <vector>

#include <oamp/core/norms.hpp>
#include <oamp/linear/reflectors.hpp>
#include <oamp/recovery/thresholds.hpp>

namespace oamp::detail {

/// Z = Q R by reflections, for least squares on Z and for the rows that Z leaves free. A column
/// that depends on those before it is passed over, and gets the coefficient zero.
template <Number S>
class Projection {
 public:
  explicit Projection(Matrix<S> columns) : work_(std::move(columns)) {
    for (Index j = 0; j < work_.cols() && rank() < work_.rows(); ++j) {
      const double whole = energy<S>(work_.col(j));
      reflect(work_.col(j));
      VectorRef<S> rest = work_.col(j).tail(work_.rows() - rank());
      if (energy<S>(rest) <= square(threshold::rounding_units * epsilon<S>) * whole) continue;
      reflections_.push_back(make_reflection<S>(rest));
      pivots_.push_back(j);
    }
  }

  [[nodiscard]] Index rank() const { return std::ssize(pivots_); }

  /// v = Q^H v. Its first `rank()` entries then lie in the span of Z, and the others outside.
  void reflect(VectorRef<S> v) const {
    for (Index i = 0; i < rank(); ++i) reflect_once(i, Eigen::numext::conj(tau(i)), v);
  }

  /// v = Q v.
  void unreflect(VectorRef<S> v) const {
    for (Index i = rank() - 1; i >= 0; --i) reflect_once(i, tau(i), v);
  }

  /// The coefficients that give this reflected vector's part in the span.
  [[nodiscard]] Vector<S> solve(Vector<S> reflected) const {
    Vector<S> coefficients = Vector<S>::Zero(work_.cols());
    for (Index i = rank() - 1; i >= 0; --i) {
      const S value = coefficients(pivot(i)) = reflected(i) / reflections_[std::size_t(i)].beta;
      reflected.head(i) -= value * work_.col(pivot(i)).head(i);
    }
    return coefficients;
  }

  /// The diagonal of (Z^H Z)^-1.
  [[nodiscard]] Vector<double> variances() const {
    Vector<double> sums = Vector<double>::Zero(work_.cols());
    for (Index i = 0; i < rank(); ++i) {
      sums += solve(Vector<S>::Unit(rank(), i)).cwiseAbs2().template cast<double>();
    }
    return sums;
  }

 private:
  [[nodiscard]] Index pivot(Index i) const { return pivots_[std::size_t(i)]; }
  [[nodiscard]] S tau(Index i) const { return reflections_[std::size_t(i)].tau; }

  void reflect_once(Index i, S factor, VectorRef<S> v) const {
    const auto normal = work_.col(pivot(i)).tail(v.size() - i);
    v.tail(v.size() - i) -= (factor * normal.dot(v.tail(v.size() - i))) * normal;
  }

  Matrix<S> work_;  // R above each pivot, and its reflection from there down
  std::vector<Reflection<S>> reflections_;
  std::vector<Index> pivots_;
};

}  // namespace oamp::detail
