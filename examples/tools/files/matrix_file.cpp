#include "files/matrix_file.hpp"

#include <oamp/core/errors.hpp>

#include "files/disk.hpp"
#include "files/formats.hpp"
#include "files/text.hpp"

namespace oamp::tools {
namespace {

MatrixData read_by_extension(const std::string& source) {
  const std::size_t colon = source.rfind(':');
  if (colon != std::string::npos && !std::filesystem::exists(source)) {
    const std::string path = source.substr(0, colon);
    if (extension_of(path) == ".mat") return read_mat(path, source.substr(colon + 1));
    if (std::filesystem::exists(path)) detail::reject("only a .mat file has variables to pick");
  }
  const std::string extension = extension_of(source);
  if (extension == ".mat") return read_mat(source, "");
  if (extension == ".npz") detail::reject("this is an archive: unzip it to get its .npy files");
  const MappedFile file(source);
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
    MatrixData matrix = read_by_extension(source);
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
