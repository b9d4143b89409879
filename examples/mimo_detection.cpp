// Detects 10,000 frames of 16-QAM on a 16 x 16 link, each frame with its own channel.
#include <iostream>

#include <oamp/detection/mimo_detector.hpp>
#include <oamp/simulate/mimo_frames.hpp>

int main() {
  using namespace oamp;

  // Any std::vector of Eigen matrices will do for the channels, with one column of y for each.
  const MimoLink link{.antennas = 16, .streams = 16, .snr_db = 21};
  const auto frames = draw_mimo_frames<float>(link, Constellation::qam(16), 10'000, /*seed=*/1);
  const double n0 = frames.noise_variance;

  MimoDetector<float> detector{Constellation::qam(16)};
  auto soft = detector.detect(frames.channels, frames.y, {.noise_variance = n0});

  MimoDetector<float> linear{Constellation::qam(16), {.method = MimoMethod::lmmse}};
  auto rough = linear.detect(frames.channels, frames.y, {.noise_variance = n0});

  const double errors = frames.symbol_errors(soft).mean();
  const double linear_errors = frames.symbol_errors(rough).mean();
  std::cout << "symbol error rate: " << errors / 16 << " (LMMSE " << linear_errors / 16 << ")\n"
            << "first symbol: " << soft.symbols(0, 0) << ", sent " << frames.symbols(0, 0) << '\n'
            << "its LLRs: " << soft.llr.col(0).head(4).transpose() << '\n';
  return errors < linear_errors ? 0 : 1;
}
