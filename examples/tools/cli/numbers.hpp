// Numbers on the command line, which are decimal in every tool.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace oamp::tools {

/// The whole text as a number, `inf` included. A comma is refused: '1,000' can be read in two ways.
std::optional<double> parse_flag_real(std::string_view text);

/// The whole text as a whole number, such as '0500' or '5e2', in plain digits. A 64-bit seed keeps
/// every bit.
std::optional<std::string> parse_flag_integer(std::string_view text);

}  // namespace oamp::tools
