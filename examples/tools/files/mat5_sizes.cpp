#include "files/mat5_sizes.hpp"

#include <matio.h>
#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <string>

namespace oamp::tools {
namespace {

/// A tagged piece of the file. `data` is shorter than `length` if the bytes ran out.
struct Element {
  std::size_t type = 0;
  std::size_t length = 0;
  std::string_view data;
};

class ElementReader {
 public:
  ElementReader(std::string_view bytes, bool big_endian) : rest_(bytes), big_endian_(big_endian) {}

  [[nodiscard]] bool has_next() const { return rest_.size() >= 8; }

  Element next() {
    if (!has_next()) return {};
    const std::size_t tag = word(rest_, 0);
    // Up to four bytes of data share their tag's eight.
    const bool small = tag > 0xFFFF;
    const std::size_t length = small ? tag >> 16U : word(rest_, 1);
    const Element element{tag & 0xFFFFU, length, rest_.substr(small ? 4 : 8, length)};
    const std::size_t padded = tag == MAT_T_COMPRESSED ? length : (length + 7) / 8 * 8;
    rest_.remove_prefix(std::min(small ? 8 : 8 + padded, rest_.size()));
    return element;
  }

  [[nodiscard]] ElementReader inside(const Element& element) const {
    return {element.data, big_endian_};
  }

  /// The 32-bit word number `index` of `bytes`.
  [[nodiscard]] std::size_t word(std::string_view bytes, std::size_t index) const {
    std::size_t value = 0;
    for (std::size_t k = 0; k < 4; ++k) {
      value = value * 256 + std::uint8_t(bytes[4 * index + (big_endian_ ? k : 3 - k)]);
    }
    return value;
  }

 private:
  std::string_view rest_;
  bool big_endian_;
};

/// An array is its flags, shape and name, then its parts or its fields.
bool shape_matches_data(ElementReader array, int depth = 0) {
  constexpr int deepest_struct = 64;
  const Element flags = array.next();
  if (flags.data.size() < 4) return flags.length == 0;
  const std::size_t kind = array.word(flags.data, 0) & 0xFFU;
  const bool dense = kind >= MAT_C_DOUBLE && kind <= MAT_C_UINT64;
  if (!dense && kind != MAT_C_SPARSE && kind != MAT_C_STRUCT) return true;
  const Element shape = array.next();
  double count = 1;
  for (std::size_t axis = 0; axis < shape.data.size() / 4; ++axis) {
    count *= double(array.word(shape.data, axis));
  }
  array.next();
  int parts = 0;
  for (; array.has_next(); ++parts) {
    const Element part = array.next();
    if (part.data.size() < part.length) return false;
    if (dense) {
      if (part.type > MAT_T_UINT64) return false;
      if (count * double(Mat_SizeOf(matio_types(part.type))) != double(part.length)) return false;
    } else if (part.type == MAT_T_MATRIX && depth < deepest_struct) {
      if (!shape_matches_data(array.inside(part), depth + 1)) return false;
    }
  }
  const int axes = (array.word(flags.data, 0) & unsigned{MAT_F_COMPLEX}) != 0 ? 2 : 1;
  // A sparse matrix has its rows and its columns' starts before its values.
  return kind == MAT_C_STRUCT || count == 0 || parts >= (dense ? axes : axes + 2);
}

std::string_view name_of(ElementReader array) {
  array.next();
  array.next();
  return array.next().data;
}

/// Fills `bytes` from a compressed element. Returns whether that was all of it, and intact.
bool inflate_into(std::string& bytes, const Element& element) {
  uLongf size = bytes.size();
  const int status =
      uncompress(reinterpret_cast<Bytef*>(bytes.data()), &size,
                 reinterpret_cast<const Bytef*>(element.data.data()), element.data.size());
  bytes.resize(size);
  return status == Z_OK;
}

constexpr std::size_t mat5_header_size = 128;

ElementReader variables_of(std::string_view file) {
  return {file.substr(mat5_header_size), file[mat5_header_size - 2] == 'M'};
}

}  // namespace

bool mat5_is_complete(std::string_view bytes) {
  if (bytes.size() < mat5_header_size) return false;
  for (ElementReader file = variables_of(bytes); file.has_next();) {
    const Element variable = file.next();
    if (variable.data.size() < variable.length) return false;
  }
  return true;
}

bool mat5_is_sound(std::string_view bytes, std::string_view name) {
  constexpr std::size_t enough_for_a_name = 4096;
  for (ElementReader file = variables_of(bytes); file.has_next();) {
    const Element stored = file.next();
    const bool compressed = stored.type == MAT_T_COMPRESSED;
    std::string inflated(enough_for_a_name, '\0');
    if (compressed) inflate_into(inflated, stored);
    const auto variable = [&] {
      return compressed ? file.inside({.data = inflated}).next() : stored;
    };
    if (name_of(file.inside(variable())) != name) continue;
    if (compressed) {
      // Some writers pad the stream a little past the length in its tag.
      const std::size_t size = variable().length + enough_for_a_name;
      if (double(variable().length) > best_deflate_ratio * double(stored.length)) return false;
      inflated.resize(size);
      if (!inflate_into(inflated, stored)) return false;
    }
    if (!shape_matches_data(file.inside(variable()))) return false;
  }
  return true;
}

}  // namespace oamp::tools
