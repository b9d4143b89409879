#pragma once

#include <complex>
#include <memory>
#include <optional>
#include <utility>

#include <oamp/linear/system.hpp>

namespace oamp {
namespace detail {

/// K complex columns as 2K real ones: the real part of each, then its imaginary part.
template <std::floating_point Real>
class SplitColumns {
 public:
  explicit SplitColumns(Index rows = 0, Index count = 1) : parts_(rows, 2 * count) {}

  MatrixRef<Real> room(Index rows, Index count) {
    if (parts_.rows() != rows || parts_.cols() < 2 * count) parts_.resize(rows, 2 * count);
    return parts_.leftCols(2 * count);
  }

  MatrixRef<Real> split(ConstMatrixRef<std::complex<Real>> values) {
    MatrixRef<Real> parts = room(values.rows(), values.cols());
    for (Index k = 0; k < values.cols(); ++k) {
      parts.col(2 * k) = values.col(k).real();
      parts.col(2 * k + 1) = values.col(k).imag();
    }
    return parts;
  }

  void join(MatrixRef<std::complex<Real>> values) const {
    for (Index k = 0; k < values.cols(); ++k) {
      for (Index i = 0; i < values.rows(); ++i)
        values(i, k) = {parts_(i, 2 * k), parts_(i, 2 * k + 1)};
    }
  }

 private:
  Matrix<Real> parts_;
};

template <std::floating_point Real>
class ComplexifiedOperator final : public OperatorModel<std::complex<Real>> {
  using S = std::complex<Real>;

 public:
  explicit ComplexifiedOperator(Operator<Real> op)
      : op_(std::move(op)), signals_(op_.cols()), images_(op_.rows()) {}

  [[nodiscard]] std::unique_ptr<OperatorModel<S>> clone() const override {
    return std::make_unique<ComplexifiedOperator>(*this);
  }
  [[nodiscard]] Index rows() const override { return op_.rows(); }
  [[nodiscard]] Index cols() const override { return op_.cols(); }
  double squared_norm() override { return op_.squared_norm(); }

  void apply(ConstMatrixRef<S> x, MatrixRef<S> y) override {
    op_.apply(signals_.split(x), images_.room(rows(), x.cols()));
    images_.join(y);
  }

  void apply_adjoint(ConstMatrixRef<S> y, MatrixRef<S> x) override {
    op_.apply_adjoint(images_.split(y), signals_.room(cols(), y.cols()));
    signals_.join(x);
  }

  [[nodiscard]] std::unique_ptr<OperatorModel<S>> coarse() const override {
    std::optional<Operator<Real>> copy = op_.coarse();
    return copy ? std::make_unique<ComplexifiedOperator>(std::move(*copy)) : nullptr;
  }

 private:
  Operator<Real> op_;
  SplitColumns<Real> signals_;
  SplitColumns<Real> images_;
};

template <std::floating_point Real>
class ComplexifiedGram final : public GramSolver<std::complex<Real>> {
  using S = std::complex<Real>;

 public:
  explicit ComplexifiedGram(const Factorisation<Real>& real)
      : gram_(real.gram),
        spectrum_(gram_->spectrum().with_field(Field::complex)),
        rows_(real.working.rows()) {}

  [[nodiscard]] std::unique_ptr<GramSolver<S>> clone() const override {
    return std::make_unique<ComplexifiedGram>(*this);
  }
  [[nodiscard]] const Spectrum& spectrum() const override { return spectrum_; }
  [[nodiscard]] bool matrix_free() const override { return gram_->matrix_free(); }
  [[nodiscard]] double least_shift() const override { return gram_->least_shift(); }
  [[nodiscard]] double gram_error() const override { return gram_->gram_error(); }

  int reserve(Index columns, int /*workers*/, bool filters) override {
    in_.room(rows_, columns);
    out_.room(rows_, columns);
    return gram_->reserve(2 * columns, 1, filters);
  }

  void compress(ConstMatrixRef<S> y, MatrixRef<S> out, VectorRef<double> outside) override {
    SplitColumns<Real> measured;
    Vector<double> parts(2 * y.cols());
    gram_->compress(measured.split(y), out_.room(rows_, y.cols()), parts);
    out_.join(out);
    for (Index k = 0; k < y.cols(); ++k) outside(k) = parts(2 * k) + parts(2 * k + 1);
  }

  void rotate(MatrixRef<S> vectors) override {
    gram_->rotate(in_.split(vectors));
    in_.join(vectors);
  }

  void unrotate(MatrixRef<S> vectors) override {
    gram_->unrotate(in_.split(vectors));
    in_.join(vectors);
  }

  SolveEnergies solve(double shift, double gain, ConstVectorRef<S> z, VectorRef<S> u,
                      Slot slot) override {
    SolveEnergies sum;
    for_each_part(z, u, slot, [&](ConstVectorRef<Real> in, VectorRef<Real> out, Slot part) {
      const SolveEnergies energies = gram_->solve(shift, gain, in, out, part);
      sum = {sum.plain + energies.plain, sum.weighted + energies.weighted};
    });
    return sum;
  }

  void filter(FunctionRef<double(double)> response, ConstVectorRef<S> z, VectorRef<S> u,
              Slot slot) override {
    for_each_part(z, u, slot, [&](ConstVectorRef<Real> in, VectorRef<Real> out, Slot part) {
      gram_->filter(response, in, out, part);
    });
  }

 private:
  void for_each_part(ConstVectorRef<S> z, VectorRef<S> u, Slot slot,
                     FunctionRef<void(ConstVectorRef<Real>, VectorRef<Real>, Slot)> map) {
    const MatrixRef<Real> in = in_.split(z);
    MatrixRef<Real> out = out_.room(rows_, 1);
    for (Index part = 0; part < 2; ++part) {
      map(in.col(part), out.col(part), {2 * slot.column + part, slot.worker});
    }
    out_.join(u);
  }

  Cloned<GramSolver<Real>> gram_;
  Spectrum spectrum_;
  Index rows_;
  SplitColumns<Real> in_;
  SplitColumns<Real> out_;
};

}  // namespace detail

/// A real operator for complex vectors. The matrix stays real.
template <std::floating_point Real>
Operator<std::complex<Real>> complexify(Operator<Real> op) {
  return Operator<std::complex<Real>>(
      std::make_unique<detail::ComplexifiedOperator<Real>>(std::move(op)));
}

/// A real system for complex measurements. The matrix and its factors stay real, and are shared.
template <std::floating_point Real>
System<std::complex<Real>> complexify(const System<Real>& system) {
  using S = std::complex<Real>;
  const detail::Factorisation<Real>& real = system.factorisation();
  return {complexify(system.op()),
          {complexify(real.working),
           detail::Cloned<detail::GramSolver<S>>(
               std::make_unique<detail::ComplexifiedGram<Real>>(real)),
           real.coarse ? std::optional(complexify(*real.coarse)) : std::nullopt,
           real.coarse_is_rotated}};
}

}  // namespace oamp
