#pragma once

#include <algorithm>
#include <cmath>

#include <oamp/core/parallel.hpp>
#include <oamp/core/types.hpp>

// Every matrix product of the library goes through this file, so that Eigen's product kernels,
// which are slow to compile, are instantiated once for each number type.

namespace oamp::detail {

/// How a factor enters a product.
enum class Form { plain, adjoint, transpose, conjugate };

/// What a product does with its destination.
enum class Update { assign, add, subtract };

/// Threads for a product of `work` multiplications. A BLAS brings its own.
inline int product_workers([[maybe_unused]] Index work) {
#ifdef EIGEN_USE_BLAS
  return 1;
#else
  return workers_for(work, Index{1} << 18U);
#endif
}

/// out += sign left right, on this thread. An Eigen expression would start threads of its own, for
/// products too small for them, and only a setting of the whole process could stop it.
template <Number S, Dense Left, Dense Right>
void add_matrix_product(MatrixRef<S> out, S sign, const Left& left, const Right& right) {
  if (out.size() == 0 || left.cols() == 0) return;
  if (out.rows() == 1) {
    out.row(0).noalias() += sign * left.row(0) * right;
    return;
  }
  using Eigen::ColMajor;
  using Eigen::Dynamic;
  using LeftForm = Eigen::internal::blas_traits<Left>;
  using RightForm = Eigen::internal::blas_traits<Right>;
  using Kernel = Eigen::internal::general_matrix_matrix_product<
      Index, S, Left::IsRowMajor ? Eigen::RowMajor : ColMajor, bool{LeftForm::NeedToConjugate}, S,
      Right::IsRowMajor ? Eigen::RowMajor : ColMajor, bool{RightForm::NeedToConjugate}, ColMajor,
      1>;
  const auto& a = LeftForm::extract(left);
  const auto& b = RightForm::extract(right);
  Eigen::internal::gemm_blocking_space<ColMajor, S, S, Dynamic, Dynamic, Dynamic> blocking(
      out.rows(), out.cols(), a.cols(), 1, true);
  Kernel::run(out.rows(), out.cols(), a.cols(), a.data(), a.outerStride(), b.data(),
              b.outerStride(), out.data(), 1, out.outerStride(), sign, blocking, nullptr);
}

template <Number S, Dense Left, Dense Right>
void update_with_product(MatrixRef<S> out, Update update, const Left& left, const Right& right) {
  if (update == Update::assign) out.setZero();
  const S sign = update == Update::subtract ? -1 : 1;
  // Matrix-vector products need no packing, and so no allocation.
  constexpr Index few_columns = 3;
  if (out.cols() <= few_columns) {
    for (Index j = 0; j < out.cols(); ++j) out.col(j).noalias() += sign * left * right.col(j);
  } else {
    add_matrix_product<S>(out, sign, left, right);
  }
}

/// out (=, +=, -=) form(a) b. Threads take whole parts of `out`, which beats Eigen's own split.
template <Number S>
void multiply(MatrixRef<S> out, Update update, Form form, ConstMatrixRef<S> a,
              ConstMatrixRef<S> b) {
  if (out.size() == 0) return;
  const bool flipped = form == Form::adjoint || form == Form::transpose;
  // Reading an entry of `a` takes as long as about four multiplications.
  const int workers = product_workers(out.rows() * b.rows() * std::max<Index>(out.cols(), 4));
  const bool by_rows = out.rows() >= out.cols();
  const Index extent = by_rows ? out.rows() : out.cols();
  for_each_block(extent, (extent + workers - 1) / workers, workers, [&](Block part) {
    const Block rows = by_rows ? part : Block{0, out.rows()};
    const Block cols = by_rows ? Block{0, out.cols()} : part;
    const MatrixRef<S> target = out.block(rows.offset, cols.offset, rows.size, cols.size);
    const Eigen::Ref<const Matrix<S>> left = flipped ? a.block(0, rows.offset, a.rows(), rows.size)
                                                     : a.block(rows.offset, 0, rows.size, a.cols());
    const Eigen::Ref<const Matrix<S>> right = b.middleCols(cols.offset, cols.size);
    if (form == Form::plain || (!is_complex<S> && !flipped)) {
      update_with_product<S>(target, update, left, right);
    } else if (form == Form::adjoint || !is_complex<S>) {
      update_with_product<S>(target, update, left.adjoint(), right);
    } else if constexpr (is_complex<S>) {
      if (flipped) {
        update_with_product<S>(target, update, left.transpose(), right);
      } else {
        update_with_product<S>(target, update, left.conjugate(), right);
      }
    }
  });
}

/// Adds sign a b^H to columns [begin, end) of `out`, from the diagonal down to row `last`.
template <Number S>
void update_trapezoid(MatrixRef<S> out, S sign, ConstMatrixRef<S> a, ConstMatrixRef<S> b,
                      Index begin, Index end, Index last) {
  constexpr Index leaf = 48;
  const Index width = end - begin;
  const Index top = width > leaf ? end : begin;
  if (width > leaf) {
    const Index middle = begin + (width / leaf + 1) / 2 * leaf;
    update_trapezoid<S>(out, sign, a, b, begin, middle, end);
    update_trapezoid<S>(out, sign, a, b, middle, end, end);
  }
  if (width == 0 || top == last) return;
  MatrixRef<S> target = out.block(top, begin, last - top, width);
  const Eigen::Ref<const Matrix<S>> left = a.middleRows(top, last - top);
  const Eigen::Ref<const Matrix<S>> right = b.middleRows(begin, width);
  add_matrix_product<S>(target, sign, left, right.adjoint());
}

/// The first column of part `part`, when a lower triangle is cut into `parts` of equal area.
inline Index triangle_cut(Index size, int part, int parts) {
  const double remaining = std::sqrt(1 - ratio(part, parts));
  return size - static_cast<Index>(static_cast<double>(size) * remaining);
}

/// Adds sign a b^H to the lower triangle of `out`. Entries above the diagonal are spoilt.
template <Number S>
void update_lower(MatrixRef<S> out, S sign, ConstMatrixRef<S> a, ConstMatrixRef<S> b) {
  const Index size = out.rows();
  const int workers = product_workers(size * size * a.cols() / 4);
  run_workers(workers, [&](int worker) {
    update_trapezoid<S>(out, sign, a, b, triangle_cut(size, worker, workers),
                        triangle_cut(size, worker + 1, workers), size);
  });
}

}  // namespace oamp::detail
