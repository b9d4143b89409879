#pragma once

#include <concepts>
#include <utility>

#include <oamp/operators/dense.hpp>
#include <oamp/operators/sampling.hpp>
#include <oamp/operators/sparse.hpp>

namespace oamp {

/// The product A B of two operators; see `compose`.
template <LinearOperator A, LinearOperator B>
requires std::same_as<typename A::Scalar, typename B::Scalar>
class Composition {
 public:
  using Scalar = typename A::Scalar;

  Composition(A left, B right)
      : left_(std::move(left)), right_(std::move(right)), between_(right_.rows()) {
    detail::require_size("rows() of the right factor", right_.rows(), left_.cols());
  }

  [[nodiscard]] Index rows() const { return left_.rows(); }
  [[nodiscard]] Index cols() const { return right_.cols(); }

  /// y = A B x.
  void apply(ConstVectorRef<Scalar> x, VectorRef<Scalar> y) {
    VectorRef<Scalar> between = *between_;
    right_.apply(x, between);
    left_.apply(between, y);
  }

  /// x = B^H A^H y.
  void apply_adjoint(ConstVectorRef<Scalar> y, VectorRef<Scalar> x) {
    VectorRef<Scalar> between = *between_;
    left_.apply_adjoint(y, between);
    right_.apply_adjoint(between, x);
  }

  /// A B B^H A^H is a multiple of I if both A A^H and B B^H are.
  [[nodiscard]] double frame_bound() const requires TightFrame<A> && TightFrame<B> {
    return left_.frame_bound() * right_.frame_bound();
  }

  /// See `ReorderableOperator`; the rows are those of the left factor.
  [[nodiscard]] auto reordered() const requires ReorderableOperator<A> {
    return Composition<decltype(left_.reordered()), B>(left_.reordered(), right_);
  }
  [[nodiscard]] decltype(auto) row_order() const requires ReorderableOperator<A> {
    return left_.row_order();
  }

  /// See core/ranks.hpp.
  void require_same_on_ranks(const char* name, detail::Describe describe) const {
    detail::require_same_on_ranks(left_, name, describe);
    detail::require_same_on_ranks(right_, name, describe);
  }

 private:
  A left_;
  B right_;
  detail::Scratch<Scalar> between_;
};

/// An operator, or a dense or sparse Eigen matrix.
template <class A>
concept Factor = LinearOperator<std::remove_cvref_t<A>> || Dense<A> || Sparse<A>;

/// The product of the factors, never formed: `compose(sensing, wavelet)` applies `wavelet` first.
/// A product of tight frames is one, and needs no solve. Operators are copied; matrices are
/// borrowed or kept as by `as_operator`.
template <Factor First, Factor... Rest>
auto compose(First&& first, Rest&&... rest) {
  if constexpr (sizeof...(Rest) > 0) {
    return Composition(compose(std::forward<First>(first)), compose(std::forward<Rest>(rest)...));
  } else if constexpr (Dense<First> || Sparse<First>) {
    return as_operator(std::forward<First>(first));
  } else {
    return std::remove_cvref_t<First>(std::forward<First>(first));
  }
}

}  // namespace oamp
