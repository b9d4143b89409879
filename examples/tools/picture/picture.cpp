#include "picture/picture.hpp"

#include <stb_image.h>
#include <stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <oamp/core/errors.hpp>
#include <ostream>

#include "files/disk.hpp"

namespace oamp::tools {
namespace {

template <class Level>
using Pixels = Eigen::Matrix<Level, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Matrix<double> decode_picture(std::string_view bytes) {
  // Recovery takes about 200 bytes for each pixel.
  constexpr Index most_pixels = Index{1} << 25U;
  if (!bytes.starts_with("\x89PNG") && !bytes.starts_with("\xff\xd8")) {
    detail::reject("it is not a PNG or JPEG picture");
  }
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const auto size = int(std::min<std::size_t>(bytes.size(), std::numeric_limits<int>::max()));
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(data, size, &width, &height, nullptr) != 0 &&
      Index{width} * height > most_pixels) {
    detail::reject("a picture may have ", most_pixels, " pixels, but it is ", width, " x ", height);
  }
  int channels = 0;
  const std::unique_ptr<stbi_us, void (*)(void*)> levels(
      stbi_load_16_from_memory(data, size, &width, &height, &channels, 2), stbi_image_free);
  if (!levels) detail::reject("the picture is damaged or too large");
  // Grey and opacity alternate. What is transparent shows a white page.
  return Matrix<double>::NullaryExpr(height, width, [&](Index row, Index column) {
    const stbi_us* pixel = levels.get() + 2 * (row * width + column);
    return 1 - (1 - pixel[0] / 65535.0) * (pixel[1] / 65535.0);
  });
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

Matrix<double> read_picture(const std::filesystem::path& path) {
  try {
    return decode_picture(MappedFile(path).bytes());
  } catch (const std::invalid_argument& error) {
    detail::reject(path.string(), ": ", error.what());
  }
}

void write_picture(const std::filesystem::path& path, const Matrix<double>& picture) {
  const Pixels<stbi_uc> levels = (255 * picture.array().max(0).min(1)).round().cast<stbi_uc>();
  replace_contents(path, [&](std::ostream& stream) {
    const auto append = [](void* target, void* data, int size) {
      static_cast<std::ostream*>(target)->write(static_cast<const char*>(data), size);
    };
    const auto width = static_cast<int>(levels.cols());
    if (stbi_write_png_to_func(append, &stream, width, static_cast<int>(levels.rows()), 1,
                               levels.data(), width) == 0) {
      throw std::bad_alloc();
    }
  });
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
