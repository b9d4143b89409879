#include "files/matrix_file.hpp"

#include <oamp/core/errors.hpp>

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

MatrixData read_by_extension(const Source& source) {
  const std::string extension = extension_of(source.file);
  if (extension == ".mat") return read_mat(source.file, source.variable);
  if (extension == ".npz") detail::reject("this is an archive: unzip it to get its .npy files");
  if (!source.variable.empty()) detail::reject("only a .mat file has variables to pick");
  const MappedFile file(source.file);
  if (extension == ".npy") return parse_npy(file.bytes());
  // Read as a table, a coordinate file under another name would pass for three columns.
  const bool market = extension == ".mtx" || extension == ".mm" ||
                      lower_case(std::string(file.bytes().substr(0, 64))).find("%%matrixmarket") !=
                          std::string::npos;
  return market ? parse_matrix_market(file.bytes()) : parse_delimited(file.bytes());
}

}  // namespace

MatrixData read_matrix(const std::string& source) {
  try {
    MatrixData matrix = read_by_extension(Source(source));
    matrix.validate();
    return matrix;
  } catch (const std::exception& error) {
    detail::reject(source, ": ", error.what());
  }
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
  const std::string extension = extension_of(path);
  if (extension == ".mat") {
    replace_file(path, [&](const auto& partial) { write_mat<S>(partial, values, name); });
  } else if (extension == ".npy") {
    replace_contents(path, [&](std::ostream& stream) { write_npy<S>(stream, values); });
  } else {
    replace_contents(path, [&](std::ostream& stream) { write_csv<S>(stream, values); });
  }
}

template void write_matrix<double>(const std::filesystem::path&, const Matrix<double>&,
                                   const std::string&);
template void write_matrix<Complex>(const std::filesystem::path&, const Matrix<Complex>&,
                                    const std::string&);

}  // namespace oamp::tools
