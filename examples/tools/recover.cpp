// oamp-recover: reads A and y, and writes the estimate of x in y = A x + noise.
#include <chrono>
#include <cmath>
#include <oamp/core/errors.hpp>

#include "cli/run_tool.hpp"
#include "files/matrix_file.hpp"
#include "recovery/method.hpp"
#include "recovery/summary.hpp"

namespace {

using namespace oamp;
using namespace oamp::tools;

struct Request {
  std::string matrix;
  std::string measurements;
  std::string output;
  std::optional<std::string> truth;
  bool json = false;
  RowNames row_names = RowNames::unstated;
  Choices choices;
};

/// Whether the values are columns of `length`, or one row of it.
bool holds_vectors_of(const MatrixData& values, Index length) {
  return values.rows() == length || (values.rows() == 1 && values.cols() == length);
}

template <ToolNumber S>
Matrix<S> as_columns(MatrixData values, Index length) {
  Matrix<S> columns = std::move(values).dense<S>();
  columns.resize(length, columns.size() / length);  // Stands a row up, and keeps its entries.
  return columns;
}

void require_matching(const MatrixData& a, const MatrixData& y, const Request& request) {
  if (holds_vectors_of(y, a.rows())) return;
  const char* hint = holds_vectors_of(y, a.cols()) ? "; A may be transposed"
                     : y.cols() == a.rows()        ? "; y may be transposed"
                                                   : "";
  detail::reject("A (", request.matrix, ") is ", a.rows(), " x ", a.cols(), " and y (",
                 request.measurements, ") is ", y.rows(), " x ", y.cols(),
                 ", but both need one row for each measurement", hint);
}

Matrix<Complex> read_truth(const std::string& source, RowNames row_names, Index rows, Index cols) {
  MatrixData truth = read_matrix(source, row_names);
  if (!holds_vectors_of(truth, rows) || truth.rows() * truth.cols() != rows * cols) {
    detail::reject("the truth (", source, ") must be ", rows, " x ", cols, ", but is ",
                   truth.rows(), " x ", truth.cols());
  }
  return as_columns<Complex>(std::move(truth), rows);
}

TrueError true_error(const Matrix<Complex>& estimate, const Matrix<Complex>& truth) {
  const double error = (estimate - truth).squaredNorm();
  return {error / double(truth.size()), 10 * std::log10(error / truth.squaredNorm())};
}

template <ToolNumber S>
Summary solve_and_write(MatrixData a, MatrixData measurements, const Request& request) {
  const Matrix<S> y = as_columns<S>(std::move(measurements), a.rows());
  const Matrix<Complex> truth =
      request.truth ? read_truth(*request.truth, request.row_names, a.cols(), y.cols())
                    : Matrix<Complex>();

  const auto start = std::chrono::steady_clock::now();
  const auto [result, method, contradicted] = solve<S>(std::move(a), y, request.choices);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  if (contradicted)
    std::cerr << "oamp-recover: the data contradict the stated model, so one was learned\n";
  Summary summary{
      result,          result.columns, method.empty() ? request.choices.algorithm : method,
      elapsed.count(), y.rows(),       result.estimate.rows()};
  if (request.truth) {
    const Matrix<Complex> estimate = result.estimate.template cast<Complex>();
    summary.error = true_error(estimate, visible_truth(truth, estimate, request.choices));
  }
  write_matrix<S>(request.output, result.estimate);
  return summary;
}

int serve(const Request& request) {
  for (const std::string& flag : check_choices(request.choices)) {
    std::cerr << "oamp-recover: " << flag << " has no effect on this method\n";
  }
  require_matrix_output(request.output);
  for (const std::string& input :
       {request.matrix, request.measurements, request.truth.value_or("")}) {
    require_distinct(request.output, input);
  }
  MatrixData a = read_matrix(request.matrix, request.row_names);
  MatrixData y = read_matrix(request.measurements, request.row_names);
  require_matching(a, y, request);

  const bool real = a.field() == Field::real && y.field() == Field::real;
  const Summary summary = real ? solve_and_write<double>(std::move(a), std::move(y), request)
                               : solve_and_write<Complex>(std::move(a), std::move(y), request);
  (request.json ? print_json : print_text)(std::cout, summary);
  if (summary.overall.trustworthy()) return exit_success;
  std::cerr << "oamp-recover: " << request.output << " is written, but cannot be trusted: its "
            << "status is " << to_string(summary.overall.status) << '\n';
  return exit_untrusted;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Recovers x from y = A x + noise, or from its magnitudes or signs.", "oamp-recover");
  app.footer(
      "Input files are .npy, .mat (FILE:NAME picks a variable), .mtx or delimited text.\n"
      "Exit status: 0, the result can be trusted; 1, it was written but cannot be trusted;\n"
      "2, bad input, or a write failed.");
  Request request;
  Choices& choices = request.choices;
  app.add_option("--matrix", request.matrix, "A, with M rows and N columns")->required();
  app.add_option("--measurements", request.measurements, "y: M values, or M rows of many columns")
      ->required();
  app.add_option("--output", request.output, "Where to write x: .npy, .mat or .csv")->required();
  app.add_option("--channel", choices.channel,
                 "What y holds: A x + noise, its magnitudes or its signs")
      ->check(CLI::IsMember({"linear", "magnitude", "sign"}))
      ->capture_default_str();
  app.add_option("--prior", choices.prior, "What x is like")
      ->check(CLI::IsMember({"bernoulli-gaussian", "bpsk", "soft-threshold"}));
  app.add_option("--sparsity", choices.sparsity, "The share of entries of x that are not zero");
  app.add_option("--signal-power", choices.signal_power, "E|x|^2 over all entries");
  app.add_option("--noise-variance", choices.noise_variance, "E|noise|^2 of one measurement");
  app.add_option("--algorithm", choices.algorithm, "amp suits only matrices of IID entries")
      ->check(CLI::IsMember({"oamp", "amp"}))
      ->capture_default_str();
  app.add_option("--estimator", choices.estimator, "OAMP's linear estimator")
      ->check(CLI::IsMember({"lmmse", "pinv", "mf"}))
      ->capture_default_str();
  app.add_option("--truth", request.truth, "The true x, to report the error against");
  add_row_names_flag(app, request.row_names);
  app.add_flag("--json", request.json, "Print the report as one JSON object");
  return run_tool(app, argc, argv, [&] { return serve(request); });
}
