// Works out how a table was written: its delimiter, its titles and header, and its row names.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "files/text.hpp"

namespace oamp::tools {

/// What the first cell of each row is.
enum class FirstCell {
  value,
  index,  ///< A row's name or number, under a header that leaves this column unnamed.
  name,   ///< Text or nothing. A number in its place is a fault.
};

/// Where the numbers of a table are.
struct TableLayout {
  /// A space stands for any run of blanks; a semicolon also serves a table of one column.
  char delimiter = ' ';
  FirstCell first_cell = FirstCell::value;
  /// The lines below any title and header, without comments and empty rows. Never empty.
  std::vector<Line> rows;
};

/// Throws if there are no numbers, or if the text can be read in two ways.
TableLayout find_layout(std::string_view bytes);

/// Replaces `cells` by those of `line`, without their quotes and blanks, and without empty cells at
/// the end. A delimiter between quotes or round brackets belongs to its cell.
void split_cells(std::string_view line, char delimiter, std::vector<std::string_view>& cells);

}  // namespace oamp::tools
