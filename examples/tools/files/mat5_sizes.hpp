#pragma once

#include <string_view>

namespace oamp::tools {

/// Whether every variable of a version 5 MATLAB file is all there, and every dense one holds as
/// many numbers as its shape says. matio trusts both, and pads with zeros or with what follows.
bool mat5_is_complete(std::string_view bytes);

}  // namespace oamp::tools
