#include <oamp/core/errors.hpp>

#include "files/formats.hpp"
#include "files/table_layout.hpp"

namespace oamp::tools {
namespace {

/// A cell, and where a message should say that it is.
struct Cell {
  std::string_view text;
  std::size_t line = 0;
  std::size_t column = 0;

  template <class... Parts>
  [[noreturn]] void fail(Parts... parts) const {
    detail::reject("line ", line, ", column ", column + 1, ": ", parts...);
  }
};

/// Makes sure that commas inside numbers are decimal marks, and do not separate thousands.
class DecimalMarks {
 public:
  void note(const Cell& cell) {
    if (point_.line == 0 && cell.text.find('.') != std::string_view::npos) point_ = cell;
    const std::size_t comma = cell.text.find(',');
    if (comma == std::string_view::npos || cell.text.starts_with('(')) return;
    if (comma_.line == 0) comma_ = cell;
    const std::size_t lead = cell.text.find_first_of("0123456789");
    const bool like_thousands = lead < comma && comma - lead <= 3 && cell.text[lead] != '0' &&
                                cell.text.size() == comma + 4;
    surely_decimal_ = surely_decimal_ || !like_thousands;
  }

  void check(char delimiter) const {
    if (comma_.line == 0) return;
    if (point_.line != 0) {
      comma_.fail(quote(comma_.text), " has a comma, but ", quote(point_.text), " on line ",
                  point_.line, " has a point; use one decimal mark and no thousands separator");
    }
    if (!surely_decimal_ && delimiter != ';') {
      comma_.fail("the comma in ", quote(comma_.text), " may mark decimals or thousands; use ",
                  "decimal points, or semicolons between the cells");
    }
  }

 private:
  Cell point_;
  Cell comma_;
  bool surely_decimal_ = false;
};

/// Collects values row by row, and keeps no imaginary parts until it meets one.
class TableValues {
 public:
  void append(const Cell& cell) {
    if (cell.text.empty()) cell.fail("the cell is empty");
    std::optional<Complex> value = parse_real(cell.text);
    if (!value && (value = parse_complex(cell.text))) {
      imag_.resize(real_.size());
      imag_.push_back(value->imag());
    }
    if (!value || !Eigen::numext::isfinite(*value)) {
      cell.fail(quote(cell.text), " is not a finite number");
    }
    real_.push_back(value->real());
  }

  MatrixData matrix(Index rows) {
    const Index cols = Index(real_.size()) / rows;
    const auto part = [&](const std::vector<double>& values) {
      return Eigen::Map<const Matrix<double>>(values.data(), cols, rows).transpose();
    };
    if (imag_.empty()) {
      Matrix<double> values = allocate_matrix<double>(rows, cols);
      values = part(real_);
      return MatrixData(std::move(values));
    }
    imag_.resize(real_.size());
    Matrix<Complex> values = allocate_matrix<Complex>(rows, cols);
    values.real() = part(real_);
    values.imag() = part(imag_);
    return MatrixData(std::move(values));
  }

 private:
  std::vector<double> real_;
  std::vector<double> imag_;
};

/// A quote inside a quoted cell is written twice.
std::string unescaped(std::string_view cell) {
  std::string text(cell);
  for (std::size_t at = 0; (at = text.find(R"("")", at)) != std::string::npos;) text.erase(at++, 1);
  return text;
}

}  // namespace

MatrixData parse_delimited(std::string_view bytes, RowNames row_names) {
  const TableLayout layout = find_layout(bytes, row_names);
  const Line& top = layout.rows.front();
  const std::size_t width = split_cells(top.text, layout.delimiter).size();
  TableValues values;
  DecimalMarks marks;
  Cells cells;
  for (const Line& row : layout.rows) {
    cells = split_cells(row.text, layout.delimiter, std::move(cells));
    for (std::size_t k = layout.has_row_names ? 1 : 0; k < cells.size(); ++k) {
      const Cell cell{cells[k], row.number, k};
      values.append(cell);
      marks.note(cell);
    }
    if (cells.size() != width) {
      detail::reject("line ", row.number, ": the row ends at column ", cells.size(), ", but line ",
                     top.number, " ends at column ", width, "; a cell is empty, missing or extra");
    }
  }
  marks.check(layout.delimiter);
  MatrixData matrix = values.matrix(Index(layout.rows.size()));
  for (const std::string_view name : layout.header) matrix.name_next_column(unescaped(name));
  return matrix;
}

}  // namespace oamp::tools
