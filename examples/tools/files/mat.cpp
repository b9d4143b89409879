#include <matio.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <oamp/core/errors.hpp>

#include "files/disk.hpp"
#include "files/formats.hpp"
#include "files/mat5_sizes.hpp"
#include "files/text.hpp"

namespace oamp::tools {
namespace {

using MatFile = std::unique_ptr<mat_t, decltype(&Mat_Close)>;
using MatVariable = std::unique_ptr<matvar_t, decltype(&Mat_VarFree)>;

/// The first fault that matio or HDF5 reported. They would print it, and often carry on.
std::string matio_fault;

void capture_matio_faults() {
  matio_fault.clear();
  // The message is a char* up to matio 1.5.26, and a const char* after it.
  Mat_LogInitFunc("oamp", [](int level, auto* message) {
    if (level <= MATIO_LOG_LEVEL_WARNING && matio_fault.empty()) matio_fault = message;
  });
}

void require_intact(bool intact) {
  if (intact && matio_fault.empty()) return;
  detail::reject("the file is truncated or damaged",
                 matio_fault.empty() ? "" : ": matio reports " + quote(matio_fault));
}

bool is_numeric(const matvar_t& variable) {
  return variable.class_type >= MAT_C_SPARSE && variable.class_type <= MAT_C_UINT64;
}

MatVariable choose_variable(mat_t* file, const std::string& name) {
  MatVariable chosen(nullptr, Mat_VarFree);
  int matches = 0;
  std::string listing;
  while (MatVariable variable{Mat_VarReadNextInfo(file), Mat_VarFree}) {
    // MATLAB keeps the data of its objects in a variable without a name.
    if (variable->name == nullptr || *variable->name == '\0') continue;
    listing += (listing.empty() ? "" : ", ") + quote(variable->name);
    if (!is_numeric(*variable)) listing += " (not numeric)";
    if (is_numeric(*variable) && (name.empty() || name == variable->name)) {
      chosen = std::move(variable);
      ++matches;
    }
  }
  if (matches == 1) {
    matio_fault.clear();  // A variable that matio cannot read is no reason to refuse another.
    return chosen;
  }
  if (matches > 1) detail::reject("pick a variable as FILE:NAME; the file holds ", listing);
  require_intact(true);
  detail::reject("there is no numeric variable", name.empty() ? "" : " " + quote(name),
                 "; the file holds ", listing.empty() ? "nothing" : listing);
}

/// Calls `use` with `data` as a pointer to its real type.
template <class Use>
void with_typed_data(const void* data, matio_types type, Use use) {
  switch (type) {
    case MAT_T_DOUBLE:
      return use(static_cast<const double*>(data));
    case MAT_T_SINGLE:
      return use(static_cast<const float*>(data));
    case MAT_T_INT64:
      return use(static_cast<const std::int64_t*>(data));
    case MAT_T_INT32:
      return use(static_cast<const std::int32_t*>(data));
    case MAT_T_INT16:
      return use(static_cast<const std::int16_t*>(data));
    case MAT_T_INT8:
      return use(static_cast<const std::int8_t*>(data));
    case MAT_T_UINT64:
      return use(static_cast<const std::uint64_t*>(data));
    case MAT_T_UINT32:
      return use(static_cast<const std::uint32_t*>(data));
    case MAT_T_UINT16:
      return use(static_cast<const std::uint16_t*>(data));
    case MAT_T_UINT8:
      return use(static_cast<const std::uint8_t*>(data));
    default:
      detail::reject("the variable's data are not numbers");
  }
}

/// Converts a variable's `data`, which keep real and imaginary parts apart.
template <ToolNumber S>
Matrix<S> convert_mat_data(const matvar_t& variable, const void* data, Index rows, Index cols) {
  Matrix<S> values = allocate_matrix<S>(rows, cols);
  if (values.size() == 0) return values;
  require_intact(data != nullptr);
  const auto* split = static_cast<const mat_complex_split_t*>(data);
  for (int axis = 0; axis < detail::axes<S>; ++axis) {
    const void* part = !is_complex<S> ? data : axis == 0 ? split->Re : split->Im;
    require_intact(part != nullptr);
    double* out = reinterpret_cast<double*>(values.data()) + axis;
    with_typed_data(part, variable.data_type, [&](const auto* in) {
      for (Index k = 0; k < values.size(); ++k) out[k * detail::axes<S>] = double(in[k]);
    });
  }
  return values;
}

template <ToolNumber S>
MatrixData convert_mat_variable(const matvar_t& variable, Index rows, Index cols) {
  if (variable.class_type != MAT_C_SPARSE) {
    return MatrixData(convert_mat_data<S>(variable, variable.data, rows, cols));
  }
  const auto* sparse = static_cast<const mat_sparse_t*>(variable.data);
  require_intact(sparse != nullptr && sparse->jc != nullptr && sparse->njc == cols + 1);
  const mat_uint32_t count = sparse->jc[cols];
  require_intact(count <= sparse->nir && count <= sparse->ndata);
  const Matrix<S> values = convert_mat_data<S>(variable, sparse->data, count, 1);
  SparseEntries matrix{rows, cols, field_of<S>, {}};
  matrix.entries.reserve(count);
  for (int col = 0; col < cols; ++col) {
    require_intact(sparse->jc[col] <= sparse->jc[col + 1]);
    for (mat_uint32_t k = sparse->jc[col]; k < sparse->jc[col + 1]; ++k) {
      require_intact(k < count && sparse->ir[k] < rows);
      matrix.entries.emplace_back(int(sparse->ir[k]), col, values(k));
    }
  }
  return MatrixData(std::move(matrix));
}

/// Refuses a shape that a file of this size cannot hold.
std::vector<Index> plausible_shape(const matvar_t& variable, bool compressed,
                                   std::size_t file_size) {
  require_intact(variable.rank >= 2 && variable.dims != nullptr);
  std::vector<Index> shape;
  double stored = 1;
  for (const std::size_t length : std::span(variable.dims, std::size_t(variable.rank))) {
    require_intact(length <= std::size_t(std::numeric_limits<int>::max()));
    if (!shape.empty() || variable.class_type != MAT_C_SPARSE) stored *= double(length);
    shape.push_back(Index(length));
  }
  if (std::count(shape.begin(), shape.end(), 0) > 0) {
    detail::reject("the matrix is empty: ", shape_text(shape));
  }
  constexpr double best_deflate_ratio = 1032;
  if (stored > double(file_size) * (compressed ? best_deflate_ratio : 1)) {
    detail::reject("the file is truncated: ", shape_text(shape), " numbers cannot fit in ",
                   file_size, " bytes");
  }
  return shape;
}

}  // namespace

StoredArray read_mat(const std::filesystem::path& path, const std::string& name) {
  const MappedFile mapped(path);
  capture_matio_faults();
  const MatFile file(Mat_Open(path.c_str(), MAT_ACC_RDONLY), Mat_Close);
  if (!file) {
    require_intact(!mapped.bytes().starts_with("MATLAB"));
    detail::reject(
        "not a binary MATLAB file: save it with -v7, or rename it to .txt if it is text");
  }
  const mat_ft version = Mat_GetVersion(file.get());
  if (version == MAT_FT_MAT5) require_intact(mat5_is_complete(mapped.bytes()));

  const MatVariable variable = choose_variable(file.get(), name);
  const bool compressed = version == MAT_FT_MAT73 || variable->compression != MAT_COMPRESSION_NONE;
  const std::vector<Index> shape = plausible_shape(*variable, compressed, mapped.bytes().size());
  require_intact(Mat_VarReadDataAll(file.get(), variable.get()) == 0);
  const Index cols = std::accumulate(shape.begin() + 1, shape.end(), Index{1}, std::multiplies());
  return {shape, true,
          variable->isComplex != 0 ? convert_mat_variable<Complex>(*variable, shape[0], cols)
                                   : convert_mat_variable<double>(*variable, shape[0], cols)};
}

}  // namespace oamp::tools
