#pragma once

#include <cmath>
#include <string_view>

#include <oamp/channels/quantizer.hpp>

namespace oamp {

/// y = sign(z + n), on each axis of complex data: 1-bit sensing. Without noise it hides the size of
/// x, which then comes from the prior alone.
class Sign : public Quantizer {
 public:
  static constexpr bool scale_blind = true;
  static constexpr std::string_view outputs = "-1 or 1 (on each axis, if complex)";

  /// `noise_variance` is E|n|^2.
  explicit Sign(std::optional<double> noise_variance = std::nullopt)
      : Quantizer({0.0}, noise_variance) {}

  /// See `CheckedChannel`.
  template <DoubleNumber Z>
  [[nodiscard]] bool accepts(Z y) const {
    return std::abs(std::real(y)) == 1 && (!is_complex<Z> || std::abs(std::imag(y)) == 1);
  }
};

}  // namespace oamp
