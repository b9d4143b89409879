#include "files/table_layout.hpp"

#include <algorithm>
#include <array>
#include <oamp/core/errors.hpp>

namespace oamp::tools {
namespace {

using Cells = std::vector<std::string_view>;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool has_only(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

/// `#N/A` and its kin are a spreadsheet's failed cells, and no comments.
bool starts_with_error_value(std::string_view text) {
  constexpr std::array errors{"#N/A", "#DIV/0", "#VALUE", "#REF!", "#NUM!", "#NAME?", "#NULL!"};
  return std::any_of(errors.begin(), errors.end(), [&](auto e) { return text.starts_with(e); });
}

std::string_view without_comment(std::string_view line) {
  if (trim(line).starts_with('%') || trim(line).starts_with("//")) return {};
  for (auto at = line.find('#'); at != std::string_view::npos; at = line.find('#', at + 1)) {
    if ((at == 0 || is_blank(line[at - 1])) && !starts_with_error_value(line.substr(at))) {
      return line.substr(0, at);
    }
  }
  return line;
}

/// How pandas writes NaN in a table of one column.
bool is_lone_empty_cell(std::string_view line) { return trim(line) == R"("")"; }

/// True also for a mistyped number, so that a faulty first row is never taken for a header.
bool starts_like_number(std::string_view text) {
  const std::size_t at = text.find_first_not_of("+-.( \t\"\xE2\x88\x92");
  if (at == std::string_view::npos) return false;
  const std::string_view first = text.substr(at, 3);
  return is_digit(first[0]) || (first >= "\uFF10" && first <= "\uFF19");  // Full-width digits.
}

/// A number, or a mark that one is missing.
bool is_value(std::string_view cell) {
  constexpr std::array missing{"", "-", "?", "na", "n/a", "null", "none", "missing"};
  return parse_real(cell) || parse_complex(cell) || starts_with_error_value(cell) ||
         std::find(missing.begin(), missing.end(), lower_case(std::string(cell))) != missing.end();
}

bool is_name(std::string_view cell) { return !starts_like_number(cell) && !is_value(cell); }

/// A line that is surely a row of the table.
std::string_view sample_row(const std::vector<Line>& lines) {
  for (const Line& line : lines) {
    if (starts_like_number(line.text) && has_only(line.text, "0123456789+-.,;|()eEdDij \t\r\"")) {
      return line.text;
    }
  }
  return lines.back().text;
}

char find_delimiter(std::string_view row) {
  Cells cells;
  for (const char delimiter : {';', '|', '\t', ',', ' '}) {
    if (!contains(trim(row), {&delimiter, 1})) continue;
    split_cells(row, delimiter, cells);
    if (delimiter == '\t' && cells.front().ends_with(',')) continue;
    // Commas in '1,5 2,5' are decimal marks: cut there, a cell would hold two numbers.
    const auto holds_two = [](std::string_view cell) {
      return starts_like_number(cell) && !is_value(cell) && contains(cell, " ");
    };
    if (delimiter == ',' && std::any_of(cells.begin(), cells.end(), holds_two)) continue;
    return delimiter;
  }
  return ' ';
}

/// 0, 1, 2 ...: what pandas writes above columns that have no names.
bool counts_from_zero(const Cells& cells, std::size_t first) {
  for (std::size_t k = first; k < cells.size(); ++k) {
    if (cells[k] != std::to_string(k - first)) return false;
  }
  return true;
}

bool is_heading(const Cells& cells, std::size_t width) {
  if (cells.size() > 1 && cells.front().empty() && counts_from_zero(cells, 1)) return true;
  if (std::all_of(cells.begin(), cells.end(), is_value)) return false;
  if (std::none_of(cells.begin(), cells.end(), starts_like_number)) return true;
  // Above one column, 'about 0.85' is as likely a value as a title.
  if (width == 1 && contains(cells.back(), ".") && is_value(cells.back())) return false;
  const auto has_word = [](std::string_view cell) {
    return is_name(cell) || (!is_value(cell) && contains(cell, " "));
  };
  return cells.size() != width && std::any_of(cells.begin(), cells.end(), has_word);
}

FirstCell find_first_cell(const Cells& header, const Line& row, char delimiter) {
  Cells cells;
  split_cells(row.text, delimiter, cells);
  if (cells.size() < 2) return FirstCell::value;
  if (header.size() == cells.size() && header.front().empty()) return FirstCell::index;
  // R's write.table quotes the row names, and nothing else in the row.
  if (header.size() + 1 == cells.size() && trim(row.text).starts_with('"') &&
      !trim(row.text).ends_with('"')) {
    return FirstCell::index;
  }
  return cells.front().empty() || is_name(cells.front()) ? FirstCell::name : FirstCell::value;
}

void reject_numbered_header(const TableLayout& layout) {
  Cells first;
  split_cells(layout.rows.front().text, layout.delimiter, first);
  if (first.size() < 3 || layout.rows.size() < 2 || !counts_from_zero(first, 0)) return;
  if (first.size() < 5 && !contains(layout.rows[1].text, ".")) return;
  detail::reject("line ", layout.rows.front().number,
                 ": 0, 1, 2 ... may be column numbers or values; delete the line, or write its 0 "
                 "as 0.0 to keep it");
}

/// Whether rows like '1,5' are one column with decimal commas. Throws if nothing settles it.
bool is_decimal_column(const std::vector<Line>& rows) {
  bool certain = false;
  for (const Line& row : rows) {
    const std::string_view text = trim(row.text);
    const std::size_t comma = text.find(',');
    if (!has_only(text, "0123456789+-eE,") || comma != text.rfind(',')) return false;
    if (comma == std::string_view::npos) continue;
    const std::string_view fraction = text.substr(comma + 1);
    if (fraction.empty() || !is_digit(fraction.front()) || !parse_real(text)) return false;
    // Nobody writes the integers -0 and 05.
    certain = certain || text.starts_with("-0,") ||
              (fraction.size() > 1 && fraction[0] == '0' && is_digit(fraction[1]));
  }
  if (certain) return true;
  detail::reject("line ", rows.front().number, ": ", quote(trim(rows.front().text)),
                 " may be one number or two; end this line with ';' for a decimal comma, or put a "
                 "space after the comma for two columns");
}

/// The length of the cell that starts `text`.
std::size_t cell_length(std::string_view text, char delimiter) {
  std::size_t at = text.find_first_not_of(' ');
  if (at == std::string_view::npos) return text.size();
  if (text[at] == '"') {
    do at = std::min(text.find('"', at + 1), text.size() - 1) + 1;
    while (at < text.size() && text[at] == '"');
  } else if (text[at] == '(') {
    at = text.find(')', at);
  }
  if (delimiter != ' ') return std::min(text.find(delimiter, at), text.size());
  while (true) {
    while (at < text.size() && !is_blank(text[at])) ++at;
    // MATLAB displays a complex number as '1 + 2i'.
    const std::string_view rest = text.substr(std::min(at, text.size()));
    if (!rest.starts_with(" + ") && !rest.starts_with(" - ")) return text.size() - rest.size();
    at = text.find_first_not_of(' ', at + 3);
  }
}

}  // namespace

void split_cells(std::string_view line, char delimiter, Cells& cells) {
  cells.clear();
  while (!(line = delimiter == ' ' ? trim(line) : line).empty()) {
    const std::size_t length = cell_length(line, delimiter);
    std::string_view cell = trim(line.substr(0, length));
    if (cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"')) {
      cell = trim(cell.substr(1, cell.size() - 2));
    }
    cells.push_back(cell);
    line.remove_prefix(std::min(length + 1, line.size()));
  }
  while (cells.size() > 1 && cells.back().empty()) cells.pop_back();
}

TableLayout find_layout(std::string_view bytes) {
  TableLayout layout;
  LineReader reader(bytes);
  while (const auto line = reader.next()) {
    const std::string_view text = without_comment(line->text);
    if (has_only(trim(text), ",;|\" \t") && !is_lone_empty_cell(text)) continue;
    layout.rows.push_back({text, line->number});
  }
  if (layout.rows.empty()) detail::reject("the file holds no numbers");

  const std::string_view sample = sample_row(layout.rows);
  layout.delimiter = find_delimiter(sample);
  Cells cells;
  split_cells(sample, layout.delimiter, cells);
  const std::size_t width = cells.size();

  Cells header;
  auto first = layout.rows.begin();
  for (auto line = first; line != layout.rows.end(); ++line) {
    if (is_lone_empty_cell(line->text)) continue;  // Above a header, it is only a blank row.
    split_cells(line->text, layout.delimiter, cells);
    if (!is_heading(cells, width)) break;
    header = cells;
    first = line + 1;
  }
  if (first == layout.rows.end()) detail::reject("the file holds no row of numbers");
  layout.rows.erase(layout.rows.begin(), first);

  const Line& top = layout.rows.front();
  split_cells(top.text, layout.delimiter, cells);
  if (layout.delimiter != ' ' && header.size() > cells.size() &&
      std::ssize(header) == std::count(top.text.begin(), top.text.end(), layout.delimiter) + 1) {
    detail::reject("line ", top.number, ", column ", cells.size() + 1, ": the cell is empty");
  }
  if (header.size() != width) {
    reject_numbered_header(layout);
    if (layout.delimiter == ',' && is_decimal_column(layout.rows)) layout.delimiter = ';';
  }
  layout.first_cell = find_first_cell(header, top, layout.delimiter);
  return layout;
}

}  // namespace oamp::tools
