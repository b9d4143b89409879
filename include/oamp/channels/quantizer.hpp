#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string_view>
#include <vector>

#include <oamp/channels/channel.hpp>
#include <oamp/core/truncated_normal.hpp>

namespace oamp {

/// y tells which cell z + n lies in; each axis of complex data has its own. A cell runs from one
/// threshold up to, but not including, the next. y may be any value in the cell, such as the
/// converter's output level; it is not the cell's number.
class Quantizer : public detail::InputNoise {
 public:
  /// The most bits that `uniform` takes.
  static constexpr int max_bits = 16;

  /// `thresholds` increase strictly. `noise_variance` is E|n|^2, over both axes.
  explicit Quantizer(const std::vector<double>& thresholds,
                     std::optional<double> noise_variance = std::nullopt)
      : InputNoise(noise_variance), edges_{-detail::infinity} {
    detail::require_count("the number of thresholds", std::ssize(thresholds));
    for (std::size_t i = 0; i < thresholds.size(); ++i) {
      if (!std::isfinite(thresholds[i])) {
        detail::reject("thresholds[", i, "] must be finite, but is ", thresholds[i]);
      }
      if (thresholds[i] <= edges_.back()) {
        detail::reject("thresholds must increase, but thresholds[", i, "] is ", thresholds[i],
                       " after ", edges_.back());
      }
      edges_.push_back(thresholds[i]);
    }
    edges_.push_back(detail::infinity);
  }

  /// 2^bits cells of width `step` about zero; the outer two are unbounded.
  static Quantizer uniform(int bits, double step,
                           std::optional<double> noise_variance = std::nullopt) {
    if (bits < 1 || bits > max_bits) {
      detail::reject("bits must be between 1 and ", max_bits, ", but is ", bits);
    }
    detail::require_positive("step", step);
    const int half = 1 << static_cast<unsigned>(bits - 1);
    std::vector<double> thresholds;
    for (int k = 1 - half; k < half; ++k) thresholds.push_back(k * step);
    return Quantizer(thresholds, noise_variance);
  }

  /// The thresholds, between -infinity and +infinity.
  [[nodiscard]] const std::vector<double>& edges() const { return edges_; }

  /// The number of the cell that holds `value`: it runs from that entry of `edges()` to the next.
  [[nodiscard]] std::size_t cell(double value) const {
    const auto first = edges_.begin() + 1;
    return static_cast<std::size_t>(std::upper_bound(first, edges_.end() - 1, value) - first);
  }

  /// See `Channel`.
  template <DoubleNumber Z>
  [[nodiscard]] ChannelPosterior<Z> posterior(std::type_identity_t<Z> y, Z mean,
                                              double variance) const {
    return remove_noise(mean, variance, [&](double total) -> ChannelPosterior<Z> {
      const double deviation = std::sqrt(total / detail::axes<Z>);
      const ChannelPosterior<double> re = on_axis(std::real(y), std::real(mean), deviation);
      if constexpr (is_complex<Z>) {
        const ChannelPosterior<double> im = on_axis(y.imag(), mean.imag(), deviation);
        return {{re.mean, im.mean}, re.variance + im.variance};
      } else {
        return re;
      }
    });
  }

  /// See `SampledChannel`. It gives the middle of the cell, taking the outer cells to be as wide
  /// as their neighbours.
  template <DoubleNumber Z>
  [[nodiscard]] Z sample(Z z, Random& random) const {
    const Z noisy = add_noise(z, random);
    if constexpr (is_complex<Z>) {
      return {level(noisy.real()), level(noisy.imag())};
    } else {
      return level(noisy);
    }
  }

 private:
  [[nodiscard]] ChannelPosterior<double> on_axis(double y, double mean, double deviation) const {
    const std::size_t k = cell(y);
    const detail::TruncatedNormal inside = detail::truncated_normal(
        (edges_[k] - mean) / deviation, (edges_[k + 1] - mean) / deviation);
    return {mean + deviation * inside.mean, deviation * deviation * inside.variance};
  }

  [[nodiscard]] double level(double value) const {
    const std::size_t k = cell(value);
    const std::size_t last = edges_.size() - 2;
    if (last == 1)
      return edges_[1] + (k == 0 ? -1 : 1) * (edges_[1] == 0 ? 1 : std::abs(edges_[1]));
    if (k == 0) return edges_[1] - (edges_[2] - edges_[1]) / 2;
    if (k == last) return edges_[last] + (edges_[last] - edges_[last - 1]) / 2;
    return (edges_[k] + edges_[k + 1]) / 2;
  }

  std::vector<double> edges_;
};

}  // namespace oamp
