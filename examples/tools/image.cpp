// oamp-image: measures a picture with a sign-flipped partial DCT, and recovers it with nothing
// known.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <oamp/operators/compose.hpp>
#include <oamp/operators/partial_transform_2d.hpp>
#include <oamp/operators/wavelet.hpp>
#include <oamp/recover.hpp>
#include <oamp/simulate/signals.hpp>

#include "cli/run_tool.hpp"
#include "files/disk.hpp"
#include "files/matrix_file.hpp"
#include "picture/picture.hpp"
#include "report/progress.hpp"

namespace {

using namespace oamp;
using namespace oamp::tools;

struct ImageRequest {
  std::string input;
  std::string output;
  std::string side_by_side;
  double ratio = 0.3;
  double snr_db = 40;
  std::uint64_t seed = 1;
  bool json = false;
};

struct Outcome {
  Report report;
  Index measurements = 0;
  Matrix<double> linear;
  Matrix<double> recovered;
  double seconds = 0;
};

void require_valid(const ImageRequest& request) {
  detail::require_fraction("--ratio", request.ratio);
  if (!(request.snr_db >= -100)) {
    detail::reject("--snr-db must be at least -100, but is ", request.snr_db);
  }
  std::vector<std::string> outputs{request.output};
  if (!request.side_by_side.empty()) outputs.push_back(request.side_by_side);
  for (const std::string& path : outputs) {
    if (extension_of(path) != ".png") detail::reject(path, ": the output must be a .png file");
    require_writable(path);
    require_distinct(path, request.input);
  }
  if (outputs.size() > 1 &&
      std::filesystem::weakly_canonical(std::filesystem::absolute(outputs[0])) ==
          std::filesystem::weakly_canonical(std::filesystem::absolute(outputs[1]))) {
    detail::reject("--side-by-side and --output must differ, but both are ", request.output);
  }
}

/// OAMP leaves the picture in white noise. Denoising that at several shifts, and averaging, removes
/// the marks of the wavelet's grid (cycle spinning).
Matrix<double> average_over_shifts(Wavelet<>& wavelet, Shape shape,
                                   const Recovery<Vector<double>>& result) {
  std::vector<GaussianMixture> priors;
  Index first = 0;
  for (const Index size : wavelet.band_sizes()) {
    const double power = result.input.segment(first, size).cwiseAbs2().mean();
    priors.push_back(GaussianMixture::sparse(0.5, std::max(power, result.input_variance)));
    first += size;
  }
  Grouped denoiser(Groups{wavelet.band_sizes()}, priors);
  for (int pass = 0; pass < 20; ++pass) denoiser.learn(result.input, result.input_variance);

  Matrix<double> noisy(shape.height, shape.width);
  wavelet.apply(result.input, Vector<double>::Map(noisy.data(), noisy.size()));
  Matrix<double> sum = Matrix<double>::Zero(shape.height, shape.width);
  Vector<double> coefficients(shape.size());
  Vector<double> denoised(shape.size());
  constexpr Index shifts = 8;
  for (Index k = 0; k < shifts; ++k) {
    // As k runs on, both offsets take every value, and every pair of parities comes up.
    const auto rolled = [](Index size, Index offset) {
      std::vector<Index> order(static_cast<std::size_t>(size));
      std::iota(order.begin(), order.end(), Index{0});
      std::rotate(order.begin(), order.begin() + offset % size, order.end());
      return order;
    };
    const std::vector<Index> rows = rolled(shape.height, k);
    const std::vector<Index> cols = rolled(shape.width, (k / 2 + 4 * (k % 2)));
    Matrix<double> shifted = noisy(rows, cols);
    auto pixels = Vector<double>::Map(shifted.data(), shifted.size());
    wavelet.apply_adjoint(pixels, coefficients);
    denoiser.denoise(coefficients, result.input_variance, denoised);
    wavelet.apply(denoised, pixels);
    sum(rows, cols) += shifted;
  }
  return sum / shifts;
}

Outcome measure_and_recover(const Matrix<double>& picture, const ImageRequest& request) {
  const Shape shape{picture.rows(), picture.cols()};
  const Index rows = std::max(1L, std::lround(request.ratio * double(shape.size())));
  auto sensing = PartialDct2d<>::random(rows, shape, request.seed);
  const Vector<double> pixels = picture.reshaped();
  const double power = pixels.squaredNorm() / double(shape.size());
  Random random(request.seed);
  const Vector<double> y = measure(
      sensing, pixels, power * noise_variance_at(request.snr_db, rows, shape.size()), random);

  // The iteration ends when its relative movement has fallen by about four decades.
  ProgressBar bar("recovering", 4);
  double done = 0;
  const auto show = [&](const Progress& progress) {
    bar.update(done = std::max(done, -std::log10(progress.change)));
  };
  const auto start = std::chrono::steady_clock::now();
  Wavelet wavelet(shape);
  const auto result =
      recover(compose(sensing, wavelet), y, Groups{wavelet.band_sizes()}, {.on_step = show});
  Matrix<double> recovered(shape.height, shape.width);
  wavelet.apply(result.estimate, Vector<double>::Map(recovered.data(), shape.size()));
  if (result.iterations > 0 && result.trustworthy())
    recovered = average_over_shifts(wavelet, shape, result);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  // The error that is reported is that of the file, which has 256 levels.
  recovered = (255 * recovered.array().max(0).min(1)).round() / 255;
  Outcome outcome{result, rows, picture, recovered, elapsed.count()};
  sensing.apply_adjoint(y / sensing.frame_bound(),
                        Vector<double>::Map(outcome.linear.data(), shape.size()));
  return outcome;
}

void print(const Matrix<double>& picture, const Outcome& outcome, bool json) {
  const double mse = mean_squared_error(outcome.recovered, picture);
  const double power = picture.squaredNorm() / double(picture.size());
  const nlohmann::ordered_json fields{
      {"status", to_string(outcome.report.status)},
      {"iterations", outcome.report.iterations},
      {"width", picture.cols()},
      {"height", picture.rows()},
      {"measurements", outcome.measurements},
      {"nmse_db", decibels(mse / power)},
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

int serve(const ImageRequest& request) {
  require_valid(request);
  const Matrix<double> picture =
      request.input.empty() ? test_picture() : read_picture(request.input);
  const Outcome outcome = measure_and_recover(picture, request);
  write_picture(request.output, outcome.recovered);
  if (!request.side_by_side.empty()) {
    Matrix<double> panels(picture.rows(), 3 * picture.cols());
    panels << picture, outcome.linear, outcome.recovered;
    write_picture(request.side_by_side, panels);
  }
  print(picture, outcome, request.json);
  return exit_success;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Measures a picture with a partial DCT, and recovers it with nothing known.",
               "oamp-image");
  app.footer("Exit status: 0, the picture is written; 2, bad input, and nothing was written.");
  ImageRequest request;
  app.add_option("picture", request.input, "A PNG or JPEG file; without one, a test picture");
  app.add_option("--output", request.output, "Where to write the recovered picture, as grey PNG")
      ->required();
  app.add_option("--ratio", request.ratio, "Measurements for each pixel")->capture_default_str();
  app.add_option("--snr-db", request.snr_db, "Of the measurements; inf means no noise")
      ->capture_default_str();
  app.add_option("--side-by-side", request.side_by_side,
                 "Also write the original, the linear estimate and the recovery as one PNG");
  app.add_option("--seed", request.seed, "For the signs, the rows and the noise")
      ->capture_default_str();
  app.add_flag("--json", request.json, "Print the report as one JSON object");
  return run_tool(app, argc, argv, [&] { return serve(request); });
}
