#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/core/random.hpp>
#include <oamp/denoisers/constellation.hpp>
#include <oamp/detection/options.hpp>
#include <oamp/simulate/signals.hpp>

namespace oamp {

/// A Rayleigh-fading link: H has CN(0, 1 / antennas) entries and is new in every frame.
struct MimoLink {
  Index antennas = 1;
  Index streams = 1;
  /// E|H x|^2 / E|n|^2, in decibels.
  double snr_db = 10;
  /// Elements i and j of either array are correlated by correlation^|i - j| (the Kronecker model).
  double correlation = 0;
  /// The first stream arrives this many decibels above the last, and the others evenly between.
  /// Their mean power stays the same.
  double power_spread_db = 0;

  /// E|n|^2 at each antenna.
  [[nodiscard]] double noise_variance(double signal_power = 1) const {
    return noise_variance_at(snr_db, antennas, streams, signal_power);
  }
};

/// Problems for a `MimoDetector`, and their answers.
template <std::floating_point Real>
struct MimoFrames {
  std::vector<Matrix<std::complex<Real>>> channels{};
  Matrix<std::complex<Real>> y{};  ///< One column for each channel.
  double noise_variance = 0;       ///< At each antenna.
  /// What was sent, laid out like `MimoResult::symbols` and `MimoResult::llr`.
  Matrix<std::complex<Real>> symbols{};
  Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic> bits{};

  /// The number of wrong symbols in each frame.
  [[nodiscard]] Eigen::ArrayXd symbol_errors(const MimoResult<Real>& result) const {
    return (result.symbols.array() != symbols.array()).colwise().count().template cast<double>();
  }

  /// The number of bits in each frame whose LLR has the wrong sign; 0 counts as bit 0.
  [[nodiscard]] Eigen::ArrayXd bit_errors(const MimoResult<Real>& result) const {
    return ((result.llr.array() < 0) != bits).colwise().count().template cast<double>();
  }

  /// What the LLRs of each frame tell a decoder that believes them, in bits for each bit sent:
  /// the mean of 1 - log2(1 + exp(-LLR)), with the sign that makes a right LLR positive.
  [[nodiscard]] Eigen::ArrayXd information(const MimoResult<Real>& result) const {
    const Eigen::ArrayXXd margin =
        result.llr.array().template cast<double>() * (1 - 2 * bits.template cast<double>());
    const Eigen::ArrayXXd loss = (-margin).max(0) + (-margin.abs()).exp().log1p();
    return 1 - loss.colwise().mean() / std::numbers::ln2;
  }
};

namespace detail {

/// A first-order recursion, which correlates columns i and j by correlation^|i - j|.
template <Dense M>
void correlate_columns(M&& matrix, double correlation) {
  using Real = RealOf<ScalarOf<M>>;
  const auto kept = static_cast<Real>(correlation);
  const auto fresh = static_cast<Real>(std::sqrt(1 - square(correlation)));
  for (Index j = 1; correlation != 0 && j < matrix.cols(); ++j) {
    matrix.col(j) = kept * matrix.col(j - 1) + fresh * matrix.col(j);
  }
}

}  // namespace detail

/// Frames `first` to `first + count - 1` of a seed's sequence, with uniformly random bits. A frame
/// has the same channel, bits and unscaled noise at every SNR and in every batch.
template <std::floating_point Real>
MimoFrames<Real> draw_mimo_frames(const MimoLink& link, const Constellation& constellation,
                                  Index count, std::uint64_t seed, Index first = 0) {
  using Complex = std::complex<Real>;
  const Index antennas = detail::require_count("antennas", link.antennas);
  const Index streams = detail::require_count("streams", link.streams);
  detail::require_count("count", count);
  if (!(std::abs(link.correlation) <= 1)) {
    detail::reject("correlation must be from -1 to 1, but is ", link.correlation);
  }
  detail::require_non_negative("power_spread_db", link.power_spread_db);
  const int bits = constellation.bits_per_symbol();
  Eigen::ArrayXd powers(streams);
  for (Index i = 0; i < streams; ++i) {
    const double place = detail::ratio(i, std::max<Index>(streams - 1, 1));
    powers[i] = std::pow(10, -place * link.power_spread_db / 10);
  }
  powers /= powers.mean();

  MimoFrames<Real> frames;
  frames.noise_variance = link.noise_variance(detail::square(constellation.amplitude()));
  detail::require_non_negative("the noise variance that snr_db gives", frames.noise_variance);
  frames.channels.resize(static_cast<std::size_t>(count));
  frames.y.resize(antennas, count);
  frames.symbols.resize(streams, count);
  frames.bits.resize(streams * bits, count);

  const int workers = detail::workers_for(count * antennas * streams, 1 << 14);
  detail::for_each_block(count, 1, workers, [&](Block block) {
    const Index k = block.offset;
    Random random(seed, static_cast<std::uint64_t>(first + k));
    Matrix<Complex>& h = frames.channels[static_cast<std::size_t>(k)];
    h = random.normal<Complex>(antennas, streams);
    h *= 1 / std::sqrt(static_cast<Real>(antennas));
    detail::correlate_columns(h, link.correlation);
    detail::correlate_columns(h.transpose(), link.correlation);

    frames.y.col(k) =
        static_cast<Real>(std::sqrt(frames.noise_variance)) * random.normal<Complex>(antennas, 1);
    for (Index i = 0; i < streams; ++i) {
      h.col(i) *= static_cast<Real>(std::sqrt(powers[i]));
      const Index label = random.below(constellation.size());
      frames.symbols(i, k) = Complex(constellation.point(label));
      frames.y.col(k) += frames.symbols(i, k) * h.col(i);
      for (int b = 0; b < bits; ++b) {
        frames.bits(i * bits + b, k) = ((label >> (bits - 1 - b)) & 1) != 0;
      }
    }
  });
  return frames;
}

}  // namespace oamp
