#pragma once

#include <oamp/recovery/recovery.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace oamp::tools {

/// The error of an estimate against a known x.
struct TrueError {
  double mse = 0;
  double nmse_db = 0;  ///< Over the power of x. Not finite if either is zero.
};

/// What oamp-recover prints.
struct Summary {
  Report overall;
  Reason reason;
  std::vector<Report> columns;
  std::vector<Model> models;
  Vector<std::complex<double>> intercepts;
  Matrix<std::complex<double>> effects;  ///< One row for each covariate.
  std::string method;
  double seconds = 0;  ///< Spent solving, without the files.
  Index rows = 0;      ///< Of A, as it was read.
  Index cols = 0;
  std::optional<TrueError> error = std::nullopt;
};

/// What the solver found that the user did not state, as sentences.
std::vector<std::string> notes_on(const Summary& summary, bool intercept_asked);

/// One JSON object on one line.
void print_json(std::ostream& stream, const Summary& summary);

/// One figure on each line.
void print_text(std::ostream& stream, const Summary& summary);

}  // namespace oamp::tools
