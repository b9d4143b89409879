#pragma once

#include <algorithm>
#include <cmath>

#include <oamp/core/types.hpp>

namespace oamp::tools {

/// An error rate and its 95% confidence interval.
struct Rate {
  double value = 0;
  double low = 0;
  double high = 1;
};

/// Wrong symbols, or bits, counted frame by frame.
struct ErrorCount {
  /// Symbols or bits in a frame.
  Index frame_size = 1;
  Index frames = 0;
  Index frames_in_error = 0;
  double errors = 0;
  double squared_errors = 0;

  void add(const Eigen::ArrayXd& errors_by_frame) {
    frames += errors_by_frame.size();
    frames_in_error += (errors_by_frame > 0).count();
    errors += errors_by_frame.sum();
    squared_errors += errors_by_frame.square().sum();
  }

  /// Wilson's interval. Errors come in bursts, so the trials are not the symbols: their number is
  /// that of independent trials with the variance seen between frames. One wholly wrong frame is
  /// added to that variance, since a short run may have met no large burst.
  [[nodiscard]] Rate rate() const {
    const auto count = static_cast<double>(frames);
    const auto size = static_cast<double>(frame_size);
    const double p = errors / (count * size);
    const double burst = (squared_errors + size * size) / (errors + size);
    const double design_effect = p < 1 ? std::clamp((burst - p * size) / (1 - p), 1.0, size) : size;
    const double trials = count * size / design_effect;

    const double spread = 1.96 * 1.96 / trials;
    const double high =
        (p + spread / 2 + std::sqrt(spread * (p * (1 - p) + spread / 4))) / (1 + spread);
    return {p, p * p / ((1 + spread) * high), high};
  }
};

}  // namespace oamp::tools
