#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include <oamp/linear/system.hpp>
#include <oamp/operators/callables.hpp>

namespace oamp {

/// An operator with A^H A = diag(`column_energies()`), whose linear stage needs no solve.
template <class A>
concept OrthogonalColumns = LinearOperator<A> && requires(const A op) {
  { op.column_energies() } -> std::convertible_to<Vector<double>>;
};

namespace detail {

/// With D = A^H A, y is compressed to D^(-1/2) A^H y, and the working matrix is D^(1/2).
template <Number S>
class DiagonalGram final : public GramSolver<S> {
  using Real = RealOf<S>;

 public:
  DiagonalGram(Operator<S> op, std::shared_ptr<const Vector<double>> energies)
      : op_(std::move(op)),
        energies_(std::move(energies)),
        spectrum_(
            std::make_shared<const Spectrum>(*energies_, op_.rows(), op_.cols(), field_of<S>)) {}

  [[nodiscard]] std::unique_ptr<GramSolver<S>> clone() const override {
    return std::make_unique<DiagonalGram>(*this);
  }
  [[nodiscard]] const Spectrum& spectrum() const override { return *spectrum_; }

  void compress(ConstMatrixRef<S> y, MatrixRef<S> out, VectorRef<double> outside) override {
    op_.apply_adjoint(y, out);
    for (Index k = 0; k < y.cols(); ++k) {
      scale([](double value) { return 1 / std::sqrt(value); }, out.col(k), out.col(k));
      outside(k) = std::max(energy<S>(y.col(k)) - energy<S>(out.col(k)), 0.0);
    }
  }

  SolveEnergies solve(double shift, double gain, ConstVectorRef<S> z, VectorRef<S> u,
                      Slot /*slot*/) override {
    scale([&](double value) { return gain / (value + shift); }, z, u);
    const auto solved = (u.array().template cast<WithPrecision<S, double>>() / gain).abs2();
    return {solved.sum(), (solved * energies_->array()).sum()};
  }

  void filter(FunctionRef<double(double)> response, ConstVectorRef<S> z, VectorRef<S> u,
              Slot /*slot*/) override {
    scale(response, z, u);
  }

 private:
  /// out = factor(D) in, and zero for an empty column.
  template <std::invocable<double> Factor>
  void scale(Factor factor, ConstVectorRef<S> in, VectorRef<S> out) const {
    for (Index i = 0; i < in.size(); ++i) {
      const double value = (*energies_)(i);
      out(i) = value > 0 ? in(i) * static_cast<Real>(factor(value)) : S(0);
    }
  }

  Operator<S> op_;
  std::shared_ptr<const Vector<double>> energies_;
  std::shared_ptr<const Spectrum> spectrum_;
};

template <Number S>
System<S> column_system(Operator<S> op, Vector<double> energies) {
  require_size("the length of column_energies()", energies.size(), op.cols());
  const auto norms =
      std::make_shared<const Vector<RealOf<S>>>(energies.cwiseSqrt().template cast<RealOf<S>>());
  const auto product = [norms](ConstVectorRef<S> in, VectorRef<S> out) {
    out = in.cwiseProduct(*norms);
  };
  auto gram = std::make_unique<DiagonalGram<S>>(
      op, std::make_shared<const Vector<double>>(std::move(energies)));
  Operator<S> working = as_operator(make_operator<S>(op.cols(), op.cols(), product, product));
  return {std::move(op), {std::move(working), Cloned<GramSolver<S>>(std::move(gram))}};
}

}  // namespace detail
}  // namespace oamp
