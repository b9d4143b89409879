// Works out how a table was written: its delimiter, its titles and header, and its row names.
#pragma once

#include <string_view>
#include <vector>

#include "files/row_names.hpp"
#include "files/text.hpp"

namespace oamp::tools {

using Cells = std::vector<std::string_view>;

/// Where the numbers of a table are.
struct TableLayout {
  /// A space stands for any run of blanks; a semicolon also serves a table of one column.
  char delimiter = ' ';
  bool has_row_names = false;
  Cells header;            ///< One cell for each column of numbers, or none.
  std::vector<Line> rows;  ///< Those below the header, without comments. Never empty.
};

/// Throws if there are no numbers, or if the text can be read in two ways.
TableLayout find_layout(std::string_view bytes, RowNames row_names);

/// The cells of `line`, without their quotes and blanks, and without empty cells at the end. A
/// delimiter between quotes or round brackets belongs to its cell. `cells` lends its storage.
Cells split_cells(std::string_view line, char delimiter, Cells cells = {});

}  // namespace oamp::tools
