// Matrices and arrays from and to files, by extension. Every fault is a std::invalid_argument that
// names the file, the line where there is one, and the cause:
//
//     MatrixData A = read_matrix("problem.mat:A");
//     if (A.field() == Field::real) use(std::move(A).dense<double>());
#pragma once

#include <filesystem>
#include <string>

#include "files/array.hpp"
#include "files/matrix_data.hpp"
#include "files/row_names.hpp"

namespace oamp::tools {

/// Reads `.npy`, `.mat`, `.mtx` or `.mm`, and any other file as delimited text. `FILE.mat:NAME`
/// picks a variable. The result is not empty, and every entry is finite.
MatrixData read_matrix(const std::string& source, RowNames row_names = RowNames::unstated);

/// Whether an array may hold NaNs and infinities.
enum class NonFinite { refused, kept };

/// `read_matrix` for any number of axes. MATLAB keeps at least two and drops trailing ones of
/// length 1; text has two. Throws if S is real and the file is complex.
template <ToolNumber S>
Array<S> read_array(const std::string& source, RowNames row_names = RowNames::unstated,
                    NonFinite non_finite = NonFinite::refused);

/// Throws unless `write_array` could write to `path`. Call it before long work.
void require_array_output(const std::filesystem::path& path);

/// Writes `.npy`, or `.mat` with the variable `name`, as `write_matrix` does.
template <ToolNumber S>
void write_array(const std::filesystem::path& path, const Array<S>& array,
                 const std::string& name = "x");

/// Throws unless `write_matrix` could write to `path`. Call it before long work.
void require_matrix_output(const std::filesystem::path& path);

/// Throws if writing `output` would destroy the file that `read_matrix(source)` reads.
void require_distinct(const std::filesystem::path& output, const std::string& source);

/// Writes `.npy`, `.csv`, or `.mat` with the variable `name`, at full precision. An old file is
/// replaced only once the new one is complete.
template <ToolNumber S>
void write_matrix(const std::filesystem::path& path, const Matrix<S>& values,
                  const std::string& name = "x");

}  // namespace oamp::tools
