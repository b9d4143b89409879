#pragma once

#include <filesystem>
#include <oamp/core/types.hpp>

// Grey pictures, as matrices of values from 0 for black to 1 for white.
namespace oamp::tools {

/// Reads a PNG or JPEG file; colours become their brightness. Throws std::invalid_argument with
/// the file's name and the cause.
Matrix<double> read_picture(const std::filesystem::path& path);

/// Writes an 8-bit PNG, clipping values. An old file is replaced only once the new one is complete.
void write_picture(const std::filesystem::path& path, const Matrix<double>& picture);

/// A 512 x 512 scene with smooth shading, sharp edges and some fine texture.
Matrix<double> test_picture();

}  // namespace oamp::tools
