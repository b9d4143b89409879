// oamp-link: the SNR at which a coded MIMO link loses one block in ten, for each detector.
//
// The code is that of IEEE 802.11: convolutional, with 64 states, at rate 1/2 or punctured to 3/4.
// A block has 1536 interleaved bits, and each vector of symbols has its own Rayleigh channel.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <optional>
#include <vector>

#include <oamp/detection/mimo_detector.hpp>
#include <oamp/simulate/exact_detection.hpp>
#include <oamp/simulate/mimo_frames.hpp>

namespace {

using namespace oamp;

constexpr Index block_bits = 1536;
constexpr Index blocks = 500;
constexpr double target_rate = 0.1;

struct Code {
  const char* rate;
  std::vector<bool> sent;  ///< Which of the encoder's outputs are sent, in a repeating pattern.
};

struct Row {
  MimoLink link;
  Index order;
  bool exact;  ///< Whether the exact detector is quick enough.
};

/// Whether the Viterbi decoder fails, given LLRs that are positive where they are right. The frames
/// carry random bits, which stand for a codeword after a scrambler. The code is linear, so that
/// word may as well be zero, and it is lost if another path is more likely.
bool block_is_lost(const Code& code, const Eigen::ArrayXf& margins) {
  constexpr unsigned states = 64;
  constexpr std::array<unsigned, 2> generators{0133, 0171};
  constexpr float unreached = 1e30F;
  std::array<float, states> costs{};
  std::fill(costs.begin() + 1, costs.end(), unreached);
  std::size_t output = 0;
  for (Index used = 0; used < margins.size();) {
    std::array<float, 2> of_one{};
    for (float& cost : of_one) cost = code.sent[output++ % code.sent.size()] ? margins[used++] : 0;
    std::array<float, states> next{};
    next.fill(unreached);
    // The newest bit of the encoder's register is its highest.
    for (unsigned bits = 0; bits < 2 * states; ++bits) {
      float cost = costs[bits % states];
      for (std::size_t i = 0; i < 2; ++i) {
        cost += std::popcount(bits & generators[i]) % 2 == 1 ? of_one[i] : 0;
      }
      next[bits / 2] = std::min(next[bits / 2], cost);
    }
    costs = next;
  }
  return costs[0] < 0;
}

/// The share of blocks lost. No method means exact max-log. Every call sees the same channels,
/// bits, interleavers and unscaled noise.
double block_error_rate(const Row& row, const Code& code, std::optional<MimoMethod> method,
                        double snr_db) {
  const Constellation qam = Constellation::qam(row.order);
  MimoLink link = row.link;
  link.snr_db = snr_db;
  MimoDetector<float> detector{qam, {method.value_or(MimoMethod::automatic)}};
  constexpr Index blocks_at_once = 50;
  const Index count = blocks_at_once * block_bits / (link.streams * qam.bits_per_symbol());
  Random random(2);
  int lost = 0;
  for (Index batch = 0; batch < blocks / blocks_at_once; ++batch) {
    const auto frames = draw_mimo_frames<float>(link, qam, count, 1, batch * count);
    const auto result = method ? detector.detect(frames.channels, frames.y, {frames.noise_variance})
                               : detect_exactly(frames, qam);
    const Eigen::ArrayXXf margins = result.llr.array() * (1 - 2 * frames.bits.cast<float>());
    for (Index first = 0; first < margins.size(); first += block_bits) {
      Eigen::ArrayXf block = margins.reshaped().segment(first, block_bits);
      for (Index i = 1; i < block_bits; ++i) std::swap(block[i], block[random.below(i + 1)]);
      lost += block_is_lost(code, block) ? 1 : 0;
    }
  }
  return std::max<double>(lost, 0.5) / blocks;
}

/// Brackets the target from `guess`, halves the bracket down to a decibel, and interpolates.
double threshold(const Row& row, const Code& code, std::optional<MimoMethod> method, double guess) {
  struct Point {
    double snr_db;
    double excess;  // the log of the rate over the target
  };
  std::optional<Point> low;
  std::optional<Point> high;
  double snr_db = guess;
  for (double step = 1; !low || !high || high->snr_db - low->snr_db > 1; step *= 2) {
    const double excess = std::log(block_error_rate(row, code, method, snr_db) / target_rate);
    (excess > 0 ? low : high) = Point{snr_db, excess};
    snr_db = !low ? snr_db - step : !high ? snr_db + step : (low->snr_db + high->snr_db) / 2;
  }
  return std::lerp(low->snr_db, high->snr_db, low->excess / (low->excess - high->excess));
}

void print_row(const Row& row, const Code& code) {
  constexpr double first_guess_db = 20;
  const double ours = threshold(row, code, MimoMethod::automatic, first_guess_db);
  std::cout << std::defaultfloat << std::setprecision(3) << "| " << row.link.antennas << " × "
            << row.link.streams << " | " << row.order << " | " << row.link.correlation << " | "
            << row.link.power_spread_db << " | " << code.rate << " | " << std::fixed
            << std::setprecision(1) << ours << " | ";
  if (row.exact) std::cout << threshold(row, code, std::nullopt, std::round(ours));
  for (const MimoMethod method : {MimoMethod::ep, MimoMethod::lmmse}) {
    std::cout << " | " << threshold(row, code, method, std::round(ours));
  }
  std::cout << " |" << std::endl;
}

}  // namespace

int main() {
  const std::vector<Code> codes{{"1/2", {true}}, {"3/4", {true, true, true, false, false, true}}};
  const std::vector<Row> rows{{{.antennas = 2, .streams = 2}, 64, true},
                              {{.antennas = 2, .streams = 2, .correlation = 0.9}, 64, true},
                              {{.antennas = 4, .streams = 4}, 64, true},
                              {{.antennas = 4, .streams = 4, .correlation = 0.9}, 64, true},
                              {{.antennas = 4, .streams = 4, .correlation = 0.9}, 16, true},
                              {{.antennas = 8, .streams = 8}, 16, false},
                              {{.antennas = 16, .streams = 16}, 16, false},
                              {{.antennas = 128, .streams = 64, .power_spread_db = 20}, 16, false}};
  std::cout
      << "| Nr × Nt | QAM | Correlation | Spread, dB | Rate | Default | Exact | EP | LMMSE |\n"
         "|---|---|---|---|---|---|---|---|---|\n";
  for (const Row& row : rows) {
    for (const Code& code : codes) print_row(row, code);
  }
}
