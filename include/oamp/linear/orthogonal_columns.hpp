#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include <oamp/linear/diagonal_gram.hpp>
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
class ColumnGram final : public DiagonalGram<S> {
 public:
  ColumnGram(Operator<S> op, const Vector<double>& energies)
      : DiagonalGram<S>(energies, op.rows(), op.cols()), op_(std::move(op)) {}

  [[nodiscard]] std::unique_ptr<GramSolver<S>> clone() const override {
    return std::make_unique<ColumnGram>(*this);
  }

  void compress(ConstMatrixRef<S> y, MatrixRef<S> out, VectorRef<double> outside) override {
    op_.apply_adjoint(y, out);
    for (Index k = 0; k < y.cols(); ++k) {
      this->scale([](double value) { return 1 / std::sqrt(value); }, out.col(k), out.col(k));
      outside(k) = std::max(energy<S>(y.col(k)) - energy<S>(out.col(k)), 0.0);
    }
  }

 private:
  Operator<S> op_;
};

template <Number S>
System<S> column_system(Operator<S> op, const Vector<double>& energies) {
  require_size("the length of column_energies()", energies.size(), op.cols());
  const auto norms =
      std::make_shared<const Vector<RealOf<S>>>(energies.cwiseSqrt().template cast<RealOf<S>>());
  const auto product = [norms](ConstVectorRef<S> in, VectorRef<S> out) {
    out = in.cwiseProduct(*norms);
  };
  auto gram = std::make_unique<ColumnGram<S>>(op, energies);
  Operator<S> working = as_operator(make_operator<S>(op.cols(), op.cols(), product, product));
  return {std::move(op), {std::move(working), Cloned<GramSolver<S>>(std::move(gram))}};
}

}  // namespace detail
}  // namespace oamp
