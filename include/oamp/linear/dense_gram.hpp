#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <oamp/linear/gram_solver.hpp>
#include <oamp/linear/reflectors.hpp>
#include <oamp/linear/tridiagonal_eigen.hpp>
#include <oamp/linear/tridiagonal_reduction.hpp>
#include <oamp/operators/dense_storage.hpp>

namespace oamp::detail {

/// A A^H = Q T Q^H, formed and reduced in the precision of `Work`. A shifted solve with T costs
/// O(M) for any shift, and T's eigenvalues need no eigenvectors.
template <Number Work>
class GramReduction {
 public:
  template <Number S>
  static std::shared_ptr<const GramReduction> of(const DenseStorage<S>& a) {
    const double unit = a.unit();
    Matrix<Work> gram = allocate<Work>(a.rows(), a.rows());
    gram.setZero();
    constexpr Index panel = 256;
    Matrix<Work> columns = allocate<Work>(a.rows(), std::min(panel, a.cols()));
    for (Index first = 0; first < a.cols(); first += panel) {
      const MatrixRef<Work> part = columns.leftCols(std::min(panel, a.cols() - first));
      a.template copy_columns<Work>(first, 1 / unit, part);
      update_lower<Work>(gram, 1, part, part);
    }
    return std::make_shared<const GramReduction>(TridiagonalReduction<Work>(std::move(gram)),
                                                 square(unit));
  }

  GramReduction(TridiagonalReduction<Work>&& reduction, double unit)
      : q_(reduction.take_q()), t_(reduction.take_t()) {
    t_.diagonal *= unit;
    t_.beside *= unit;
    eigenvalues_ = eigenvalues_of<RealOf<Work>>(t_);
  }

  [[nodiscard]] const Reflectors<Work>& q() const { return q_; }
  [[nodiscard]] const Tridiagonal& t() const { return t_; }
  [[nodiscard]] const Vector<double>& eigenvalues() const { return eigenvalues_; }
  [[nodiscard]] double smallest() const { return eigenvalues_(0); }
  [[nodiscard]] double largest() const { return eigenvalues_(eigenvalues_.size() - 1); }

  /// Those of T, computed at the first call.
  [[nodiscard]] const Matrix<double>& eigenvectors() const {
    const std::lock_guard lock(eigenvectors_mutex_);
    if (eigenvectors_.size() == 0) eigenvectors_ = eigenvectors_of(t_);
    return eigenvectors_;
  }

 private:
  Reflectors<Work> q_;
  Tridiagonal t_;
  Vector<double> eigenvalues_;
  mutable std::mutex eigenvectors_mutex_;
  mutable Matrix<double> eigenvectors_;
};

/// The Gram solver of a dense matrix.
template <Number S, Number Work>
class DenseGram final : public GramSolver<S> {
  using Wide = WithPrecision<S, double>;

 public:
  /// `tall_q` is the Q of A = Q R, if the working matrix is R. `pre_rotated` says that the
  /// working operator is Q^H A already. `rows` and `cols` are those of the user's matrix.
  DenseGram(std::shared_ptr<const GramReduction<Work>> reduction,
            std::shared_ptr<const Reflectors<S>> tall_q, bool pre_rotated, Index rows, Index cols)
      : reduction_(std::move(reduction)),
        tall_q_(std::move(tall_q)),
        pre_rotated_(pre_rotated),
        spectrum_(
            std::make_shared<const Spectrum>(resolved_eigenvalues(), rows, cols, field_of<S>)) {
    // On a singular G, rounding leaks from the null space as 1 / shift, while the bias grows as
    // the shift. Their geometric mean is the best of both.
    const Vector<double>& kept = spectrum_->eigenvalues();
    if (kept.size() > 0 && kept.size() < size()) {
      least_shift_ = std::max(std::sqrt(epsilon<S> * reduction_->largest()) * std::sqrt(kept(0)),
                              2 * rank_tolerance());
    }
  }

  [[nodiscard]] std::unique_ptr<GramSolver<S>> clone() const override {
    return std::make_unique<DenseGram>(*this);
  }
  [[nodiscard]] const Spectrum& spectrum() const override { return *spectrum_; }
  [[nodiscard]] double least_shift() const override { return least_shift_; }
  [[nodiscard]] double gram_error() const override { return epsilon<Work> * reduction_->largest(); }

  int reserve(Index columns, int workers, bool filters) override {
    ratios_.resize(size(), workers);
    partial_.resize(size(), workers);
    ensure_size(work_, size(), columns);
    work_scratch_.resize(2 * Reflectors<Work>::group, columns);
    if (filters) eigenvectors_ = &reduction_->eigenvectors();
    return workers;
  }

  void compress(ConstMatrixRef<S> y, MatrixRef<S> out, VectorRef<double> outside) override {
    if (tall_q_) {
      tall_ = y;
      tall_q_->apply(Form::adjoint, tall_, tall_scratch_);
      out = tall_.topRows(size());
      for (Index k = 0; k < y.cols(); ++k) {
        outside(k) = energy<S>(tall_.col(k).tail(y.rows() - size()));
      }
    } else {
      out = y;
      outside.setZero();
    }
    if (pre_rotated_) apply_q(Form::adjoint, out);
  }

  void rotate(MatrixRef<S> vectors) override {
    if (!pre_rotated_) apply_q(Form::adjoint, vectors);
  }
  void unrotate(MatrixRef<S> vectors) override {
    if (!pre_rotated_) apply_q(Form::plain, vectors);
  }

  SolveEnergies solve(double shift, double gain, ConstVectorRef<S> z, VectorRef<S> u,
                      Slot slot) override {
    return reduction_->t().template solve<S>(shift, gain, z, u, &ratios_(0, slot.worker),
                                             &partial_(0, slot.worker));
  }

  void filter(FunctionRef<double(double)> response, ConstVectorRef<S> z, VectorRef<S> u,
              Slot slot) override {
    auto sum = partial_.col(slot.worker);
    sum.setZero();
    const Vector<double>& kept = spectrum_->eigenvalues();
    for (Index k = 0; k < kept.size(); ++k) {
      const double* vector = eigenvectors_->col(size() - kept.size() + k).data();
      Wide weight = 0;
      for (Index i = 0; i < size(); ++i) weight += vector[i] * Wide(z(i));
      weight *= response(kept(k));
      for (Index i = 0; i < size(); ++i) sum(i) += vector[i] * weight;
    }
    for (Index i = 0; i < size(); ++i) u(i) = static_cast<S>(sum(i));
  }

 private:
  [[nodiscard]] Index size() const { return reduction_->t().size(); }

  /// Eigenvalues below this are lost in the rounding of the Gram matrix, or of A itself.
  [[nodiscard]] double rank_tolerance() const {
    const double of_gram = 4 * std::sqrt(static_cast<double>(size())) * epsilon<Work>;
    return std::max(of_gram, square(4 * epsilon<S>)) * reduction_->largest();
  }

  [[nodiscard]] Vector<double> resolved_eigenvalues() const {
    Vector<double> values = reduction_->eigenvalues();
    for (double& value : values) value = value > rank_tolerance() ? value : 0;
    return values;
  }

  void apply_q(Form form, MatrixRef<S> vectors) {
    if constexpr (std::same_as<S, Work>) {
      reduction_->q().apply(form, vectors, work_scratch_);
    } else {
      // Each column passes through the other precision at unit size.
      const Index count = vectors.cols();
      if (work_.cols() < count) work_.resize(size(), count);
      auto units = units_.size() < count ? units_.setZero(count).head(count) : units_.head(count);
      for (Index k = 0; k < count; ++k) {
        units(k) = std::max(std::sqrt(energy<S>(vectors.col(k))), 1e-200);
        for (Index i = 0; i < size(); ++i) {
          work_(i, k) = static_cast<Work>(Wide(vectors(i, k)) / units(k));
        }
      }
      reduction_->q().apply(form, work_.leftCols(count), work_scratch_);
      for (Index k = 0; k < count; ++k) {
        for (Index i = 0; i < size(); ++i) {
          vectors(i, k) = static_cast<S>(Wide(work_(i, k)) * units(k));
        }
      }
    }
  }

  std::shared_ptr<const GramReduction<Work>> reduction_;
  std::shared_ptr<const Reflectors<S>> tall_q_;
  bool pre_rotated_;
  std::shared_ptr<const Spectrum> spectrum_;
  double least_shift_ = 0;
  const Matrix<double>* eigenvectors_ = nullptr;  // owned by reduction_

  Matrix<double> ratios_;
  Matrix<Wide> partial_;
  Matrix<Work> work_;
  Matrix<Work> work_scratch_;
  Vector<double> units_ = Vector<double>(1);
  Matrix<S> tall_;
  Matrix<S> tall_scratch_;
};

}  // namespace oamp::detail
