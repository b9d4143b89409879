// One reader for each format, and writers for three. Each throws std::invalid_argument with the
// cause, and the line where there is one; matrix_file.hpp adds the file's name.
#pragma once

#include <filesystem>
#include <ostream>
#include <string>
#include <string_view>

#include "files/matrix_data.hpp"

namespace oamp::tools {

/// NumPy's format, of any numeric dtype. A one-dimensional array becomes a column.
MatrixData parse_npy(std::string_view bytes);

/// Matrix Market. The coordinate form stays sparse.
MatrixData parse_matrix_market(std::string_view bytes);

/// Delimited text in any of the dialects that docs/tools.md lists.
MatrixData parse_delimited(std::string_view bytes);

/// The variable `name` of a MATLAB file, or its only numeric one if `name` is empty.
MatrixData read_mat(const std::filesystem::path& path, const std::string& name);

/// One column is written as a one-dimensional array.
template <ToolNumber S>
void write_npy(std::ostream& stream, const Matrix<S>& values);

/// The shortest digits that read back exactly; complex numbers as `1+2j`.
template <ToolNumber S>
void write_csv(std::ostream& stream, const Matrix<S>& values);

/// A version 5 file with the one variable `name`.
template <ToolNumber S>
void write_mat(const std::filesystem::path& path, const Matrix<S>& values, const std::string& name);

}  // namespace oamp::tools
