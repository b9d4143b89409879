#pragma once

#include <string>
#include <string_view>

namespace oamp::tools {

/// A piece of a file as a message can show it: in quotes, short, and without control characters.
std::string quote(std::string_view text);

}  // namespace oamp::tools
