#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/linear/banded_system.hpp>
#include <oamp/linear/dense_system.hpp>
#include <oamp/linear/matrix_free.hpp>
#include <oamp/linear/orthogonal_columns.hpp>
#include <oamp/linear/system.hpp>

namespace oamp {
namespace detail {

/// Tests an operator on one random vector. Throws if its products are not finite, not adjoint to
/// each other, or at odds with a `declared` frame bound; returns c if A A^H = c I.
template <Number S>
std::optional<double> examine(Operator<S>& op, std::optional<double> declared = std::nullopt) {
  Random random(0);
  const Vector<S> y = random.normal<S>(op.rows(), 1);
  const Vector<S> x = random.normal<S>(op.cols(), 1);
  Vector<S> ax(op.rows());
  Vector<S> back(op.cols());
  op.apply(x, ax);
  op.apply_adjoint(y, back);
  require_finite<S>("apply(x)", ax);
  require_finite<S>("apply_adjoint(y)", back);

  const auto dot = [](const Vector<S>& a, const Vector<S>& b) {
    std::complex<double> sum = 0;
    for (Index i = 0; i < a.size(); ++i) {
      sum += std::conj(std::complex<double>(a(i))) * std::complex<double>(b(i));
    }
    return sum;
  };
  // Loose enough for products that are computed in single precision.
  constexpr double adjoint_tolerance = 1e-4;
  const std::complex<double> forward = dot(y, ax);
  const std::complex<double> backward = dot(back, x);
  if (std::abs(forward - backward) >
      adjoint_tolerance * std::sqrt(energy<S>(ax) + energy<S>(back))) {
    reject("the operator's apply_adjoint is not the adjoint of its apply: for random x and y, ",
           "<y, A x> is ", forward, " but <A^H y, x> is ", backward);
  }

  const double bound = energy<S>(back) / energy<S>(y);
  op.apply(back, ax);
  ax -= static_cast<RealOf<S>>(bound) * y;
  if (declared && !(std::abs(bound - *declared) + std::sqrt(energy<S>(ax) / energy<S>(y)) <=
                    10 * adjoint_tolerance * bound)) {
    reject("the operator's frame_bound() is ", *declared, ", but A A^H is not that multiple of I");
  }
  const bool tight =
      op.rows() <= op.cols() && energy<S>(ax) <= square(100 * epsilon<S> * bound) * energy<S>(y);
  return tight ? std::optional(bound) : std::nullopt;
}

/// The matrix of an operator, from min(M, N) products.
template <Number S>
DenseStorage<S> materialise(Operator<S>& op) {
  const bool wide = op.rows() < op.cols();
  Matrix<S> a = allocate<S>(op.rows(), op.cols());
  Vector<S> unit = Vector<S>::Zero(std::min(op.rows(), op.cols()));
  Vector<S> image(std::max(op.rows(), op.cols()));
  for (Index i = 0; i < unit.size(); ++i) {
    unit(i) = 1;
    if (wide) {
      op.apply_adjoint(unit, image);
      a.row(i) = image.adjoint();
    } else {
      op.apply(unit, a.col(i));
    }
    unit(i) = 0;
  }
  return DenseStorage<S>::own(std::move(a));
}

template <Number S>
System<S> frame_system(Operator<S> op, Operator<S> working, double bound,
                       std::vector<Index> order = {}) {
  auto gram = std::make_unique<ConstantGram<S>>(bound, op.rows(), op.cols(), std::move(order));
  return {std::move(op), {std::move(working), Cloned<GramSolver<S>>(std::move(gram))}};
}

/// The system of a sparse matrix, if it is plainly best kept sparse. A `large` one is first tried
/// with conjugate gradients, which is cheaper than looking for a band.
template <Number S>
std::optional<System<S>> sparse_system(const Operator<S>& op, bool large,
                                       const PrepareOptions& options) {
  // A dense reduction of fewer operations takes a few milliseconds, and gives the exact spectrum.
  constexpr double trivial = 1 << 27;
  // About as many of its operations as one stored entry costs in a whole ill-conditioned solve.
  constexpr double per_entry = 3e5;
  constexpr Index few_steps = 30;
  const double reduction =
      double(std::min(op.rows(), op.cols())) * double(op.rows()) * double(op.cols());
  if (reduction <= trivial) return std::nullopt;
  if (large) {
    if (auto system = matrix_free_system(op, options, few_steps)) return system;
  }
  if (auto system = banded_system(op, options)) return system;
  if (reduction <= per_entry * double(*op.model().sparse_entries())) return std::nullopt;
  return matrix_free_system(op, options);
}

template <Number S>
System<S> operator_system(Operator<S> op, const PrepareOptions& options) {
  op.require_same_on_ranks("memory_limit", [&](Fingerprint& print) {
    print.add(options.memory_limit.value_or(infinity));
  });
  if (const std::optional<double> bound = examine(op)) return frame_system(op, op, *bound);
  // Forming and factorising takes about a tenth of a second at the first size, and a few seconds at
  // the second. Between them it pays only if conjugate gradients would be slow.
  constexpr double few_entries = 1 << 21;
  constexpr double moderate = 1 << 25;
  constexpr Index quick_steps = 100;
  const double entries = static_cast<double>(op.rows()) * static_cast<double>(op.cols());
  const bool automatic = options.route == Route::automatic;
  if (automatic && op.model().sparse_entries()) {
    if (auto system = sparse_system(op, entries > few_entries, options)) return std::move(*system);
  }
  if (options.route == Route::matrix_free || (automatic && entries > moderate) ||
      !factorisation_fits<S>(op.rows(), op.cols(), 2, options)) {
    return matrix_free_system(op, options).value();
  }
  if (automatic && entries > few_entries) {
    if (auto system = matrix_free_system(op, options, quick_steps)) return std::move(*system);
  }
  return dense_system(materialise(op), options);
}

template <Number S>
System<S> matrix_system(const DenseStorage<S>& a, const PrepareOptions& options) {
  if (options.route == Route::matrix_free ||
      !factorisation_fits<S>(a.rows(), a.cols(), 1, options)) {
    return matrix_free_system(dense_operator(a), options).value();
  }
  // A well-conditioned matrix is solved sooner than it is factorised. Lanczos steps find that out.
  constexpr Index fewest_steps = 10;
  const Index budget = break_even_steps(a.rows(), a.cols(), options.right_hand_sides);
  if (options.route == Route::automatic && budget >= fewest_steps) {
    if (auto system = matrix_free_system(dense_operator(a), options, budget))
      return std::move(*system);
  }
  return dense_system(a, options);
}

/// The system, with a note of the memory that work on it may take.
template <Number S>
System<S> limited(System<S> system, const PrepareOptions& options) {
  system.notes().memory_limit = options.memory_limit;
  return system;
}

}  // namespace detail

/// Factorises a dense matrix once, for any number of solves. A named matrix is borrowed, and must
/// outlive the system and its solvers unchanged; `std::move` hands it over.
template <Dense A>
System<ScalarOf<A>> prepare(A&& matrix, const PrepareOptions& options = {}) {
  return detail::limited(detail::matrix_system(detail::store(std::forward<A>(matrix)), options),
                         options);
}

/// Makes a sparse matrix ready, borrowed in the same way. All but a small one stay sparse: a
/// banded one gets sparse Cholesky factors, and any other conjugate gradients.
template <Sparse A>
System<ScalarOf<A>> prepare(A&& matrix, const PrepareOptions& options = {}) {
  return detail::limited(detail::operator_system(as_operator(std::forward<A>(matrix)), options),
                         options);
}

/// Makes an operator ready, and checks its adjoint unless it is a `ReorderableOperator`. If its
/// rows or columns are not orthogonal, a small one is formed and factorised, and a large one is
/// solved by conjugate gradients.
template <LinearOperator A>
System<typename A::Scalar> prepare(const A& op,
                                   [[maybe_unused]] const PrepareOptions& options = {}) {
  if constexpr (TightFrame<A> && ReorderableOperator<A>) {
    const auto& order = op.row_order();
    return detail::frame_system(as_operator(op), as_operator(op.reordered()), op.frame_bound(),
                                std::vector<Index>(order.begin(), order.end()));
  } else if constexpr (TightFrame<A>) {
    auto checked = as_operator(op);
    detail::examine(checked, op.frame_bound());
    return detail::frame_system(checked, checked, op.frame_bound());
  } else if constexpr (OrthogonalColumns<A>) {
    auto checked = as_operator(op);
    detail::examine(checked);
    return detail::column_system(checked, op.column_energies());
  } else {
    return detail::limited(detail::operator_system(as_operator(op), options), options);
  }
}

/// A system is ready already.
template <Number S>
System<S> prepare(System<S> system, const PrepareOptions& /*options*/ = {}) {
  return system;
}

}  // namespace oamp
