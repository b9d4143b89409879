#pragma once

#include <algorithm>
#include <cmath>

#include <oamp/core/panel_product.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/core/types.hpp>

// Every matrix product of the library goes through this file, so that the kernels are instantiated
// once for each number type. They are our own, unless Eigen is set to use a BLAS.

namespace oamp::detail {

/// How a factor enters a product.
enum class Form { plain, adjoint, transpose, conjugate };

#ifdef EIGEN_USE_BLAS
inline constexpr bool uses_blas = true;
#else
inline constexpr bool uses_blas = false;
#endif

/// Threads for a product that reads a matrix of `entries`. A BLAS brings its own.
inline int product_workers(Index entries, Index multiplications) {
  // Products with vectors come in runs that keep the threads awake, so a few microseconds of work
  // pay. Another product may have to wake them, which takes tens.
  constexpr Index entry_grain = Index{1} << 16U;
  constexpr Index multiplication_grain = Index{1} << 21U;
  if (uses_blas) return 1;
  return std::max(workers_for(entries, entry_grain),
                  workers_for(multiplications, multiplication_grain));
}

/// So many matrix-vector products are quicker than copying the matrix.
inline constexpr Index few_columns = 3;

template <Number S, Dense Left>
void update_with_eigen(MatrixRef<S> out, S sign, const Left& left, ConstMatrixRef<S> right) {
  if (out.cols() <= few_columns) {
    for (Index j = 0; j < out.cols(); ++j) out.col(j).noalias() += sign * left * right.col(j);
  } else if constexpr (uses_blas) {
    out.noalias() += sign * left * right;
  }
}

constexpr bool transposes(Form form) { return form == Form::adjoint || form == Form::transpose; }

/// out (=, +=, -=) form(a) b, on this thread.
template <Number S>
void multiply_part(MatrixRef<S> out, Update update, Form form, ConstMatrixRef<S> a,
                   ConstMatrixRef<S> b) {
  const bool flipped = transposes(form);
  if (!uses_blas && out.cols() > few_columns && b.rows() > 0) {
    const bool conjugated = form == Form::adjoint || form == Form::conjugate;
    return multiply_by_panels<S>(out, update, {a.data(), a.outerStride(), flipped, conjugated},
                                 {b.data(), b.outerStride()}, b.rows(), Wanted::all);
  }
  if (update == Update::assign) out.setZero();
  const S sign = update == Update::subtract ? -1 : 1;
  if (form == Form::plain || (!is_complex<S> && !flipped)) {
    update_with_eigen<S>(out, sign, a, b);
  } else if (form == Form::adjoint || !is_complex<S>) {
    update_with_eigen<S>(out, sign, a.adjoint(), b);
  } else if constexpr (is_complex<S>) {
    if (flipped) {
      update_with_eigen<S>(out, sign, a.transpose(), b);
    } else {
      update_with_eigen<S>(out, sign, a.conjugate(), b);
    }
  }
}

/// out (=, +=, -=) form(a) b. Threads take whole parts of `out`.
template <Number S>
void multiply(MatrixRef<S> out, Update update, Form form, ConstMatrixRef<S> a,
              ConstMatrixRef<S> b) {
  if (out.size() == 0) return;
  const int workers = product_workers(a.size(), a.size() * out.cols());
  const bool by_rows = out.rows() >= out.cols();
  const Index extent = by_rows ? out.rows() : out.cols();
  for_each_block(extent, (extent + workers - 1) / workers, workers, [&](Block part) {
    const Block rows = by_rows ? part : Block{0, out.rows()};
    const Block cols = by_rows ? Block{0, out.cols()} : part;
    multiply_part<S>(out.block(rows.offset, cols.offset, rows.size, cols.size), update, form,
                     transposes(form) ? a.block(0, rows.offset, a.rows(), rows.size)
                                      : a.block(rows.offset, 0, rows.size, a.cols()),
                     b.middleCols(cols.offset, cols.size));
  });
}

/// The first column of part `part`, when a lower triangle is cut into `parts` of equal area.
inline Index triangle_cut(Index size, int part, int parts) {
  const double remaining = std::sqrt(1 - ratio(part, parts));
  return size - static_cast<Index>(static_cast<double>(size) * remaining);
}

/// Adds sign a b^H, for a sign of 1 or -1, to the lower triangle of `out`. Entries above the
/// diagonal are spoilt.
template <Number S>
void update_lower(MatrixRef<S> out, S sign, ConstMatrixRef<S> a, ConstMatrixRef<S> b) {
  const Index size = out.rows();
  if constexpr (uses_blas) {
    constexpr Index strip = 96;
    for_each_block(size, strip, 1, [&](Block columns) {
      const Index rows = size - columns.offset;
      out.block(columns.offset, columns.offset, rows, columns.size).noalias() +=
          sign * a.bottomRows(rows) * b.middleRows(columns.offset, columns.size).adjoint();
    });
  } else if (a.size() > 0) {
    const int workers = product_workers(a.size(), size * a.size() / 2);
    run_workers(workers, [&](int worker) {
      const Index first = triangle_cut(size, worker, workers);
      const Index width = triangle_cut(size, worker + 1, workers) - first;
      if (width == 0) return;
      multiply_by_panels<S>(
          out.block(first, first, size - first, width),
          sign == S(1) ? Update::add : Update::subtract, {a.data() + first, a.outerStride()},
          {b.data() + first, b.outerStride(), true, true}, a.cols(), Wanted::lower);
    });
  }
}

}  // namespace oamp::detail
