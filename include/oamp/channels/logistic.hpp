#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include <oamp/channels/log_concave.hpp>

namespace oamp {

/// y = 1 with probability 1 / (1 + exp(-z)), and otherwise 0 or -1: logistic regression. z is real.
class Logistic {
 public:
  static constexpr std::string_view outputs = "0 or 1, or else -1 or 1";

  /// See `Channel`.
  [[nodiscard]] static ChannelPosterior<double> posterior(double y, double mean, double variance) {
    const double sign = y > 0 ? 1 : -1;
    const ChannelPosterior<double> upward = detail::log_concave_posterior(
        Success{}, sign * mean, variance, sign * mean, sign * mean + variance);
    return {sign * upward.mean, upward.variance};
  }

  /// See `SampledChannel`. It gives 0 or 1.
  [[nodiscard]] static double sample(double z, Random& random) {
    return random.uniform() * (1 + std::exp(-z)) < 1 ? 1 : 0;
  }

  /// See `CheckedChannel`.
  [[nodiscard]] static bool accepts(double y) { return y == 0 || std::abs(y) == 1; }
  /// A y with both 0 and -1 has three classes.
  [[nodiscard]] static bool accepts_together(double least, double y) {
    return least >= 0 || y != 0;
  }

 private:
  struct Success {
    static double softplus(double z) {
      return std::max(z, 0.0) + std::log1p(std::exp(-std::abs(z)));
    }

    [[nodiscard]] static detail::Bend bend(double z) {
      const double rare = 1 / (1 + std::exp(std::abs(z)));
      return {z > 0 ? -rare : rare - 1, rare * (1 - rare)};
    }
    [[nodiscard]] static double rise(double z, double step) {
      return softplus(-z - step) - softplus(-z);
    }
  };
};

}  // namespace oamp
