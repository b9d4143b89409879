#pragma once

#include <filesystem>
#include <oamp/core/run.hpp>
#include <oamp/operators/sampling.hpp>

// Grey pictures, as matrices of values from 0 for black to 1 for white.
namespace oamp::tools {

/// The bits of a pixel in a file.
enum class Depth { eight_bits = 8, sixteen_bits = 16 };

struct GreyPicture {
  Matrix<double> values;
  Depth depth = Depth::eight_bits;
};

/// Throws if a picture is larger than the tools take.
void require_picture_size(Shape shape);

/// Reads a PNG or JPEG file, turned as a viewer shows it; colours become their brightness. Throws
/// std::invalid_argument with the file's name and the cause.
GreyPicture read_picture(const std::filesystem::path& path);

/// Writes a PNG, clipping values. An old file is replaced only once the new one is complete.
void write_picture(const std::filesystem::path& path, const Matrix<double>& picture,
                   Depth depth = Depth::eight_bits);

/// The picture as `write_picture` stores it.
Matrix<double> rounded(const Matrix<double>& picture, Depth depth);

/// Values in any units as a picture. The largest is white, and zero, or the least below it, is
/// black.
Matrix<double> stretched(const Matrix<double>& values);

/// About how much of the recovery of a `Picture` is done, from 0 to 1.
double picture_progress(const Progress& progress);

/// A 512 x 512 scene with smooth shading, sharp edges and some fine texture.
Matrix<double> test_picture();

}  // namespace oamp::tools
