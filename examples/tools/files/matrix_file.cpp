#include "files/matrix_file.hpp"

#include <algorithm>
#include <oamp/core/errors.hpp>

#include "files/csv_output.hpp"
#include "files/disk.hpp"
#include "files/formats.hpp"
#include "files/text.hpp"

namespace oamp::tools {
namespace {

/// `FILE` or `FILE:NAME`. A file whose own name has a colon wins.
struct Source {
  std::string file;
  std::string variable;

  explicit Source(const std::string& text) : file(text) {
    const std::size_t colon = text.rfind(':');
    if (colon == std::string::npos || std::filesystem::exists(text)) return;
    if (!std::filesystem::exists(text.substr(0, colon))) return;
    file = text.substr(0, colon);
    variable = text.substr(colon + 1);
  }
};

/// Octave's text of one dense matrix is a table under comments. Any other would be misread as one.
void require_plain_octave(std::string_view text) {
  if (!text.starts_with("# Created by Octave")) return;
  const std::size_t type = text.find("# type: ");
  const std::string_view rest = text.substr(std::min(type, text.size()));
  const bool dense =
      rest.starts_with("# type: matrix") || rest.starts_with("# type: complex matrix");
  if (dense && type == text.rfind("# type: ") && rest.find("# ndims") == std::string_view::npos)
    return;
  detail::reject("Octave's text is read only if it is one dense matrix: save it with -v7, as .mat");
}

MatrixData read_by_extension(const Source& source, RowNames row_names) {
  const std::string extension = extension_of(source.file);
  if (extension == ".mat") {
    StoredArray array = read_mat(source.file, source.variable);
    if (array.values.cols() == array.shape[1]) return std::move(array.values);
    detail::reject("the shape ", shape_text(array.shape), " is not that of a matrix");
  }
  if (extension == ".npz") detail::reject("this is an archive: unzip it to get its .npy files");
  if (!source.variable.empty()) detail::reject("only a .mat file has variables to pick");
  if (extension == ".npy") return parse_npy(MappedFile(source.file).bytes());
  const std::string text = read_text(source.file);
  require_plain_octave(text);
  // Read as a table, a coordinate file under another name would pass for three columns.
  const std::string name = lower_case(source.file);
  const bool market = extension == ".mtx" || extension == ".mm" || name.ends_with(".mtx.gz") ||
                      lower_case(text.substr(0, 64)).find("%%matrixmarket") != std::string::npos;
  return market ? parse_matrix_market(text) : parse_delimited(text, row_names);
}

StoredArray read_stored_array(const Source& source, RowNames row_names) {
  const std::string extension = extension_of(source.file);
  if (extension == ".mat") return read_mat(source.file, source.variable);
  if (extension == ".npy" && source.variable.empty()) {
    return parse_npy_array(MappedFile(source.file).bytes());
  }
  MatrixData matrix = read_by_extension(source, row_names);
  return {{matrix.rows(), matrix.cols()}, true, std::move(matrix)};
}

/// Values whose first index runs fastest, reordered so that the last one does.
template <ToolNumber S>
Vector<S> reverse_axes(Vector<S> values, const std::vector<Index>& shape) {
  // Each pass moves one axis from the fastest place to the slowest of those not yet moved.
  Index block = values.size();
  for (const Index length : shape) {
    for (Index at = 0; at < values.size() && length > 1 && length < block; at += block) {
      const Matrix<S> moved = Matrix<S>::Map(&values(at), length, block / length).transpose();
      std::copy_n(moved.data(), block, &values(at));
    }
    block /= std::max<Index>(length, 1);
  }
  return values;
}

template <ToolNumber S>
void require_finite_entries(const Array<S>& array) {
  for (Index k = 0; k < array.values.size(); ++k) {
    if (Eigen::numext::isfinite(array.values(k))) continue;
    std::string place;
    Index stride = array.values.size();
    for (const Index length : array.shape) {
      stride /= length;
      place += (place.empty() ? "" : ", ") + std::to_string(k / stride % length);
    }
    detail::reject("entry (", place, ") must be finite, but is ", array.values(k));
  }
}

}  // namespace

MatrixData read_matrix(const std::string& source, RowNames row_names) {
  try {
    MatrixData matrix = read_by_extension(Source(source), row_names);
    matrix.validate();
    return matrix;
  } catch (const std::exception& error) {
    detail::reject(source, ": ", error.what());
  }
}

template <ToolNumber S>
Array<S> read_array(const std::string& source, RowNames row_names, NonFinite non_finite) {
  try {
    StoredArray stored = read_stored_array(Source(source), row_names);
    Array<S> array{stored.shape, std::move(stored.values).dense<S>().reshaped()};
    if (array.values.size() == 0) detail::reject("the array is empty: ", shape_text(array.shape));
    if (stored.fortran_order) array.values = reverse_axes<S>(std::move(array.values), array.shape);
    if (non_finite == NonFinite::refused) require_finite_entries(array);
    return array;
  } catch (const std::exception& error) {
    detail::reject(source, ": ", error.what());
  }
}

void require_array_output(const std::filesystem::path& path) {
  if (extension_of(path) != ".npy" && extension_of(path) != ".mat") {
    detail::reject("cannot write ", path.string(), ": the extension must be .npy or .mat");
  }
  require_writable(path);
}

template <ToolNumber S>
void write_array(const std::filesystem::path& path, const Array<S>& array,
                 const std::string& name) {
  require_array_output(path);
  const auto size = std::size_t(array.values.size());
  replace_contents(path, [&](std::ostream& stream) {
    if (extension_of(path) == ".npy") {
      write_npy<S>(stream, array.shape, false, {array.values.data(), size});
    } else {
      const Vector<S> values =
          reverse_axes<S>(array.values, {array.shape.rbegin(), array.shape.rend()});
      write_mat<S>(stream, array.shape, {values.data(), size}, name);
    }
  });
}

void require_matrix_output(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  if (extension != ".npy" && extension != ".mat" && extension != ".csv") {
    detail::reject("cannot write ", path.string(), ": the extension must be .npy, .mat or .csv");
  }
  require_writable(path);
}

void require_distinct(const std::filesystem::path& output, const std::string& source) {
  std::error_code absent;
  if (std::filesystem::equivalent(output, Source(source).file, absent)) {
    detail::reject("cannot write ", output.string(), ": it would replace the input ", source);
  }
}

template <ToolNumber S>
void write_matrix(const std::filesystem::path& path, const Matrix<S>& values,
                  const std::string& name) {
  require_matrix_output(path);
  const std::span<const S> entries(values.data(), std::size_t(values.size()));
  std::vector<Index> shape{values.rows(), values.cols()};
  if (values.cols() == 1) shape.pop_back();
  replace_contents(path, [&](std::ostream& stream) {
    if (extension_of(path) == ".mat") {
      write_mat<S>(stream, shape, entries, name);
    } else if (extension_of(path) == ".npy") {
      write_npy<S>(stream, shape, shape.size() > 1, entries);
    } else {
      write_csv<S>(stream, values);
    }
  });
}

template Array<double> read_array(const std::string&, RowNames, NonFinite);
template Array<Complex> read_array(const std::string&, RowNames, NonFinite);
template void write_array(const std::filesystem::path&, const Array<double>&, const std::string&);
template void write_array(const std::filesystem::path&, const Array<Complex>&, const std::string&);
template void write_matrix<double>(const std::filesystem::path&, const Matrix<double>&,
                                   const std::string&);
template void write_matrix<Complex>(const std::filesystem::path&, const Matrix<Complex>&,
                                    const std::string&);

}  // namespace oamp::tools
