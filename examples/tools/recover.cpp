// oamp-recover: reads A and y, and writes the estimate of x in y = A x + noise.
#include <chrono>
#include <cmath>
#include <oamp/core/errors.hpp>

#include "cli/run_tool.hpp"
#include "files/disk.hpp"
#include "files/matrix_file.hpp"
#include "picture/picture.hpp"
#include "recovery/method.hpp"
#include "recovery/posterior_table.hpp"
#include "recovery/summary.hpp"
#include "report/progress.hpp"

namespace {

using namespace oamp;
using namespace oamp::tools;

struct Request {
  std::string matrix;
  std::string measurements;
  std::string output;
  std::optional<std::string> truth;
  std::optional<std::string> covariates;
  std::optional<std::string> weights;
  std::optional<std::string> posterior;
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

/// Covariates or weights, with one row for each measurement.
KnownValues read_known(const char* flag, const std::optional<std::string>& source, Index rows,
                       RowNames row_names) {
  if (!source) return nullptr;
  MatrixData data = read_matrix(*source, row_names);
  if (!holds_vectors_of(data, rows)) {
    detail::reject(flag, " (", *source, ") must have ", rows, " rows, as A has, but is ",
                   data.rows(), " x ", data.cols());
  }
  const Matrix<Complex> values = as_columns<Complex>(std::move(data), rows);
  return &values;
}

bool writes_picture(const Request& request) { return extension_of(request.output) == ".png"; }

template <ToolNumber S>
Summary solve_and_write(MatrixData a, MatrixData measurements, const Request& request) {
  const Choices& choices = request.choices;
  const Matrix<S> y = as_columns<S>(std::move(measurements), a.rows());
  if (writes_picture(request))
    detail::require_size("the number of columns of y, for a PNG,", y.cols(), 1);
  const Matrix<Complex> truth =
      request.truth ? read_truth(*request.truth, request.row_names, a.cols(), y.cols())
                    : Matrix<Complex>();
  const std::vector<std::string> names = a.column_names();
  RecoverOptions options{
      .covariates = read_known("--covariates", request.covariates, a.rows(), request.row_names),
      .weights = read_known("--weights", request.weights, a.rows(), request.row_names)};
  std::optional<ProgressBar> bar;
  if (!choices.shape.empty()) {
    bar.emplace("oamp-recover");
    options.on_step = [&](const Progress& progress) { bar->update(picture_progress(progress)); };
  }

  const auto start = std::chrono::steady_clock::now();
  const Recovery<Matrix<S>> result = solve<S>(std::move(a), y, choices, options);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  bar.reset();

  Summary summary{
      result,
      result.reason,
      result.columns,
      result.models,
      result.intercepts.template cast<Complex>(),
      result.effects.template cast<Complex>(),
      choices.plain_iteration() ? choices.algorithm : std::string(to_string(result.method)),
      elapsed.count(),
      y.rows(),
      result.estimate.rows()};
  if (request.truth) {
    const Matrix<Complex> estimate = result.estimate.template cast<Complex>();
    summary.error = true_error(estimate, visible_truth(truth, estimate, choices));
  }
  if (request.posterior) write_posterior<S>(*request.posterior, result, names);
  if (writes_picture(request)) {
    const Shape shape = parse_shape(choices.shape);
    Matrix<double> picture = result.estimate.real();
    if (is_complex<S>) picture = result.estimate.cwiseAbs();
    write_picture(request.output, stretched(picture.reshaped(shape.height, shape.width)));
  } else {
    write_matrix<S>(request.output, result.estimate);
  }
  return summary;
}

void require_outputs(const Request& request) {
  if (!writes_picture(request)) {
    require_matrix_output(request.output);
  } else if (request.choices.shape.empty()) {
    detail::reject("--output can be a PNG only with --shape");
  } else {
    require_picture_size(parse_shape(request.choices.shape));
    require_writable(request.output);
  }
  if (request.posterior) {
    if (extension_of(*request.posterior) != ".csv")
      detail::reject("--posterior must be a .csv file");
    require_writable(*request.posterior);
    if (std::filesystem::weakly_canonical(std::filesystem::absolute(*request.posterior)) ==
        std::filesystem::weakly_canonical(std::filesystem::absolute(request.output)))
      detail::reject("--posterior and --output must differ");
  }
  for (const std::string& input : {request.matrix, request.measurements, request.truth.value_or(""),
                                   request.covariates.value_or(""), request.weights.value_or("")}) {
    require_distinct(request.output, input);
    if (request.posterior) require_distinct(*request.posterior, input);
  }
}

int serve(const Request& request) {
  for (const std::string& flag : check_choices(request.choices)) {
    std::cerr << "oamp-recover: " << flag << " has no effect on this method\n";
  }
  require_outputs(request);
  MatrixData a = read_matrix(request.matrix, request.row_names);
  MatrixData y = read_matrix(request.measurements, request.row_names);
  require_matching(a, y, request);

  const bool real =
      a.field() == Field::real && y.field() == Field::real && request.choices.field != "complex";
  const Summary summary = real ? solve_and_write<double>(std::move(a), std::move(y), request)
                               : solve_and_write<Complex>(std::move(a), std::move(y), request);
  for (const std::string& note : notes_on(summary, request.choices.intercept)) {
    std::cerr << "oamp-recover: " << note << '\n';
  }
  (request.json ? print_json : print_text)(std::cout, summary);
  if (summary.overall.trustworthy()) return exit_success;
  std::cerr << "oamp-recover: " << request.output << " is written, but cannot be trusted ("
            << to_string(summary.reason) << "). " << advice(summary.reason) << '\n';
  return exit_untrusted;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Recovers x from y = A x + noise, or from magnitudes, signs, labels or counts.",
               "oamp-recover");
  app.footer(
      "Input files are .npy, .mat (FILE:NAME picks a variable), .mtx or delimited text.\n"
      "Exit status: 0, the result can be trusted; 1, it was written but cannot be trusted;\n"
      "2, bad input, or a write failed.");
  Request request;
  Choices& choices = request.choices;
  app.add_option("--matrix", request.matrix, "A, with M rows and N columns")->required();
  app.add_option("--measurements", request.measurements, "y: M values, or M rows of many columns")
      ->required();
  app.add_option("--output", request.output,
                 "Where to write x: .npy, .mat, .csv, or .png with --shape")
      ->required();
  app.add_option("--channel", choices.channel,
                 "What y holds: A x + noise, its magnitudes or signs, labels, or counts")
      ->check(CLI::IsMember({"linear", "magnitude", "sign", "logistic", "poisson"}))
      ->capture_default_str();
  app.add_option("--prior", choices.prior, "What x is like")
      ->check(
          CLI::IsMember({"bernoulli-gaussian", "bpsk", "soft-threshold", "non-negative", "l1"}));
  app.add_option("--lambda", choices.lambda, "The weight of --prior l1; tuned if not given");
  app.add_flag("--shared-support", choices.shared_support, "The columns of x have one support");
  app.add_option("--group-size", choices.group_size, "Runs of this many entries are zero together");
  app.add_option("--shape", choices.shape, "HxW: x is a picture, stored column by column");
  app.add_option("--field", choices.field, "That of x, where it is not that of A")
      ->check(CLI::IsMember({"real", "complex"}));
  app.add_flag("--intercept", choices.intercept, "Fit a constant beside A x");
  app.add_flag("--no-intercept", choices.no_intercept, "Fit none, even if the data call for one");
  app.add_flag("--no-outliers", choices.no_outliers, "Keep every row, even a gross error");
  app.add_option("--covariates", request.covariates, "Columns whose effects are never shrunk");
  app.add_option("--weights", request.weights, "The relative precision of each row");
  app.add_option("--posterior", request.posterior,
                 "A .csv file for the name, estimate, deviation and probability of each entry");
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
