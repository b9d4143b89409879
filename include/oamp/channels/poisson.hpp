#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include <oamp/channels/log_concave.hpp>

namespace oamp {

/// y is a Poisson count with the mean exp(z): regression with a log link. z is real.
class Poisson {
 public:
  static constexpr std::string_view outputs = "a count: a whole number from 0 to 2^53";

  /// See `Channel`.
  [[nodiscard]] static ChannelPosterior<double> posterior(double y, double mean, double variance) {
    // The mode solves exp(z) = y + (mean - z) / variance, which bounds it on both sides.
    const double low = y > 0 ? std::min(mean, std::log(y)) : std::min(mean, 0.0) - variance;
    const double high = std::log1p(y + std::max(mean, 0.0) / variance);
    return detail::log_concave_posterior(Count{y}, mean, variance, low,
                                         std::max(low, std::min(high, mean + variance * y)));
  }

  /// See `SampledChannel`. The time grows as the log of the mean.
  [[nodiscard]] static double sample(double z, Random& random) {
    double rate = std::exp(std::min(z, std::log(largest) - 1));
    double count = 0;
    // The time of the m-th arrival is a gamma variable, and with m at half the rate it is all but
    // never past the end.
    while (rate > 400) {
      const double arrivals = std::floor(rate / 2);
      count += arrivals;
      rate = std::max(rate - gamma(arrivals, random), 0.0);
    }
    const double end = std::exp(-rate);
    for (double product = random.uniform(); product > end; product *= random.uniform()) ++count;
    return count;
  }

  /// See `CheckedChannel`.
  [[nodiscard]] static bool accepts(double y) {
    return y >= 0 && y <= largest && y == std::floor(y);
  }

 private:
  static constexpr double largest = 0x1p53;

  struct Count {
    double y;

    [[nodiscard]] detail::Bend bend(double z) const { return {std::exp(z) - y, std::exp(z)}; }
    [[nodiscard]] double rise(double z, double step) const {
      const double growth =
          step < 1 ? std::exp(z) * std::expm1(step) : std::exp(z + step) - std::exp(z);
      return growth - y * step;
    }
  };

  /// Marsaglia and Tsang's method.
  static double gamma(double shape, Random& random) {
    const double centre = shape - 1.0 / 3;
    while (true) {
      const double normal = random.normal();
      const double excess = normal / std::sqrt(9 * centre);
      const double gain = std::pow(1 + excess, 3);
      const double bound = normal * normal / 2 +
                           centre * (3 * std::log1p(excess) - excess * (3 + excess * (3 + excess)));
      if (gain > 0 && std::log(random.uniform()) < bound) return centre * gain;
    }
  }
};

}  // namespace oamp
