#pragma once

#include <memory>

#include <oamp/linear/gram_solver.hpp>

namespace oamp::detail {

/// G = diag(eigenvalues), with zeros after them if the working operator has more rows.
template <Number S>
class DiagonalGram : public GramSolver<S> {
 public:
  DiagonalGram(const Vector<double>& eigenvalues, Index rows, Index cols)
      : eigenvalues_(std::make_shared<const Vector<double>>(eigenvalues)),
        spectrum_(std::make_shared<const Spectrum>(eigenvalues, rows, cols, field_of<S>)) {}

  [[nodiscard]] std::unique_ptr<GramSolver<S>> clone() const override {
    return std::make_unique<DiagonalGram>(*this);
  }
  [[nodiscard]] const Spectrum& spectrum() const override { return *spectrum_; }

  void compress(ConstMatrixRef<S> y, MatrixRef<S> out, VectorRef<double> outside) override {
    out = y;
    outside.setZero();
  }

  SolveEnergies solve(double shift, double gain, ConstVectorRef<S> z, VectorRef<S> u,
                      Slot /*slot*/) override {
    scale([&](double value) { return gain / (value + shift); }, z, u);
    const auto solved =
        (u.head(eigenvalues_->size()).array().template cast<WithPrecision<S, double>>() / gain)
            .abs2();
    return {solved.sum(), (solved * eigenvalues_->array()).sum()};
  }

  void filter(FunctionRef<double(double)> response, ConstVectorRef<S> z, VectorRef<S> u,
              Slot /*slot*/) override {
    scale(response, z, u);
  }

 protected:
  /// out = factor(G) in, and zero where G is.
  template <std::invocable<double> Factor>
  void scale(Factor factor, ConstVectorRef<S> in, VectorRef<S> out) const {
    out.tail(out.size() - eigenvalues_->size()).setZero();
    for (Index i = 0; i < eigenvalues_->size(); ++i) {
      const double value = (*eigenvalues_)(i);
      out(i) = value > 0 ? in(i) * static_cast<RealOf<S>>(factor(value)) : S(0);
    }
  }

 private:
  std::shared_ptr<const Vector<double>> eigenvalues_;
  std::shared_ptr<const Spectrum> spectrum_;
};

}  // namespace oamp::detail
