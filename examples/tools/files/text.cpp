#include "files/text.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <oamp/core/errors.hpp>

namespace oamp::tools {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::string_view no_break_space = "\xC2\xA0";
constexpr std::string_view typographic_minus = "\xE2\x88\x92";

/// Past the range of double, the value is zero or infinite.
std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string with_plain_minus(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const bool minus = text.starts_with(typographic_minus);
    plain += minus ? '-' : text.front();
    text.remove_prefix(minus ? typographic_minus.size() : 1);
  }
  return plain;
}

std::optional<std::complex<double>> join(std::optional<double> real, std::optional<double> imag) {
  if (!real || !imag) return std::nullopt;
  return std::complex<double>(*real, *imag);
}

}  // namespace

LineReader::LineReader(std::string_view bytes)
    : rest_(bytes), ending_(bytes.find('\n') == std::string_view::npos ? '\r' : '\n') {
  if (bytes.substr(0, 4096).find('\0') != std::string_view::npos) {
    detail::reject("not UTF-8 text: save it as UTF-8 CSV, .npy, .mat or .mtx");
  }
  if (rest_.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
}

std::optional<Line> LineReader::next() {
  while (!rest_.empty()) {
    const std::string_view text = rest_.substr(0, rest_.find(ending_));
    rest_.remove_prefix(std::min(text.size() + 1, rest_.size()));
    ++number_;
    if (!trim(text).empty()) return Line{text, number_};
  }
  return std::nullopt;
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && (is_blank(text.front()) || text.starts_with(no_break_space))) {
    text.remove_prefix(is_blank(text.front()) ? 1 : no_break_space.size());
  }
  while (!text.empty() && (is_blank(text.back()) || text.ends_with(no_break_space))) {
    text.remove_suffix(is_blank(text.back()) ? 1 : no_break_space.size());
  }
  return text;
}

std::string lower_case(std::string text) {
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return text;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 64;
  std::string shown(text.substr(0, longest));
  for (char& c : shown) {
    if (c < ' ' || c > '~') c = '?';
  }
  return "'" + shown + (text.size() > longest ? "...'" : "'");
}

std::optional<std::ptrdiff_t> parse_count(std::string_view text) {
  std::ptrdiff_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 0) return std::nullopt;
  return count;
}

std::optional<double> parse_real(std::string_view text) {
  if (const auto value = parse_plain(text)) return value;
  std::string plain = with_plain_minus(text.substr(text.starts_with('+') ? 1 : 0));
  for (char& c : plain) {
    if (c == ',') c = '.';
    if (c == 'D' || c == 'd') c = 'e';
  }
  return parse_plain(plain);
}

std::optional<std::complex<double>> parse_complex(std::string_view text) {
  const bool bracketed = text.starts_with('(') && text.ends_with(')');
  const std::string plain = with_plain_minus(bracketed ? text.substr(1, text.size() - 2) : text);
  text = trim(plain);
  if (text.ends_with("im")) text.remove_suffix(1);
  if (text.empty() || std::string_view("ijIJ").find(text.back()) == std::string_view::npos) {
    const std::size_t comma = text.find(',');
    if (!bracketed || comma == std::string_view::npos) return std::nullopt;
    return join(parse_real(trim(text.substr(0, comma))), parse_real(trim(text.substr(comma + 1))));
  }
  text.remove_suffix(1);

  // The parts meet at the first sign that neither leads the text nor belongs to an exponent.
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] != '+' && text[at] != '-') continue;
    if (std::string_view("eEdD").find(text[at - 1]) != std::string_view::npos) continue;
    auto imag = parse_real(trim(text.substr(at + 1)));
    if (imag && text[at] == '-') imag = -*imag;
    return join(parse_real(trim(text.substr(0, at))), imag);
  }
  return join(0.0, parse_real(text));
}

}  // namespace oamp::tools
