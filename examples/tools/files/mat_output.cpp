// MATLAB's version 5 format is written here and not by matio, which hides a failed write.
#include <matio.h>

#include <cstdint>
#include <limits>
#include <oamp/core/errors.hpp>

#include "files/formats.hpp"

namespace oamp::tools {
namespace {

/// In this machine's byte order, which the header declares.
template <class Stored, class... Values>
void append_binary(std::string& bytes, Values... values) {
  for (const Stored value : {Stored(values)...}) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

void append_element(std::string& bytes, matio_types type, std::string_view data) {
  append_binary<std::uint32_t>(bytes, type, data.size());
  bytes.append(data).append((8 - data.size() % 8) % 8, '\0');
}

}  // namespace

template <ToolNumber S>
void write_mat(std::ostream& stream, std::vector<Index> shape, std::span<const S> values,
               const std::string& name) {
  if (shape.size() < 2) shape.resize(2, 1);
  std::string flags;
  append_binary<std::uint32_t>(flags, int(MAT_C_DOUBLE) | (is_complex<S> ? MAT_F_COMPLEX : 0), 0);
  std::string lengths;
  for (const Index length : shape) append_binary<std::int32_t>(lengths, length);
  std::string description;
  append_element(description, MAT_T_UINT32, flags);
  append_element(description, MAT_T_INT32, lengths);
  append_element(description, MAT_T_INT8, name);

  constexpr std::size_t tag_size = 8;
  const std::size_t size = description.size() + detail::axes<S> * tag_size + values.size_bytes();
  if (size > std::size_t(std::numeric_limits<std::int32_t>::max())) {
    detail::reject("a .mat variable holds at most 2 GB: write .npy");
  }
  std::string bytes = "MATLAB 5.0 MAT-file, written by oamp";
  bytes.resize(116, ' ');
  append_binary<std::uint64_t>(bytes, 0);                        // No objects.
  append_binary<std::uint16_t>(bytes, 0x0100, 'M' * 256 + 'I');  // Version and byte order.
  append_binary<std::uint32_t>(bytes, MAT_T_MATRIX, size);
  stream << bytes << description;
  for (int axis = 0; axis < detail::axes<S>; ++axis) {
    bytes.clear();
    append_binary<std::uint32_t>(bytes, MAT_T_DOUBLE, values.size() * sizeof(double));
    for (const S value : values) {
      append_binary<double>(bytes, axis == 0 ? std::real(value) : std::imag(value));
    }
    stream << bytes;
  }
}

template void write_mat(std::ostream&, std::vector<Index>, std::span<const double>,
                        const std::string&);
template void write_mat(std::ostream&, std::vector<Index>, std::span<const Complex>,
                        const std::string&);

}  // namespace oamp::tools
