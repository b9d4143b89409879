#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include <oamp/core/machine_memory.hpp>
#include <oamp/linear/conjugate_gradient.hpp>
#include <oamp/linear/system.hpp>

// When a system goes without a factorisation, and how it is then built.
namespace oamp::detail {

/// The bytes that `prepare` may allocate.
inline double memory_limit(const PrepareOptions& options) {
  if (options.memory_limit) return require_positive("memory_limit", *options.memory_limit);
  return machine_memory() / 2;
}

template <Number S>
double matrix_bytes(Index rows, Index cols) {
  return static_cast<double>(rows) * static_cast<double>(cols) * sizeof(S);
}

/// Whether a factorisation fits: `copies` of the matrix, and two of the size of its Gram matrix.
/// Throws if it does not and the options insist on one.
template <Number S>
bool factorisation_fits(Index rows, Index cols, int copies, const PrepareOptions& options) {
  const Index side = std::min(rows, cols);
  const double need =
      copies * matrix_bytes<S>(rows, cols) + 2 * matrix_bytes<WithPrecision<S, double>>(side, side);
  const double limit = memory_limit(options);
  if (need > limit && options.route == Route::factorised) {
    reject("factorising a ", rows, " x ", cols, " matrix needs ", std::ceil(need / 1e6),
           " MB, but memory_limit is ", std::floor(limit / 1e6), " MB: use Route::matrix_free");
  }
  return need <= limit;
}

/// The Lanczos steps up to which conjugate gradients beat factorising a dense matrix. Measured, a
/// factorisation takes as long as M (1 + 4 M / 3 N) / 8 passes over A, and a solve about 25 passes
/// for each Lanczos step.
inline Index break_even_steps(Index rows, Index cols, Index solves) {
  if (rows > cols || solves <= 0) return 0;
  return (rows + 4 * rows * rows / (3 * cols)) / 200 / solves;
}

/// A system on conjugate gradients. Empty if it needs more Lanczos steps than `budget`.
template <Number S>
std::optional<System<S>> matrix_free_system(const Operator<S>& op, const PrepareOptions& options,
                                            std::optional<Index> budget = std::nullopt) {
  const bool may_copy = options.mixed_precision && op.rows() <= op.cols() &&
                        matrix_bytes<S>(op.rows(), op.cols()) / 2 <= memory_limit(options);
  std::optional<Operator<S>> coarse = may_copy ? op.coarse() : std::nullopt;
  GramProduct<S> gram(coarse.value_or(op));
  std::optional<SpectrumEstimate> estimate = estimate_spectrum(gram, budget);
  if (!estimate) return std::nullopt;
  // As in a factorisation, single precision serves only a well-conditioned Gram matrix.
  constexpr double worst_condition = 2e4;
  if (coarse && estimate->smallest * worst_condition <= estimate->largest) {
    return matrix_free_system(op, {.mixed_precision = false}, budget);
  }
  const double error = estimate->largest * (coarse ? epsilon<float> : epsilon<S>);
  auto solver =
      std::make_unique<ConjugateGradient<S>>(std::move(gram), std::move(*estimate), error);
  return System<S>(op, {op, Cloned<GramSolver<S>>(std::move(solver)), std::move(coarse)});
}

}  // namespace oamp::detail
