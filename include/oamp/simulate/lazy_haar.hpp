#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <oamp/linear/diagonal_gram.hpp>
#include <oamp/linear/system.hpp>
#include <oamp/simulate/ensembles.hpp>

namespace oamp {
namespace detail {

/// A Haar-distributed unitary matrix L D R^H that is drawn only as far as it is used. Each product
/// extends one factor by the reflection that brings in its input, and the other by a random one:
/// given the products so far, the rest of the matrix is still Haar.
template <Number S>
class LazyUnitary {
 public:
  explicit LazyUnitary(Random random) : random_(random) {}

  /// vector = Q vector, or Q^H vector.
  void apply(Form form, Vector<S>& vector) {
    const std::lock_guard lock(mutex_);
    std::vector<Mirror>& from = form == Form::plain ? right_ : left_;
    std::vector<Mirror>& to = form == Form::plain ? left_ : right_;
    for (const Mirror& mirror : from) reflect(mirror.v, Eigen::numext::conj(mirror.tau), vector);
    if (const Index unknown = vector.size() - std::ssize(signs_); unknown > 0) {
      const RealOf<S> length = extend(from, vector.tail(unknown));
      vector.tail(unknown).setZero();
      vector(std::ssize(signs_)) = length;
      signs_.push_back(extend(to, random_.normal<S>(unknown, 1)) < 0 ? -1 : 1);
    }
    Index i = 0;
    for (const RealOf<S> sign : signs_) vector(i++) *= sign;
    std::for_each(to.rbegin(), to.rend(),
                  [&](const Mirror& mirror) { reflect(mirror.v, mirror.tau, vector); });
  }

 private:
  struct Mirror {
    Vector<S> v;
    S tau;
  };

  static void reflect(const Vector<S>& v, S tau, Vector<S>& vector) {
    auto tail = vector.tail(v.size());
    tail -= (tau * v.dot(tail)) * v;
  }

  /// Appends the reflection that maps `direction` to an axis, and returns its coordinate there.
  static RealOf<S> extend(std::vector<Mirror>& mirrors, Vector<S> direction) {
    // Householder vectors are made from squares, which must stay in range.
    const RealOf<S> largest = direction.cwiseAbs().maxCoeff();
    if (largest > 0) reals(direction.data(), direction.size()) /= largest;
    const Reflection<S> reflection = make_reflection<S>(direction);
    mirrors.push_back({std::move(direction), reflection.tau});
    return reflection.beta * largest;
  }

  Random random_;
  std::vector<Mirror> left_;
  std::vector<Mirror> right_;
  std::vector<RealOf<S>> signs_;
  std::mutex mutex_;
};

/// The rectangular diagonal matrix of the singular values, times a `LazyUnitary`.
template <Number S>
class LazyHaarOperator final : public OperatorModel<S> {
 public:
  LazyHaarOperator(ConstVectorRef<double> singular_values, Index rows, Index cols, Random random)
      : values_(singular_values.cast<RealOf<S>>()),
        rows_(rows),
        work_(Vector<S>::Zero(cols)),
        unitary_(std::make_shared<LazyUnitary<S>>(random)) {}

  [[nodiscard]] std::unique_ptr<OperatorModel<S>> clone() const override {
    return std::make_unique<LazyHaarOperator>(*this);
  }
  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] Index cols() const override { return work_.size(); }
  double squared_norm() override { return energy<RealOf<S>>(values_); }

  void apply(ConstMatrixRef<S> x, MatrixRef<S> y) override {
    y.setZero();
    for (Index k = 0; k < x.cols(); ++k) {
      work_ = x.col(k);
      unitary_->apply(Form::plain, work_);
      y.col(k).head(values_.size()) = values_.cwiseProduct(work_.head(values_.size()));
    }
  }

  void apply_adjoint(ConstMatrixRef<S> y, MatrixRef<S> x) override {
    for (Index k = 0; k < y.cols(); ++k) {
      work_.setZero();
      work_.head(values_.size()) = values_.cwiseProduct(y.col(k).head(values_.size()));
      unitary_->apply(Form::adjoint, work_);
      x.col(k) = work_;
    }
  }

 private:
  Vector<RealOf<S>> values_;
  Index rows_;
  Vector<S> work_;
  std::shared_ptr<LazyUnitary<S>> unitary_;
};

}  // namespace detail

/// A prepared system diag(singular_values) U^H with a Haar U that is never formed: the k-th product
/// draws what it needs, in O(k N) time and memory. Under white Gaussian noise, OAMP and AMP have
/// exactly the law that they have on a `haar_matrix`, whose left factor they cannot see; with
/// `gaussian_singular_values` that is a `gaussian_matrix`. Copies share U, which depends on the
/// order of the products, so make one for each trial.
template <Number S = double>
System<S> lazy_haar_system(ConstVectorRef<double> singular_values, Index rows, Index cols,
                           Random& random) {
  detail::require_singular_values(singular_values, rows, cols);
  const Operator<S> op(std::make_unique<detail::LazyHaarOperator<S>>(singular_values, rows, cols,
                                                                     Random(random.bits())));
  auto gram = std::make_unique<detail::DiagonalGram<S>>(singular_values.cwiseAbs2(), rows, cols);
  return {op, {op, detail::Cloned<detail::GramSolver<S>>(std::move(gram))}};
}

}  // namespace oamp
