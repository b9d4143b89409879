#include "files/mat5_sizes.hpp"

#include <matio.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdint>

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

/// A variable starts with its flags, shape, name and real part.
bool shape_matches_data(ElementReader variable) {
  const Element flags = variable.next();
  if (flags.data.size() < 4) return true;
  const std::size_t kind = variable.word(flags.data, 0) & 0xFFU;
  if (kind < MAT_C_DOUBLE || kind > MAT_C_UINT64) return true;
  const Element shape = variable.next();
  double count = 1;
  for (std::size_t axis = 0; axis < shape.data.size() / 4; ++axis) {
    count *= double(variable.word(shape.data, axis));
  }
  variable.next();
  const Element real = variable.next();
  if (real.type > MAT_T_UINT64) return false;
  return count * double(Mat_SizeOf(matio_types(real.type))) == double(real.length);
}

}  // namespace

bool mat5_is_complete(std::string_view bytes) {
  constexpr std::size_t header_size = 128;
  if (bytes.size() < header_size) return false;
  const bool big_endian = bytes[header_size - 2] == 'M';
  std::array<char, 4096> start{};
  for (ElementReader file(bytes.substr(header_size), big_endian); file.has_next();) {
    Element variable = file.next();
    if (variable.data.size() < variable.length) return false;
    if (variable.type == MAT_T_COMPRESSED) {
      uLongf size = start.size();  // Inflating stops once `start` is full.
      uncompress(reinterpret_cast<Bytef*>(start.data()), &size,
                 reinterpret_cast<const Bytef*>(variable.data.data()), variable.length);
      variable = ElementReader({start.data(), size}, big_endian).next();
    }
    if (!shape_matches_data({variable.data, big_endian})) return false;
  }
  return true;
}

}  // namespace oamp::tools
