#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include <oamp/linear/gram_reduction.hpp>
#include <oamp/linear/gram_solver.hpp>
#include <oamp/linear/tall_reduction.hpp>

namespace oamp::detail {

/// The Gram solver of a dense matrix.
template <Number S, Number Work>
class DenseGram final : public GramSolver<S> {
  using Wide = WithPrecision<S, double>;

 public:
  /// `tall` leads to the rows of the working matrix, if A is tall. `pre_rotated` says that the
  /// working operator is Q^H A already. `rows` and `cols` are those of the user's matrix.
  DenseGram(std::shared_ptr<const GramReduction<Work>> reduction,
            std::shared_ptr<const TallReduction<S>> tall, bool pre_rotated, Index rows, Index cols)
      : reduction_(std::move(reduction)),
        tall_(std::move(tall)),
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
    if (tall_) {
      tall_->compress(y, out, outside, tall_scratch_);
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
  std::shared_ptr<const TallReduction<S>> tall_;
  bool pre_rotated_;
  std::shared_ptr<const Spectrum> spectrum_;
  double least_shift_ = 0;
  const Matrix<double>* eigenvectors_ = nullptr;  // owned by reduction_

  Matrix<double> ratios_;
  Matrix<Wide> partial_;
  Matrix<Work> work_;
  Matrix<Work> work_scratch_;
  Vector<double> units_ = Vector<double>(1);
  typename TallReduction<S>::Scratch tall_scratch_;
};

}  // namespace oamp::detail
