#pragma once

#include <Eigen/SparseCore>
#include <complex>
#include <concepts>
#include <oamp/core/types.hpp>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace oamp::tools {

/// The tools compute in double precision, whatever a file holds.
using Complex = std::complex<double>;

/// double or its complex form.
template <class S>
concept ToolNumber = std::same_as<S, double> || std::same_as<S, Complex>;

/// The value as an S, for one that is known to be real if S is.
template <ToolNumber S>
S narrow(Complex value) {
  if constexpr (is_complex<S>) {
    return value;
  } else {
    return value.real();
  }
}

/// A sparse matrix as a file lists it, which costs nothing for its empty rows and columns.
/// Entries at the same position add up.
struct SparseEntries {
  Index rows = 0;
  Index cols = 0;
  Field field = Field::real;
  std::vector<Eigen::Triplet<Complex>> entries;
};

/// However few entries a sparse matrix has, a solve may hold this many vectors of its longer side.
inline constexpr Index solver_vectors = 128;

/// The matrix in a file: real or complex, dense or sparse.
class MatrixData {
 public:
  explicit MatrixData(Matrix<double> values) : storage_(std::move(values)) {}
  explicit MatrixData(Matrix<Complex> values) : storage_(std::move(values)) {}
  explicit MatrixData(SparseEntries entries) : storage_(std::move(entries)) {}

  [[nodiscard]] Index rows() const;
  [[nodiscard]] Index cols() const;
  [[nodiscard]] Field field() const;
  [[nodiscard]] bool is_sparse() const { return std::holds_alternative<SparseEntries>(storage_); }

  /// The header of a text table, with one name for each column. Empty if there is none.
  [[nodiscard]] const std::vector<std::string>& column_names() const { return column_names_; }
  void name_next_column(std::string name) { column_names_.push_back(std::move(name)); }

  /// Throws if the matrix is empty or too large to solve, or names its first entry that is NaN or
  /// infinite.
  void validate() const;

  /// Gives up the values, without a copy if they are dense and of type S already. Throws rather
  /// than drop an imaginary part or fill in a sparse matrix past the machine's memory.
  template <ToolNumber S>
  [[nodiscard]] Matrix<S> dense() &&;

  /// Gives up the values of a matrix that `is_sparse`.
  template <ToolNumber S>
  [[nodiscard]] Eigen::SparseMatrix<S> sparse() &&;

 private:
  template <ToolNumber S>
  void require_field() const;

  std::variant<Matrix<double>, Matrix<Complex>, SparseEntries> storage_;
  std::vector<std::string> column_names_;
};

/// An uninitialised matrix. Throws at once if it is larger than the machine's memory.
template <ToolNumber S>
Matrix<S> allocate_matrix(Index rows, Index cols);

}  // namespace oamp::tools
