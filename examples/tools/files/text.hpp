// Lines, words and numbers, for the readers of text formats.
#pragma once

#include <complex>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace oamp::tools {

/// A line without its ending. `number` counts from 1.
struct Line {
  std::string_view text;
  std::size_t number = 0;
};

/// Walks through UTF-8 text whose lines end in LF, CRLF or CR.
class LineReader {
 public:
  /// Skips a byte-order mark; throws if the bytes are not text.
  explicit LineReader(std::string_view bytes);

  /// The next line that is not blank.
  std::optional<Line> next();

 private:
  std::string_view rest_;
  char ending_;
  std::size_t number_ = 0;
};

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

/// Without blanks and no-break spaces at either end.
std::string_view trim(std::string_view text);

/// ASCII letters in lower case.
std::string lower_case(std::string text);

/// A piece of a file as a message can show it: in quotes, short, and in printable ASCII.
std::string quote(std::string_view text);

/// The whole text as a count, if it is one.
std::optional<std::ptrdiff_t> parse_count(std::string_view text);

/// The whole text as a real number, NaN and infinity included. It may have a plus sign, a
/// typographic minus, a decimal comma or Fortran's D exponent.
std::optional<double> parse_real(std::string_view text);

/// The whole text as `1+2i`, `1 - 2j`, `(1+2j)`, `2i`, `1+2im` or `(1,2)`.
std::optional<std::complex<double>> parse_complex(std::string_view text);

}  // namespace oamp::tools
