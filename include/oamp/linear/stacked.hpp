#pragma once

#include <memory>
#include <utility>

#include <oamp/linear/system.hpp>

// One matrix for several columns at once, as one system for the columns stacked end to end.
namespace oamp::detail {

template <Number S>
struct StackedOperator {
  using Scalar = S;
  Operator<S> op;
  Index count;

  [[nodiscard]] Index rows() const { return count * op.rows(); }
  [[nodiscard]] Index cols() const { return count * op.cols(); }
  void apply(ConstVectorRef<S> x, VectorRef<S> y) {
    op.apply(Matrix<S>::Map(x.data(), op.cols(), count),
             Matrix<S>::Map(y.data(), op.rows(), count));
  }
  void apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x) {
    op.apply_adjoint(Matrix<S>::Map(y.data(), op.rows(), count),
                     Matrix<S>::Map(x.data(), op.cols(), count));
  }
};

template <Number S>
class StackedGram final : public GramSolver<S> {
 public:
  StackedGram(const Factorisation<S>& one, Index count)
      : gram_(one.gram),
        spectrum_(gram_->spectrum().eigenvalues(), gram_->spectrum().weights(),
                  count * gram_->spectrum().rows(), count * gram_->spectrum().cols(), field_of<S>),
        height_(one.working.rows()),
        count_(count) {}

  [[nodiscard]] std::unique_ptr<GramSolver<S>> clone() const override {
    return std::make_unique<StackedGram>(*this);
  }
  [[nodiscard]] const Spectrum& spectrum() const override { return spectrum_; }
  [[nodiscard]] bool matrix_free() const override { return gram_->matrix_free(); }
  [[nodiscard]] double least_shift() const override { return gram_->least_shift(); }
  [[nodiscard]] double gram_error() const override { return gram_->gram_error(); }

  int reserve(Index columns, int /*workers*/, bool filters) override {
    return gram_->reserve(count_ * columns, 1, filters);
  }

  void compress(ConstMatrixRef<S> y, MatrixRef<S> out, VectorRef<double> outside) override {
    Vector<double> parts(count_);
    for (Index k = 0; k < y.cols(); ++k) {
      gram_->compress(Matrix<S>::Map(y.col(k).data(), y.rows() / count_, count_), unstack(out, k),
                      parts);
      outside(k) = parts.sum();
    }
  }

  void rotate(MatrixRef<S> vectors) override {
    for (Index k = 0; k < vectors.cols(); ++k) gram_->rotate(unstack(vectors, k));
  }
  void unrotate(MatrixRef<S> vectors) override {
    for (Index k = 0; k < vectors.cols(); ++k) gram_->unrotate(unstack(vectors, k));
  }

  SolveEnergies solve(double shift, double gain, ConstVectorRef<S> z, VectorRef<S> u,
                      Slot slot) override {
    SolveEnergies sum;
    for (Index part = 0; part < count_; ++part) {
      const SolveEnergies own = gram_->solve(shift, gain, z.segment(part * height_, height_),
                                             u.segment(part * height_, height_),
                                             {count_ * slot.column + part, slot.worker});
      sum = {sum.plain + own.plain, sum.weighted + own.weighted};
    }
    return sum;
  }

  void filter(FunctionRef<double(double)> response, ConstVectorRef<S> z, VectorRef<S> u,
              Slot slot) override {
    for (Index part = 0; part < count_; ++part) {
      gram_->filter(response, z.segment(part * height_, height_),
                    u.segment(part * height_, height_), {count_ * slot.column + part, slot.worker});
    }
  }

 private:
  [[nodiscard]] auto unstack(MatrixRef<S> vectors, Index k) const {
    return Matrix<S>::Map(vectors.col(k).data(), height_, count_);
  }

  Cloned<GramSolver<S>> gram_;
  Spectrum spectrum_;
  Index height_;
  Index count_;
};

/// The system for `count` stacked columns. It shares the factors.
template <Number S>
System<S> stacked(const System<S>& system, Index count) {
  const Factorisation<S>& one = system.factorisation();
  return {as_operator(StackedOperator<S>{system.op(), count}),
          {as_operator(StackedOperator<S>{one.working, count}),
           Cloned<GramSolver<S>>(std::make_unique<StackedGram<S>>(one, count))}};
}

}  // namespace oamp::detail
