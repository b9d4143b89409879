// Cells and tables for spreadsheets and scripts to read.
#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "files/matrix_data.hpp"

namespace oamp::tools {

/// A user's text as one cell that stays text: quoted where needed, and with an apostrophe before
/// what a spreadsheet would run as a formula.
std::string csv_text(std::string_view text);

/// The shortest digits that read back exactly.
std::string csv_number(double value);

/// As `1.0+2.0j`.
std::string csv_number(Complex value);

/// One line for each row, with no header.
template <ToolNumber S>
void write_csv(std::ostream& stream, const Matrix<S>& values) {
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index j = 0; j < values.cols(); ++j) {
      stream << csv_number(values(i, j)) << (j + 1 < values.cols() ? ',' : '\n');
    }
  }
}

}  // namespace oamp::tools
