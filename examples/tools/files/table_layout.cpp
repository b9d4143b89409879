#include "files/table_layout.hpp"

#include <algorithm>
#include <array>
#include <oamp/core/errors.hpp>
#include <set>

namespace oamp::tools {
namespace {

constexpr auto npos = std::string_view::npos;

bool contains(std::string_view text, char c) { return text.find(c) != npos; }

bool has_only(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == npos;
}

bool any_cell(const Cells& cells, bool (*test)(std::string_view)) {
  return std::any_of(cells.begin(), cells.end(), test);
}

/// `#N/A` and its kin are a spreadsheet's failed cells, and no comments.
bool starts_with_error_value(std::string_view text) {
  constexpr std::array errors{"#N/A", "#DIV/0", "#VALUE", "#REF!", "#NUM!", "#NAME?", "#NULL!"};
  return std::any_of(errors.begin(), errors.end(), [&](auto e) { return text.starts_with(e); });
}

std::string_view without_comment(std::string_view line) {
  if (trim(line).starts_with('%') || trim(line).starts_with("//")) return {};
  for (auto at = line.find('#'); at != npos; at = line.find('#', at + 1)) {
    if ((at == 0 || is_blank(line[at - 1])) && !starts_with_error_value(line.substr(at))) {
      return line.substr(0, at);
    }
  }
  return line;
}

/// How pandas writes NaN in a table of one column.
bool is_lone_empty_cell(std::string_view line) { return trim(line) == R"("")"; }

/// True also for a mistyped or decorated number, such as '1.2x' and '$5'.
bool starts_like_number(std::string_view text) {
  const std::size_t at = text.find_first_not_of("+-.(<> \t\"'$\u00A3\u20AC\u2212");
  const std::string_view first = text.substr(std::min(at, text.size()), 3);
  return at != npos && (is_digit(first[0]) || (first >= "\uFF10" && first <= "\uFF19"));
}

bool is_number(std::string_view cell) {
  return starts_like_number(cell) && (parse_real(cell) || parse_complex(cell));
}

/// Text, such as 'age' or '1stFloor': neither a number nor a mark that one is missing.
bool is_label(std::string_view cell) {
  constexpr std::array missing{"", "-", "?", "na", "n/a", "null", "none", "missing"};
  return !parse_real(cell) && !parse_complex(cell) && !starts_with_error_value(cell) &&
         std::count(missing.begin(), missing.end(), lower_case(std::string(cell))) == 0 &&
         (!starts_like_number(cell) || contains(cell, ':') ||
          std::any_of(cell.begin(), cell.end(), is_letter));
}

/// Whether the cells, after the first `skipped`, are the whole numbers from `start` on.
bool counts_from(std::size_t start, const Cells& cells, std::size_t skipped = 0) {
  for (std::size_t k = skipped; k < cells.size(); ++k) {
    if (cells[k] != std::to_string(start++)) return false;
  }
  return cells.size() > skipped;
}

/// Removes the first cell from `line`, and returns it.
std::string_view take_cell(std::string_view& line, char delimiter) {
  if (delimiter == ' ') line = trim(line);
  std::size_t end = std::min(line.find_first_not_of(' '), line.size());
  if (line.substr(end).starts_with('(')) end = std::min(line.find(')', end), line.size());
  while (line.substr(end).starts_with('"')) {
    end = std::min(line.find('"', end + 1), line.size() - 1) + 1;
  }
  if (delimiter != ' ') end = line.find(delimiter, end);
  while (delimiter == ' ' && end < line.size()) {
    while (end < line.size() && !is_blank(line[end])) ++end;
    // MATLAB displays a complex number as '1 + 2i'.
    if (!line.substr(end).starts_with(" + ") && !line.substr(end).starts_with(" - ")) break;
    end = line.find_first_not_of(' ', end + 3);
  }
  const std::string_view cell = trim(line.substr(0, end));
  line.remove_prefix(end < line.size() ? end + 1 : line.size());
  const bool quoted = cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"');
  return quoted ? trim(cell.substr(1, cell.size() - 2)) : cell;
}

/// A line that is surely a row of the table.
std::string_view sample_row(const std::vector<Line>& lines) {
  return std::find_if(lines.begin(), lines.end() - 1,
                      [](const Line& line) {
                        return starts_like_number(line.text) &&
                               has_only(line.text, "0123456789+-.,;|()eEdDij \t\r\"");
                      })
      ->text;
}

char find_delimiter(std::string_view row) {
  // Commas in '1,5 2,5' are decimal marks: cut there, a cell would hold two numbers.
  const auto holds_two = [](std::string_view cell) {
    return contains(cell, ' ') && starts_like_number(cell) && !is_number(cell);
  };
  for (const char delimiter : {';', '|', '\t', ','}) {
    if (!contains(trim(row), delimiter)) continue;
    const Cells cells = split_cells(row, delimiter);
    if (delimiter == '\t' && cells.front().ends_with(',')) continue;
    if (delimiter != ',' || !any_cell(cells, holds_two)) return delimiter;
  }
  return ' ';
}

/// A title or a header has a label, and is no row with a faulty cell.
bool is_heading(std::string_view line, char delimiter, const Cells& sample) {
  const Cells cells = split_cells(line, delimiter);
  // pandas numbers the columns that have no names, after the name of the index if there is one.
  const bool index =
      cells.front().empty() || (is_label(cells.front()) && is_number(sample.front()));
  if (index && counts_from(0, cells, 1)) return true;
  if (!any_cell(cells, is_label)) return false;
  if (sample.size() > 1) return cells.size() != sample.size() || !any_cell(cells, is_number);
  // Above one column, '12 kg' and 'about 0.85' are as likely values as titles.
  constexpr int shortest_word = 3;
  return !any_cell(cells, [](auto cell) { return is_number(cell) && contains(cell, '.'); }) &&
         (!starts_like_number(line) ||
          (!contains(line, '.') &&
           std::count_if(line.begin(), line.end(), is_letter) >= shortest_word));
}

/// Whether rows like '1,5' are one column with decimal commas. Throws if nothing settles it.
bool is_decimal_column(const std::vector<Line>& rows) {
  bool certain = false;
  for (const Line& row : rows) {
    const std::string_view text = trim(row.text);
    const std::size_t comma = text.find(',');
    if (!has_only(text, "0123456789+-eE,") || comma != text.rfind(',')) return false;
    if (comma == npos) continue;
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

/// Throws if the first column could be names or values, and `stated` does not say which.
bool has_row_names(const TableLayout& layout, std::size_t width, RowNames stated) {
  if (layout.header.size() == width && layout.header.front().empty()) return true;
  Cells column;
  for (Line row : layout.rows) column.push_back(take_cell(row.text, layout.delimiter));
  const auto distinct = [&] {
    return std::set(column.begin(), column.end()).size() == column.size();
  };
  const bool counts = counts_from(0, column) || counts_from(1, column);
  const bool text = !any_cell(column, is_number);
  // R's header has no cell for the row names, and they are all that it quotes in a row.
  const bool unnamed = layout.header.size() + 1 == width;
  const std::string_view top = trim(layout.rows.front().text);
  if (unnamed && (counts || (top.starts_with('"') && !top.ends_with('"')))) return true;
  if (!any_cell(column, [](auto cell) { return !cell.empty(); })) return true;
  if (is_label(column.front()) && !any_cell(column, starts_like_number) && distinct()) return true;

  const auto is_fraction = [](auto cell) { return is_number(cell) && !parse_count(cell); };
  if (!text && !counts && !(unnamed && !any_cell(column, is_fraction) && distinct())) return false;
  // Two rows count by chance too often to ask.
  if (stated != RowNames::unstated || (counts && column.size() < 3)) return stated == RowNames::yes;
  detail::reject("line ", layout.rows.front().number, ": the first column, from ",
                 quote(column.front()), " to ", quote(column.back()), ", may be row names or ",
                 "values; give --row-names yes to skip it, or --row-names no to read it");
}

}  // namespace

Cells split_cells(std::string_view line, char delimiter, Cells cells) {
  cells.assign(1, take_cell(line, delimiter));
  while (!line.empty()) cells.push_back(take_cell(line, delimiter));
  while (cells.size() > 1 && cells.back().empty()) cells.pop_back();
  return cells;
}

TableLayout find_layout(std::string_view bytes, RowNames row_names) {
  TableLayout layout;
  std::vector<Line>& rows = layout.rows;
  for (LineReader reader(bytes); const auto line = reader.next();) {
    const std::string_view text = without_comment(line->text);
    if (has_only(trim(text), ",;|\" \t") && !is_lone_empty_cell(text)) continue;
    rows.push_back({text, line->number});
  }
  if (rows.empty()) detail::reject("the file holds no numbers");

  char& delimiter = layout.delimiter = find_delimiter(sample_row(rows));
  const Cells sample = split_cells(sample_row(rows), delimiter);
  auto first = rows.begin();
  for (auto line = first; line != rows.end(); ++line) {
    if (is_lone_empty_cell(line->text)) continue;  // Above a header, it is only a blank row.
    if (!is_heading(line->text, delimiter, sample)) break;
    layout.header = split_cells(line->text, delimiter);
    first = line + 1;
  }
  if (first == rows.end()) detail::reject("the file holds no row of numbers");
  rows.erase(rows.begin(), first);

  Cells& header = layout.header;
  if (header.size() != sample.size() && delimiter == ',' && is_decimal_column(rows))
    delimiter = ';';
  const Line& top = rows.front();
  const Cells cells = split_cells(top.text, delimiter);
  if (delimiter != ' ' && header.size() > cells.size() &&
      std::ssize(header) == std::count(top.text.begin(), top.text.end(), delimiter) + 1) {
    detail::reject("line ", top.number, ", column ", cells.size() + 1, ": the cell is empty");
  }
  layout.has_row_names = cells.size() > 1 && has_row_names(layout, cells.size(), row_names);
  const std::string last =
      lower_case(std::string(split_cells(rows.back().text, delimiter).front()));
  if (last == "total" || last == "grand total" || last == "sum" || last == "mean") {
    detail::reject("line ", rows.back().number, ": ", quote(last), " may sum up the rows above; ",
                   "delete the row, or rename it to keep it");
  }
  const std::size_t skipped = layout.has_row_names ? 1 : 0;
  const std::size_t width = cells.size() - skipped;
  if (header.size() == cells.size()) header.erase(header.begin(), header.end() - Index(width));
  if (header.size() != width) header.clear();
  if (header.empty() && rows.size() > 1 && width >= (contains(rows[1].text, '.') ? 3U : 5U) &&
      counts_from(0, cells, skipped)) {
    detail::reject("line ", top.number, ": 0, 1, 2 ... may be column numbers or values; delete ",
                   "the line, or write its 0 as 0.0 to keep it");
  }
  return layout;
}

}  // namespace oamp::tools
