#pragma once

/// The library's version, as macros so that `#if` can test it. CMake reads these three lines.
#define OAMP_VERSION_MAJOR 0
#define OAMP_VERSION_MINOR 1
#define OAMP_VERSION_PATCH 0

#define OAMP_DETAIL_QUOTE(major, minor, patch) #major "." #minor "." #patch
#define OAMP_DETAIL_JOIN(major, minor, patch) OAMP_DETAIL_QUOTE(major, minor, patch)

namespace oamp {

/// The version as text, "major.minor.patch".
inline constexpr const char* version =
    OAMP_DETAIL_JOIN(OAMP_VERSION_MAJOR, OAMP_VERSION_MINOR, OAMP_VERSION_PATCH);

}  // namespace oamp

#undef OAMP_DETAIL_JOIN
#undef OAMP_DETAIL_QUOTE
