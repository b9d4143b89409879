// Reads the tables in tests/reference/:
//
//     for (const auto& row : oamp::test::read_reference("scalar_mse.csv")) {
//       if (row.text("prior") == "bg_real") check(row.number("tau2"), row.number("mmse"));
//     }
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace oamp::test {

/// One line of a table, by column name. An unknown column throws.
struct ReferenceRow {
  std::map<std::string, std::string> cells;

  [[nodiscard]] const std::string& text(const std::string& column) const {
    const auto cell = cells.find(column);
    if (cell == cells.end()) throw std::out_of_range("no reference column " + column);
    return cell->second;
  }

  /// Throws if the cell is empty or is not a number.
  [[nodiscard]] double number(const std::string& column) const {
    const std::string& cell = text(column);
    char* end = nullptr;
    const double value = std::strtod(cell.c_str(), &end);  // std::stod refuses subnormals
    if (cell.empty() || *end != '\0') throw std::invalid_argument(column + " is '" + cell + "'");
    return value;
  }
};

/// Every row of the table `file`; a missing or empty table throws.
inline std::vector<ReferenceRow> read_reference(const std::string& file) {
#ifdef OAMP_REFERENCE_DIR
  const std::filesystem::path directory = OAMP_REFERENCE_DIR;
#else
  const std::filesystem::path directory = "tests/reference";
#endif
  std::ifstream table(directory / file);
  std::string line;
  std::vector<std::string> columns;
  table >> line;  // No cell holds a space, so a word is a line.
  std::istringstream header(line);
  for (std::string name; std::getline(header, name, ',');) columns.push_back(name);

  std::vector<ReferenceRow> rows;
  while (table >> line) {
    std::istringstream cells(line);
    ReferenceRow& row = rows.emplace_back();
    for (const std::string& name : columns) std::getline(cells, row.cells[name], ',');
  }
  if (rows.empty()) throw std::runtime_error("cannot read " + (directory / file).string());
  return rows;
}

}  // namespace oamp::test
