// oamp-sphere-race: the default's soft output against IT++'s hard sphere decoder, at 4 x 4 16-QAM,
// on one thread each. IT++ gets its real-valued problems ready-made, and its best starting radius.
#include <itpp/comm/modulator_nd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <iomanip>
#include <iostream>
#include <vector>

#include <oamp/detection/mimo_detector.hpp>
#include <oamp/simulate/mimo_frames.hpp>

namespace {

using namespace oamp;

constexpr int size = 4;
constexpr int problems = 4096;

/// The best of a few runs, for each problem.
template <std::invocable Work>
double microseconds(const Work& work) {
  double best = detail::infinity;
  for (int run = 0; run < 7; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count() / problems);
  }
  return best;
}

void race(double snr_db) {
  const Constellation qam = Constellation::qam(16);
  const auto frames = draw_mimo_frames<float>({size, size, snr_db}, qam, problems, 1);
  MimoDetector<float> detector{qam};
  MimoResult<float> result;
  const double ours = microseconds(
      [&] { detector.detect(frames.channels, frames.y, {frames.noise_variance}, result); });

  // IT++'s levels have unit power on each axis.
  const double gain = std::sqrt(0.5);
  std::vector<itpp::mat> channels;
  std::vector<itpp::vec> received;
  for (Index k = 0; const Eigen::MatrixXcf& h : frames.channels) {
    Eigen::MatrixXf real(2 * size, 2 * size + 1);
    const auto y = frames.y.col(k++);
    real << h.real(), -h.imag(), y.real(), h.imag(), h.real(), y.imag();
    const Eigen::MatrixXd wide = real.cast<double>();
    channels.push_back(gain * itpp::mat(wide.data(), 2 * size, 2 * size, /*row_major=*/false));
    received.emplace_back(&wide(0, 2 * size), 2 * size);
  }
  itpp::ND_UPAM decoder(2 * size, 4);
  std::vector<itpp::QLLRvec> bits(problems);
  double theirs = detail::infinity;
  for (const double radii : {1.0, 1.5, 2.0, 4.0}) {
    const double radius = radii * std::sqrt(size * frames.noise_variance);
    theirs =
        std::min(theirs, microseconds([&] {
                   for (std::size_t k = 0; k < bits.size(); ++k) {
                     decoder.sphere_decoding(received[k], channels[k], radius, 1e3, 1.5, bits[k]);
                   }
                 }));
  }

  int their_errors = 0;
  for (Index k = 0; k < problems; ++k) {
    const itpp::vec x = gain * decoder.modulate_bits(bits[static_cast<std::size_t>(k)] < 0);
    for (int i = 0; i < size; ++i) {
      const std::complex<double> sent = frames.symbols(i, k);
      their_errors += std::abs(std::complex(x[i], x[size + i]) - sent) > 0.1 ? 1 : 0;
    }
  }
  std::cout << std::setprecision(3) << "| " << snr_db << " | " << ours << " | " << theirs << " | "
            << theirs / ours << " | " << std::lround(frames.symbol_errors(result).sum()) << " | "
            << their_errors << " |\n";
}

}  // namespace

int main() {
  Eigen::setNbThreads(1);
  std::cout << "| SNR, dB | Default, µs | IT++, µs | Ratio | Symbol errors: default | IT++ |\n"
               "|---|---|---|---|---|---|\n";
  for (const double snr_db : {12, 17, 22}) race(snr_db);
}
