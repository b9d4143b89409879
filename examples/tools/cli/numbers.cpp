#include "cli/numbers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>

#include "files/text.hpp"

namespace oamp::tools {

std::optional<double> parse_flag_real(std::string_view text) {
  if (text.find(',') != std::string_view::npos) return std::nullopt;
  return parse_real(trim(text));
}

std::optional<std::string> parse_flag_integer(std::string_view text) {
  if (!text.empty() && std::all_of(text.begin(), text.end(), is_digit)) {
    std::uint64_t value = 0;
    const auto error = std::from_chars(text.data(), text.data() + text.size(), value).ec;
    return error == std::errc() ? std::optional(std::to_string(value)) : std::nullopt;
  }
  constexpr double exact_below = std::int64_t{1} << std::numeric_limits<double>::digits;
  const std::optional<double> value = parse_flag_real(text);
  if (!value || *value != std::round(*value) || std::abs(*value) >= exact_below)
    return std::nullopt;
  return std::to_string(std::int64_t(*value));
}

}  // namespace oamp::tools
