#pragma once

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <array>
#include <cmath>

#include <oamp/core/function_ref.hpp>
#include <oamp/core/norms.hpp>
#include <oamp/core/run.hpp>

namespace oamp::detail {

/// Finds the eigenvector of B diag(T) A with the algebraically largest eigenvalue, where B is a
/// multiple of A^H or the pseudo-inverse of A. The method is LOBPCG with one vector: nearly as fast
/// as Lanczos, in three vectors and their images. Each step needs one pass over A.
template <Number S>
class LeadingEigenvector {
  using Real = RealOf<S>;

 public:
  /// (u, base, out, image): out = base + B u, and image = A out.
  using Pass = FunctionRef<void(const Vector<S>&, const Vector<S>&, VectorRef<S>, VectorRef<S>)>;

  /// For B = A^H / `gain`; a `gain` of zero stands for the pseudo-inverse, which is symmetric in
  /// the inner product of the images. `weights` and what `pass` refers to must outlive this.
  LeadingEigenvector(const Eigen::ArrayXd& weights, double gain, Pass pass, const Vector<S>& start)
      : weights_(&weights),
        gain_(gain),
        pass_(pass),
        cols_(start.size()),
        basis_(Matrix<S>::Zero(cols_ + weights.size(), 3)),
        weighted_(Vector<S>::Zero(weights.size())),
        base_(start) {
    extend(0);
    normalise(0);
    value_ = weighted_dot(0, 0);
  }

  [[nodiscard]] double value() const { return value_; }
  [[nodiscard]] auto vector() const { return basis_.col(0).head(cols_); }
  [[nodiscard]] auto image() const { return basis_.col(0).tail(rows()); }

  /// The best vector in the span of the present one, its residual and the last move.
  void step() {
    ++steps_;
    for (Index i = 0; i < rows(); ++i)
      weighted_(i) = image()(i) * static_cast<Real>((*weights_)(i));
    base_ = static_cast<Real>(-value_) * vector();
    extend(1);
    for (const Index other : {0, 2}) column(1) -= static_cast<Real>(dot(other, 1)) * column(other);
    // The weights are of order one, so an eigenvalue near zero is judged on that scale.
    residual_ = normalise(1) / std::max(std::abs(value_), 0.01);
    if (!(residual_ > 100 * epsilon<S>)) {
      residual_ = 0;
      return;
    }
    Eigen::Matrix3d projected = Eigen::Matrix3d::Zero();
    for (Index j = 0; j < 3; ++j) {
      for (Index i = j; i < 3; ++i) projected(i, j) = weighted_dot(i, j);
    }
    if (steps_ == 1) projected(2, 2) = value_ - 1;  // there is no last move to choose
    const Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d> ritz(projected);
    value_ = ritz.eigenvalues()(2);
    const Eigen::Vector3d best = ritz.eigenvectors().col(2);
    const double turn = std::hypot(best(1), best(2));
    const std::array along{turn > 0 ? best(1) / turn : 0, turn > 0 ? best(2) / turn : 0};
    column(1) = static_cast<Real>(along[0]) * column(1) + static_cast<Real>(along[1]) * column(2);
    column(2) = static_cast<Real>(best(0)) * column(1) - static_cast<Real>(turn) * column(0);
    column(0) = static_cast<Real>(best(0)) * column(0) + static_cast<Real>(turn) * column(1);
  }

  /// See `Iteration`. `change` is the norm of the residual over the eigenvalue.
  [[nodiscard]] Progress progress() const { return {.iteration = steps_, .change = residual_}; }
  [[nodiscard]] Status result(Status status) const { return status; }

 private:
  [[nodiscard]] Index rows() const { return weights_->size(); }
  auto column(Index j) { return reals(basis_.col(j).data(), basis_.rows()); }

  void extend(Index j) {
    pass_(weighted_, base_, basis_.col(j).head(cols_), basis_.col(j).tail(rows()));
  }

  // All three vectors are real polynomials of the matrix times the start, so real parts suffice.
  [[nodiscard]] double dot(Index i, Index j) const {
    const Index first = gain_ > 0 ? 0 : cols_;
    const Index size = gain_ > 0 ? cols_ : rows();
    return (reals(&basis_(first, i), size).template cast<double>() *
            reals(&basis_(first, j), size).template cast<double>())
        .sum();
  }

  [[nodiscard]] double weighted_dot(Index i, Index j) const {
    double sum = 0;
    for (Index row = 0; row < rows(); ++row) {
      const std::complex<double> a = basis_(cols_ + row, i);
      const std::complex<double> b = basis_(cols_ + row, j);
      sum += (*weights_)(row) * (a.real() * b.real() + a.imag() * b.imag());
    }
    return gain_ > 0 ? sum / gain_ : sum;
  }

  /// Returns the norm that column j had.
  double normalise(Index j) {
    const double norm = std::sqrt(dot(j, j));
    if (norm > 0) column(j) *= static_cast<Real>(1 / norm);
    return norm;
  }

  const Eigen::ArrayXd* weights_;
  double gain_;
  Pass pass_;
  Index cols_;
  Matrix<S> basis_;  // the vector, its residual and the last move, each above its image
  Vector<S> weighted_;
  Vector<S> base_;
  double value_ = 0;
  double residual_ = infinity;
  int steps_ = 0;
};

}  // namespace oamp::detail
