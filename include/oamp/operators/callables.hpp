#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include <oamp/core/concepts.hpp>
#include <oamp/core/errors.hpp>
#include <oamp/core/types.hpp>

namespace oamp {

/// A product as a callable: `f(in, out)` writes it, or `f(in)` returns it.
template <class F, class S>
concept Product = std::copy_constructible<F> &&
    (std::invocable<F&, ConstVectorRef<S>, VectorRef<S>&> || std::invocable<F&, ConstVectorRef<S>>);

/// The `LinearOperator` that `make_operator` returns.
template <Number S, Product<S> Forward, Product<S> Adjoint>
class CallableOperator {
 public:
  using Scalar = S;

  CallableOperator(Index rows, Index cols, Forward forward, Adjoint adjoint)
      : rows_(detail::require_count("rows", rows)),
        cols_(detail::require_count("cols", cols)),
        forward_(std::move(forward)),
        adjoint_(std::move(adjoint)) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  void apply(ConstVectorRef<S> x, VectorRef<S> y) { call(forward_, x, y); }
  void apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x) { call(adjoint_, y, x); }

 private:
  template <Product<S> F>
  static void call(F& product, ConstVectorRef<S> in, VectorRef<S> out) {
    if constexpr (std::invocable<F&, ConstVectorRef<S>, VectorRef<S>&>) {
      product(in, out);
    } else {
      const Vector<S> value = product(in);
      detail::require_size("the length of the operator's product", value.size(), out.size());
      out = value;
    }
  }

  Index rows_;
  Index cols_;
  Forward forward_;
  Adjoint adjoint_;
};

/// A rows x cols operator from its two products, A x and A^H y.
template <Number S = double, Product<S> Forward, Product<S> Adjoint>
auto make_operator(Index rows, Index cols, Forward forward, Adjoint adjoint) {
  return CallableOperator<S, Forward, Adjoint>(rows, cols, std::move(forward), std::move(adjoint));
}

/// The operator that `with_orthogonal_columns` returns.
template <LinearOperator A>
class DeclaredColumns : public A {
 public:
  DeclaredColumns(A op, Vector<double> energies)
      : A(std::move(op)), energies_(std::make_shared<const Vector<double>>(std::move(energies))) {}

  /// See `OrthogonalColumns`.
  [[nodiscard]] const Vector<double>& column_energies() const { return *energies_; }

 private:
  std::shared_ptr<const Vector<double>> energies_;
};

/// The same operator, with the promise that A^H A = diag(`energies`). It then needs no solve.
template <LinearOperator A>
DeclaredColumns<A> with_orthogonal_columns(A op, Vector<double> energies) {
  return {std::move(op), std::move(energies)};
}

}  // namespace oamp
