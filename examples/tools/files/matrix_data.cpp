#include "files/matrix_data.hpp"

#include <algorithm>
#include <oamp/core/errors.hpp>
#include <oamp/core/machine_memory.hpp>
#include <oamp/core/memory.hpp>

namespace oamp::tools {
namespace {

void require_memory(double bytes, Index rows, Index cols) {
  const double memory = detail::machine_memory();
  if (bytes <= memory) return;
  detail::reject("a ", rows, " x ", cols, " matrix needs ", std::ceil(bytes / 1e8) / 10,
                 " GB, but only ", std::floor(memory / 1e8) / 10, " GB can be used here");
}

}  // namespace

template <ToolNumber S>
Matrix<S> allocate_matrix(Index rows, Index cols) {
  require_memory(double(rows) * double(cols) * sizeof(S), rows, cols);
  return detail::allocate<S>(rows, cols);
}

Index MatrixData::rows() const {
  if (const auto* real = std::get_if<Matrix<double>>(&storage_)) return real->rows();
  if (const auto* complex = std::get_if<Matrix<Complex>>(&storage_)) return complex->rows();
  return std::get<SparseEntries>(storage_).rows;
}

Index MatrixData::cols() const {
  if (const auto* real = std::get_if<Matrix<double>>(&storage_)) return real->cols();
  if (const auto* complex = std::get_if<Matrix<Complex>>(&storage_)) return complex->cols();
  return std::get<SparseEntries>(storage_).cols;
}

Field MatrixData::field() const {
  if (is_sparse()) return std::get<SparseEntries>(storage_).field;
  return std::holds_alternative<Matrix<Complex>>(storage_) ? Field::complex : Field::real;
}

void MatrixData::validate() const {
  if (rows() == 0 || cols() == 0) detail::reject("the matrix is empty: ", rows(), " x ", cols());
  if (const auto* real = std::get_if<Matrix<double>>(&storage_)) {
    detail::require_finite<double>("entry ", *real);
  } else if (const auto* complex = std::get_if<Matrix<Complex>>(&storage_)) {
    detail::require_finite<Complex>("entry ", *complex);
  } else {
    const double number = field() == Field::complex ? sizeof(Complex) : sizeof(double);
    require_memory(solver_vectors * number * double(std::max(rows(), cols())), rows(), cols());
    for (const auto& entry : std::get<SparseEntries>(storage_).entries) {
      if (Eigen::numext::isfinite(entry.value())) continue;
      detail::reject("entry (", entry.row(), ", ", entry.col(), ") must be finite, but is ",
                     entry.value());
    }
  }
}

template <ToolNumber S>
void MatrixData::require_field() const {
  if (!is_complex<S> && field() == Field::complex) {
    detail::reject("the values must be real, but are complex");
  }
}

template <ToolNumber S>
Matrix<S> MatrixData::dense() && {
  require_field<S>();
  auto storage = std::move(storage_);
  if (auto* same = std::get_if<Matrix<S>>(&storage)) return std::move(*same);
  if (const auto* real = std::get_if<Matrix<double>>(&storage)) return real->template cast<S>();
  const auto& listed = std::get<SparseEntries>(storage);
  Matrix<S> values = allocate_matrix<S>(listed.rows, listed.cols);
  values.setZero();
  for (const auto& entry : listed.entries) {
    values(entry.row(), entry.col()) += narrow<S>(entry.value());
  }
  return values;
}

template <ToolNumber S>
Eigen::SparseMatrix<S> MatrixData::sparse() && {
  require_field<S>();
  const auto listed = std::get<SparseEntries>(std::move(storage_));
  std::vector<Eigen::Triplet<S>> entries;
  entries.reserve(listed.entries.size());
  for (const auto& entry : listed.entries) {
    entries.emplace_back(entry.row(), entry.col(), narrow<S>(entry.value()));
  }
  Eigen::SparseMatrix<S> values(listed.rows, listed.cols);
  values.setFromTriplets(entries.begin(), entries.end());
  return values;
}

template Matrix<double> allocate_matrix<double>(Index, Index);
template Matrix<Complex> allocate_matrix<Complex>(Index, Index);
template Matrix<double> MatrixData::dense<double>() &&;
template Matrix<Complex> MatrixData::dense<Complex>() &&;
template Eigen::SparseMatrix<double> MatrixData::sparse<double>() &&;
template Eigen::SparseMatrix<Complex> MatrixData::sparse<Complex>() &&;

}  // namespace oamp::tools
