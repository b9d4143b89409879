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

bool is_numeric(const matvar_t* variable) {
  return variable != nullptr && variable->class_type >= MAT_C_SPARSE &&
         variable->class_type <= MAT_C_UINT64;
}

/// A variable, or a field of one, under the name that picks it.
struct Entry {
  std::string name;
  matvar_t* data = nullptr;  ///< Null if matio cannot read it.
  const matvar_t* variable = nullptr;
};

/// What a file holds.
class Contents {
 public:
  explicit Contents(mat_t* file) {
    while (file != nullptr) {
      matio_fault.clear();  // A variable that matio cannot read is no reason to refuse another.
      MatVariable variable(Mat_VarReadNextInfo(file), Mat_VarFree);
      if (!variable) break;
      damaged_ = damaged_ || (variable->rank == 0 && variable->class_type != MAT_C_OPAQUE);
      const std::string name = variable->name == nullptr ? "" : variable->name;
      add(name, std::move(variable));
    }
    if (file == nullptr || matio_fault.empty() || Mat_GetVersion(file) != MAT_FT_MAT73) return;
    // The walk ends at a function handle or an object. A recent matio finds the rest by name.
    std::size_t count = 0;
    const auto* directory = Mat_GetDir(file, &count);
    complete_ = false;
    for (const char* name : std::span(directory, directory == nullptr ? 0 : count)) {
      const auto is_it = [&](const MatVariable& known) {
        return known && std::string_view(known->name) == name;
      };
      if (name == nullptr || *name == '#' ||
          std::any_of(variables_.begin(), variables_.end(), is_it))
        continue;
      add(name, {Mat_VarReadInfo(file, name), Mat_VarFree});
      complete_ = true;
    }
    matio_fault.clear();
  }

  [[nodiscard]] bool empty() const { return entries_.empty(); }

  /// Without a name: the only numeric variable or, if there is none, the only numeric field.
  [[nodiscard]] const Entry& choose(const std::string& name) const {
    const auto is_plain = [](const Entry& entry) {
      return is_numeric(entry.data) && entry.data == entry.variable;
    };
    const bool fields_count = std::none_of(entries_.begin(), entries_.end(), is_plain);
    std::vector<const Entry*> matches;
    std::string listing;
    bool blocked = !complete_;
    for (const Entry& entry : entries_) {
      listing += (listing.empty() ? "" : ", ") + quote(entry.name);
      if (!is_numeric(entry.data)) listing += " (not numeric)";
      const bool wanted = name.empty() ? fields_count || is_plain(entry) : name == entry.name;
      if (wanted && is_numeric(entry.data)) matches.push_back(&entry);
      blocked = blocked || (entry.data == nullptr && name.starts_with(entry.name + '.'));
    }
    if (matches.size() == 1 && (complete_ || !name.empty())) return *matches.front();
    if (blocked) {
      detail::reject("matio cannot read past a function handle or an object in this version 7.3 ",
                     "file: save it with -v7",
                     listing.empty() ? "" : ", or pick as FILE:NAME one of " + listing);
    }
    if (!matches.empty()) detail::reject("pick a variable as FILE:NAME; the file holds ", listing);
    require_intact(!damaged_);
    detail::reject("there is no numeric variable", name.empty() ? "" : " " + quote(name),
                   "; the file holds ", listing.empty() ? "nothing" : listing);
  }

 private:
  void add(const std::string& name, MatVariable variable) {
    // MATLAB keeps the data of its objects in a variable without a name.
    if (name.empty()) return;
    add_with_fields({name, variable.get(), variable.get()});
    variables_.push_back(std::move(variable));
  }

  void add_with_fields(const Entry& entry) {
    matvar_t* data = entry.data;
    const bool one_struct = data != nullptr && data->class_type == MAT_C_STRUCT &&
                            data->data != nullptr &&
                            std::all_of(data->dims, data->dims + data->rank,
                                        [](std::size_t length) { return length == 1; });
    const unsigned fields = one_struct ? Mat_VarGetNumberOfFields(data) : 0;
    if (fields == 0) entries_.push_back(entry);
    for (unsigned k = 0; k < fields; ++k) {
      matvar_t* field = Mat_VarGetStructFieldByIndex(data, k, 0);
      if (field == nullptr || field->name == nullptr) continue;
      add_with_fields({entry.name + '.' + field->name, field, entry.variable});
    }
  }

  std::vector<MatVariable> variables_;
  std::vector<Entry> entries_;
  bool complete_ = true;  ///< Every variable is listed.
  bool damaged_ = false;  ///< One has no shape.
};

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

std::vector<Index> shape_of(const matvar_t& variable) {
  require_intact(variable.rank >= 2 && variable.dims != nullptr);
  std::vector<Index> shape(variable.dims, variable.dims + variable.rank);
  for (const Index length : shape) {
    require_intact(length >= 0 && length <= std::numeric_limits<int>::max());
    if (length == 0) detail::reject("the matrix is empty: ", shape_text(shape));
  }
  return shape;
}

/// Refuses a shape that a file of this size cannot hold.
void require_plausible_size(const matvar_t& variable, bool compressed, std::size_t file_size) {
  const std::vector<Index> shape = shape_of(variable);
  const double stored =
      std::accumulate(shape.begin() + (variable.class_type == MAT_C_SPARSE ? 1 : 0), shape.end(),
                      1.0, std::multiplies<double>());
  if (stored > double(file_size) * (compressed ? best_deflate_ratio : 1)) {
    detail::reject("the file is truncated: ", shape_text(shape), " numbers cannot fit in ",
                   file_size, " bytes");
  }
}

}  // namespace

StoredArray read_mat(const std::filesystem::path& path, const std::string& name) {
  const MappedFile mapped(path);
  capture_matio_faults();
  const MatFile file(Mat_Open(path.c_str(), MAT_ACC_RDONLY), Mat_Close);
  // Version 4 has no signature, so matio takes anything that it does not know for that.
  const mat_ft version = file ? Mat_GetVersion(file.get()) : MAT_FT_MAT4;
  const bool is_signed = mapped.bytes().starts_with("MATLAB");
  if (is_signed) require_intact(version != MAT_FT_MAT4);
  if (version == MAT_FT_MAT5) require_intact(mat5_is_complete(mapped.bytes()));
  const Contents contents(file.get());
  if (version == MAT_FT_MAT4 && contents.empty()) {
    detail::reject(
        "not a binary MATLAB file, but text or one of Octave's own formats: save it with -v7");
  }

  const Entry& entry = contents.choose(name);
  matio_fault.clear();
  if (version == MAT_FT_MAT5) require_intact(mat5_is_sound(mapped.bytes(), entry.variable->name));
  matvar_t* variable = entry.data;
  const bool compressed =
      version == MAT_FT_MAT73 || entry.variable->compression != MAT_COMPRESSION_NONE;
  require_plausible_size(*variable, compressed, mapped.bytes().size());
  require_intact(Mat_VarReadDataAll(file.get(), variable) == 0);
  // Only now is the shape of a sparse matrix of version 4 known.
  const std::vector<Index> shape = shape_of(*variable);
  const Index cols = std::accumulate(shape.begin() + 1, shape.end(), Index{1}, std::multiplies());
  return {shape, true,
          variable->isComplex != 0 ? convert_mat_variable<Complex>(*variable, shape[0], cols)
                                   : convert_mat_variable<double>(*variable, shape[0], cols)};
}

}  // namespace oamp::tools
