#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <oamp/operators/partial_transform_2d.hpp>
#include <oamp/simulate/signals.hpp>

#include "cli/run_tool.hpp"
#include "picture/jobs.hpp"
#include "picture/timed_recovery.hpp"

namespace oamp::tools {
namespace {

struct Demonstration {
  Report report;
  Index measurements = 0;
  Matrix<double> linear;
  Matrix<double> recovered;
  double seconds = 0;
};

/// In single precision, which has more digits than any picture.
Demonstration measure_and_recover(const GreyPicture& picture, const ImageRequest& request) {
  const Shape shape{picture.values.rows(), picture.values.cols()};
  const Index rows = std::max(1L, std::lround(request.ratio * double(shape.size())));
  auto sensing = PartialDct2d<float>::random(rows, shape, request.seed);
  const Vector<float> pixels = picture.values.reshaped().cast<float>();
  const double power = picture.values.squaredNorm() / double(shape.size());
  Random random(request.seed);
  const Vector<float> y = measure(
      sensing, pixels, power * noise_variance_at(request.snr_db, rows, shape.size()), random);

  const auto result =
      recover_picture(as_operator(sensing), y, shape, std::chrono::steady_clock::now());
  Vector<float> linear(shape.size());
  sensing.apply_adjoint(y / float(sensing.frame_bound()), linear);
  const auto shaped = [&](const Vector<float>& values) -> Matrix<double> {
    return values.reshaped(shape.height, shape.width).cast<double>();
  };
  // The error that is reported is that of the file.
  return {result, rows, shaped(linear), rounded(shaped(result.estimate), picture.depth),
          result.seconds};
}

void print_demonstration(const Matrix<double>& picture, const Demonstration& outcome, bool json) {
  const double mse = mean_squared_error(outcome.recovered, picture);
  const double power = picture.squaredNorm() / double(picture.size());
  const nlohmann::ordered_json fields{
      {"status", to_string(outcome.report.status)},
      {"iterations", outcome.report.iterations},
      {"width", picture.cols()},
      {"height", picture.rows()},
      {"measurements", outcome.measurements},
      {"nmse_db", decibels(mse / power)},
      {"estimated_mse", outcome.report.mse},
      {"estimated_nmse_db", decibels(outcome.report.mse / power)},
      {"linear_nmse_db", decibels(mean_squared_error(outcome.linear, picture) / power)},
      {"psnr_db", -decibels(mse)},
      {"seconds", outcome.seconds}};
  if (json) {
    std::cout << fields << '\n';
    return;
  }
  const auto number = [&](const char* name) { return fields.at(name).get<double>(); };
  std::cout.precision(3);
  std::cout << picture.cols() << " x " << picture.rows() << " pixels from " << outcome.measurements
            << " measurements\n"
            << "status   " << to_string(outcome.report.status) << " after "
            << outcome.report.iterations << " iterations, " << outcome.seconds << " s\n";
  if (mse == 0 || power == 0) {
    std::cout << "MSE      " << mse << '\n';
    return;
  }
  std::cout << "NMSE     " << number("nmse_db") << " dB (estimated " << number("estimated_nmse_db")
            << ", linear estimate " << number("linear_nmse_db") << ")\n"
            << "PSNR     " << number("psnr_db") << " dB\n";
}

}  // namespace

int demonstrate(const ImageRequest& request) {
  detail::require_fraction("--ratio", request.ratio);
  if (!(request.snr_db >= -100)) {
    detail::reject("--snr-db must be at least -100, but is ", request.snr_db);
  }
  const GreyPicture picture =
      request.input.empty() ? GreyPicture{test_picture()} : read_picture(request.input);
  const Demonstration outcome = measure_and_recover(picture, request);
  write_picture(request.output, outcome.recovered, picture.depth);
  if (!request.side_by_side.empty()) {
    Matrix<double> panels(picture.values.rows(), 3 * picture.values.cols());
    panels << picture.values, outcome.linear, outcome.recovered;
    write_picture(request.side_by_side, panels, picture.depth);
  }
  print_demonstration(picture.values, outcome, request.json);
  return exit_success;
}

}  // namespace oamp::tools
