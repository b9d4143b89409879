#include "picture/orientation.hpp"

#include <algorithm>
#include <cstddef>

namespace oamp::tools {
namespace {

/// As much of these bytes as there is.
std::string_view slice(std::string_view bytes, std::size_t at, std::size_t count) {
  return bytes.substr(std::min(at, bytes.size()), count);
}

std::size_t unsigned_of(std::string_view bytes, bool big_endian = true) {
  std::size_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value = 256 * value + static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

/// The TIFF structure in a PNG's eXIf chunk or in a JPEG's APP1 segment, or nothing.
std::string_view exif_of(std::string_view file) {
  using namespace std::string_view_literals;
  if (file.starts_with("\x89PNG")) {
    for (std::size_t at = 8; at < file.size();) {
      const std::size_t length = unsigned_of(slice(file, at, 4));
      if (slice(file, at + 4, 4) == "eXIf") return slice(file, at + 8, length);
      at += length + 12;
    }
    return {};
  }
  for (std::size_t at = 2; slice(file, at, 1) == "\xff" && slice(file, at + 1, 1) != "\xda";) {
    const std::string_view segment = slice(file, at + 2, unsigned_of(slice(file, at + 2, 2)));
    if (slice(file, at + 1, 1) == "\xe1" && slice(segment, 2, 6) == "Exif\0\0"sv)
      return segment.substr(8);
    at += 2 + segment.size();
  }
  return {};
}

}  // namespace

int orientation_of(std::string_view file) {
  constexpr std::size_t orientation_tag = 0x0112;
  constexpr std::size_t entry_size = 12;
  const std::string_view exif = exif_of(file);
  const auto field = [&](std::size_t at, std::size_t count) {
    return unsigned_of(slice(exif, at, count), exif.starts_with("MM"));
  };
  const std::size_t directory = field(4, 4);
  for (std::size_t i = 0; i < field(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * entry_size;
    const std::size_t value = field(entry + 8, 2);
    if (field(entry, 2) == orientation_tag && value >= 1 && value <= 8)
      return static_cast<int>(value);
  }
  return 1;
}

Matrix<double> upright(Matrix<double> stored, int orientation) {
  // 2 is mirrored left to right, 4 top to bottom, and 3 both. 5 to 8 are the same after a
  // transpose.
  if (orientation > 4) stored.transposeInPlace();
  const int mirrors = (orientation - 1) % 4 + 1;
  if (mirrors == 2 || mirrors == 3) stored.rowwise().reverseInPlace();
  if (mirrors == 3 || mirrors == 4) stored.colwise().reverseInPlace();
  return stored;
}

}  // namespace oamp::tools
