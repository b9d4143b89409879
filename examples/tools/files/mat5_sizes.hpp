// What matio takes on trust in a version 5 MATLAB file: it pads short data with zeros or with what
// follows, and never reaches the checksum of compressed data.
#pragma once

#include <string_view>

namespace oamp::tools {

/// No stream of zlib's inflates to more than this many times its size.
inline constexpr double best_deflate_ratio = 1032;

/// Whether every variable is as long as its tag says.
bool mat5_is_complete(std::string_view bytes);

/// Whether the variable `name` matches its checksum, and it and its fields hold as many numbers as
/// their shapes say.
bool mat5_is_sound(std::string_view bytes, std::string_view name);

}  // namespace oamp::tools
