#include "picture/picture.hpp"

#include <stb_image.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <oamp/core/errors.hpp>
#include <string>

#include "files/disk.hpp"
#include "picture/orientation.hpp"

namespace oamp::tools {
namespace {

double white(Depth depth) { return (1 << static_cast<int>(depth)) - 1; }

std::string big_endian(std::size_t value) {
  return {char(value >> 24U), char(value >> 16U), char(value >> 8U), char(value)};
}

/// `named` is the chunk's four letters and its data. stb cannot write 16 bits.
std::string png_chunk(const std::string& named) {
  const uLong check = crc32_z(0, reinterpret_cast<const Bytef*>(named.data()), named.size());
  return big_endian(named.size() - 4) + named + big_endian(check);
}

GreyPicture decode_picture(std::string_view bytes) {
  if (!bytes.starts_with("\x89PNG") && !bytes.starts_with("\xff\xd8")) {
    detail::reject("it is not a PNG or JPEG picture");
  }
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const auto size = int(std::min<std::size_t>(bytes.size(), std::numeric_limits<int>::max()));
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(data, size, &width, &height, nullptr) != 0) {
    require_picture_size({height, width});
  }
  int channels = 0;
  const std::unique_ptr<stbi_us, void (*)(void*)> levels(
      stbi_load_16_from_memory(data, size, &width, &height, &channels, 2), stbi_image_free);
  if (!levels) detail::reject("the picture is damaged or too large");
  // Grey and opacity alternate. What is transparent shows a white page.
  const auto grey = Matrix<double>::NullaryExpr(height, width, [&](Index row, Index column) {
    const stbi_us* pixel = levels.get() + 2 * (row * width + column);
    return 1 - (1 - pixel[0] / 65535.0) * (pixel[1] / 65535.0);
  });
  return {upright(grey, orientation_of(bytes)),
          stbi_is_16_bit_from_memory(data, size) != 0 ? Depth::sixteen_bits : Depth::eight_bits};
}

/// The test scene at (u, v), which run from 0 to 1 rightwards and downwards.
double scene_at(double u, double v) {
  const double shore = 0.68;
  if (v > shore) {  // A lake mirrors the land, in ripples.
    const double depth = v - shore;
    return 0.7 *
           scene_at(u + 0.06 * depth * std::sin(50 * std::sqrt(30 * depth)), shore - 1.7 * depth);
  }
  const double half_width = 0.025 + 0.06 * (v - 0.26);
  if (const double across = (u - 0.24) / half_width; v > 0.26 && std::abs(across) < 1) {
    const bool light = int(v * 14) % 2 == 0;  // A striped tower, lit from the right.
    return (light ? 0.8 : 0.25) * (1 + 0.2 * across);
  }
  if (v > 0.19 && v <= 0.26 && std::abs(u - 0.24) < 0.6 * (v - 0.19)) return 0.1;
  if (v > 0.57 + 0.04 * std::sin(9 * u) + 0.01 * std::sin(37 * u)) {
    return 0.22 + 0.05 * std::sin(160 * u + 40 * v) * std::sin(190 * v);
  }
  const double ridge = 0.3 + 0.45 * std::abs(u - 0.55) + 0.02 * std::abs(std::sin(23 * u));
  if (v > ridge) return v < 0.38 + 0.015 * std::sin(70 * u) ? 0.92 : 0.4 + 0.5 * (u - 0.55) * v;
  const double from_sun = std::hypot(u - 0.8, v - 0.17);
  return from_sun < 0.07 ? 1 : 0.5 + 0.4 * v + 0.3 * std::exp(-9 * from_sun);
}

}  // namespace

void require_picture_size(Shape shape) {
  constexpr Index most_pixels = Index{1} << 25U;
  if (shape.size() > most_pixels) {
    detail::reject("a picture may have ", most_pixels, " pixels, but it is ", shape.width,
                   " wide and ", shape.height, " high");
  }
}

GreyPicture read_picture(const std::filesystem::path& path) {
  try {
    return decode_picture(MappedFile(path).bytes());
  } catch (const std::invalid_argument& error) {
    detail::reject(path.string(), ": ", error.what());
  }
}

void write_picture(const std::filesystem::path& path, const Matrix<double>& picture, Depth depth) {
  const int bits = static_cast<int>(depth);
  const int bytes = bits / 8;
  const auto levels = (rounded(picture, depth) * white(depth)).array().round().eval();
  std::string lines;
  for (Index row = 0; row < picture.rows(); ++row) {
    lines += '\2';  // The filter that stores each byte less the one above it.
    for (Index column = 0; column < picture.cols(); ++column) {
      const auto level = std::uint32_t(levels(row, column));
      const auto above = std::uint32_t(row > 0 ? levels(row - 1, column) : 0);
      for (int byte = bytes - 1; byte >= 0; --byte)
        lines += char((level >> 8 * byte) - (above >> 8 * byte));
    }
  }
  uLongf size = compressBound(lines.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size,
               reinterpret_cast<const Bytef*>(lines.data()), lines.size()) != Z_OK) {
    throw std::bad_alloc();
  }
  packed.resize(size);
  // After the depth come four zeros: grey, deflated, filtered by lines, and not interlaced.
  const std::string header = big_endian(std::size_t(picture.cols())) +
                             big_endian(std::size_t(picture.rows())) + char(bits) +
                             std::string(4, '\0');
  write_text(path, "\x89PNG\r\n\x1a\n" + png_chunk("IHDR" + header) + png_chunk("IDAT" + packed) +
                       png_chunk("IEND"));
}

Matrix<double> rounded(const Matrix<double>& picture, Depth depth) {
  return (white(depth) * picture.array().max(0).min(1)).round() / white(depth);
}

Matrix<double> stretched(const Matrix<double>& values) {
  const double black = std::min(values.minCoeff(), 0.0);
  const double range = values.maxCoeff() - black;
  return (values.array() - black) / (range > 0 ? range : 1);
}

double picture_progress(const Progress& progress) {
  // Tuning takes about a hundred steps. Then the relative movement falls by about three decades.
  const double tuning = 0.7 * std::min(progress.iteration / 100.0, 1.0);
  if (!(progress.change < 1)) return tuning;
  return 0.7 + 0.3 * std::min(-std::log10(progress.change) / 3, 1.0);
}

Matrix<double> test_picture() {
  constexpr Index side = 512;
  return Matrix<double>::NullaryExpr(side, side, [](Index row, Index column) {
    double sum = 0;  // Four samples soften the edges, as a lens would.
    for (const double down : {0.25, 0.75}) {
      for (const double right : {0.25, 0.75}) {
        sum += scene_at((double(column) + right) / side, (double(row) + down) / side);
      }
    }
    return sum / 4;
  });
}

}  // namespace oamp::tools
