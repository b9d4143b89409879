#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <oamp/core/errors.hpp>
#include <oamp/core/parallel.hpp>

#include "files/formats.hpp"
#include "files/text.hpp"

namespace oamp::tools {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

struct NpyArray {
  std::string_view dtype;  // As '<f8': byte order, kind, bytes.
  bool fortran_order = false;
  std::vector<Index> shape;
  Index rows = 1;  // Of the matrix that the data are decoded into.
  Index cols = 1;
  std::string_view data;
};

/// What follows `'key':` in the header, which is a Python dictionary.
std::string_view npy_field(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) detail::reject("the .npy header has no '", key, "'");
  return trim(header.substr(colon + 1));
}

std::vector<Index> parse_npy_shape(std::string_view field) {
  const std::size_t close = field.find(')');
  if (!field.starts_with('(') || close == std::string_view::npos) {
    detail::reject("the .npy header's shape is damaged: ", quote(field));
  }
  std::vector<Index> lengths;
  for (std::string_view rest = field.substr(1, close - 1); !trim(rest).empty();) {
    const std::string_view item = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(item.size() + 1, rest.size()));
    const auto length = parse_count(trim(item.substr(0, item.find('L'))));  // Python 2 wrote 3L.
    if (!length) detail::reject("the .npy header's shape is damaged: ", quote(field));
    lengths.push_back(*length);
  }
  return lengths;
}

NpyArray parse_npy_header(std::string_view bytes) {
  if (!bytes.starts_with(npy_magic)) detail::reject("not a .npy file: its signature is missing");
  if (bytes.size() < 12) detail::reject("the file is truncated in its header");
  const int version = static_cast<unsigned char>(bytes[6]);
  if (version < 1 || version > 3) detail::reject("unknown .npy version ", version);
  const std::size_t start = version == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t at = start; at-- > 8;) length = length * 256 + std::uint8_t(bytes[at]);
  if (length > bytes.size() - start) detail::reject("the file is truncated in its header");
  const std::string_view header = bytes.substr(start, length);

  NpyArray array;
  array.data = bytes.substr(start + length);
  const std::string_view dtype = npy_field(header, "descr");
  if (!dtype.starts_with('\'') && !dtype.starts_with('"')) {
    detail::reject("the array holds records; save one numeric field");
  }
  array.dtype = dtype.substr(1, dtype.find(dtype.front(), 1) - 1);
  const std::string_view order = npy_field(header, "fortran_order");
  array.fortran_order = order.starts_with("True");
  if (!array.fortran_order && !order.starts_with("False")) {
    detail::reject("the .npy header's fortran_order is damaged: ", quote(order));
  }
  array.shape = parse_npy_shape(npy_field(header, "shape"));
  return array;
}

template <class Stored>
double load_number(const char* bytes, bool swapped) {
  std::array<char, sizeof(Stored)> raw;
  std::memcpy(raw.data(), bytes, raw.size());
  if (swapped) std::reverse(raw.begin(), raw.end());
  Stored value;
  std::memcpy(static_cast<void*>(&value), raw.data(), raw.size());
  return static_cast<double>(value);
}

/// Converts the data, whose numbers (or their two parts) are of type `Stored`.
template <class Stored, ToolNumber S = double>
MatrixData decode_npy(const NpyArray& array) {
  constexpr Index stride = sizeof(Stored) * detail::axes<S>;
  double needed = stride;
  for (const Index length : array.shape) needed *= double(length);
  if (needed != double(array.data.size())) {
    detail::reject(needed > double(array.data.size()) ? "the file is truncated: " : "",
                   "its header describes ", shape_text(array.shape), " numbers of ", stride,
                   " bytes, but ", array.data.size(), " bytes follow");
  }
  Matrix<S> values = allocate_matrix<S>(array.rows, array.cols);
  if (values.size() == 0) return MatrixData(std::move(values));

  const bool swapped = array.dtype.front() == (native_order == '<' ? '>' : '<');
  const Index row_step = stride * (array.fortran_order ? 1 : array.cols);
  const Index col_step = stride * (array.fortran_order ? array.rows : 1);
  // Tiles keep the transposition of a row-major file inside the cache.
  constexpr Index tile = 64;
  const int workers = detail::workers_for(values.size(), Index{1} << 18);
  detail::for_each_block(array.cols, tile, workers, [&](Block columns) {
    const Index height = array.fortran_order ? array.rows : tile;
    for (Index top = 0; top < array.rows; top += height) {
      const Index count = std::min(height, array.rows - top);
      for (Index j = columns.offset; j < columns.offset + columns.size; ++j) {
        const char* in = array.data.data() + top * row_step + j * col_step;
        auto* out = reinterpret_cast<double*>(&values(top, j));
        for (Index i = 0; i < count; ++i, in += row_step) {
          *out++ = load_number<Stored>(in, swapped);
          if constexpr (is_complex<S>) *out++ = load_number<Stored>(in + sizeof(Stored), swapped);
        }
      }
    }
  });
  return MatrixData(std::move(values));
}

MatrixData decode_any_npy(const NpyArray& array) {
  const std::string_view type = array.dtype.substr(array.dtype.find_first_of("<>|=") == 0 ? 1 : 0);
  if (type == "f8") return decode_npy<double>(array);
  if (type == "f4") return decode_npy<float>(array);
  if (type == "f2") return decode_npy<Eigen::half>(array);
  if (type == "c16") return decode_npy<double, Complex>(array);
  if (type == "c8") return decode_npy<float, Complex>(array);
  if (type == "i8") return decode_npy<std::int64_t>(array);
  if (type == "i4") return decode_npy<std::int32_t>(array);
  if (type == "i2") return decode_npy<std::int16_t>(array);
  if (type == "i1") return decode_npy<std::int8_t>(array);
  if (type == "u8") return decode_npy<std::uint64_t>(array);
  if (type == "u4") return decode_npy<std::uint32_t>(array);
  if (type == "u2") return decode_npy<std::uint16_t>(array);
  if (type == "u1" || type == "b1") return decode_npy<std::uint8_t>(array);
  // As in NumPy, these two mean this platform's long double.
  if (type == "f" + std::to_string(sizeof(long double))) return decode_npy<long double>(array);
  if (type == "c" + std::to_string(2 * sizeof(long double))) {
    return decode_npy<long double, Complex>(array);
  }
  detail::reject("the dtype ", quote(array.dtype), " is not numeric");
}

}  // namespace

MatrixData parse_npy(std::string_view bytes) {
  NpyArray array = parse_npy_header(bytes);
  std::vector<Index> sides = array.shape;
  if (sides.size() > 2) std::erase(sides, 1);
  if (sides.size() > 2) {
    detail::reject("the shape ", shape_text(array.shape), " is not that of a matrix");
  }
  sides.resize(2, 1);
  array.rows = sides[0];
  array.cols = sides[1];
  return decode_any_npy(array);
}

StoredArray parse_npy_array(std::string_view bytes) {
  NpyArray array = parse_npy_header(bytes);
  // A product that wraps around is refused by the decoder, before it is used.
  std::size_t count = 1;
  for (const Index length : array.shape) count *= std::size_t(length);
  array.rows = Index(count);
  return {array.shape, array.fortran_order, decode_any_npy(array)};
}

template <ToolNumber S>
void write_npy(std::ostream& stream, const std::vector<Index>& shape, bool fortran_order,
               std::span<const S> values) {
  std::string header = std::string("{'descr': '") + native_order + (is_complex<S> ? "c16" : "f8") +
                       "', 'fortran_order': " + (fortran_order ? "True" : "False") + ", 'shape': (";
  for (const Index length : shape) header += std::to_string(length) + ", ";
  header += "), }";
  // With the 10 bytes before it and its newline, the header ends where the data are aligned.
  constexpr std::size_t alignment = 64;
  header.append(alignment - (header.size() + 11) % alignment, ' ') += '\n';
  stream << npy_magic << '\1' << '\0' << char(header.size() % 256) << char(header.size() / 256)
         << header;
  stream.write(reinterpret_cast<const char*>(values.data()), Index(values.size_bytes()));
}

template void write_npy(std::ostream&, const std::vector<Index>&, bool, std::span<const double>);
template void write_npy(std::ostream&, const std::vector<Index>&, bool, std::span<const Complex>);

}  // namespace oamp::tools
