// One reader for each format, and writers for two. Each throws std::invalid_argument with the
// cause, and the line where there is one; matrix_file.hpp adds the file's name.
#pragma once

#include <filesystem>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "files/array.hpp"
#include "files/matrix_data.hpp"
#include "files/row_names.hpp"

namespace oamp::tools {

/// An array of any rank, as its file has it.
struct StoredArray {
  std::vector<Index> shape;
  bool fortran_order = true;
  MatrixData values;  ///< Column after column, they are in the file's order.
};

/// NumPy's format, of any numeric dtype. A one-dimensional array becomes a column.
MatrixData parse_npy(std::string_view bytes);
StoredArray parse_npy_array(std::string_view bytes);

/// Matrix Market. The coordinate form stays sparse.
MatrixData parse_matrix_market(std::string_view bytes);

/// Delimited text in any of the dialects that docs/tools.md lists.
MatrixData parse_delimited(std::string_view bytes, RowNames row_names = RowNames::unstated);

/// The variable `name` of a MATLAB file, or its only numeric one if `name` is empty. The values
/// have a row for each index of the first axis.
StoredArray read_mat(const std::filesystem::path& path, const std::string& name);

template <ToolNumber S>
void write_npy(std::ostream& stream, const std::vector<Index>& shape, bool fortran_order,
               std::span<const S> values);

/// A version 5 file with the one variable `name`, from values in Fortran order.
template <ToolNumber S>
void write_mat(std::ostream& stream, std::vector<Index> shape, std::span<const S> values,
               const std::string& name);

}  // namespace oamp::tools
