#include "files/csv_output.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace oamp::tools {

std::string csv_text(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  const bool formula = start != std::string_view::npos && start == text.find_first_of("=+-@");
  std::string cell = formula ? "'" : "";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return text.find_first_of(",;\"# \t\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

std::string csv_number(double value) {
  std::array<char, 32> digits{};
  std::string text(digits.data(),
                   std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  // With a point in every number, '1,5' is no decimal comma and '1' is no row number.
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

std::string csv_number(Complex value) {
  return csv_number(value.real()) + (std::signbit(value.imag()) ? "" : "+") +
         csv_number(value.imag()) + 'j';
}

}  // namespace oamp::tools
