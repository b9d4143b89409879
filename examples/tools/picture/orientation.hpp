#pragma once

#include <oamp/core/types.hpp>
#include <string_view>

// A camera stores its sensor's rows, and notes in Exif data which way it was held.
namespace oamp::tools {

/// The Exif orientation of a JPEG or PNG file, from 1 to 8. It is 1 if none can be read.
int orientation_of(std::string_view file);

/// The stored picture as a viewer shows it.
Matrix<double> upright(Matrix<double> stored, int orientation);

}  // namespace oamp::tools
