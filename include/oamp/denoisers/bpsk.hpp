#pragma once

#include <array>
#include <cmath>

#include <oamp/core/errors.hpp>
#include <oamp/core/signal_law.hpp>
#include <oamp/core/types.hpp>
#include <oamp/denoisers/discrete_posterior.hpp>

namespace oamp {

/// The posterior mean of x = +-sqrt(signal_power), each with probability 1/2. Under complex
/// measurements the symbols stay real.
class Bpsk {
 public:
  static constexpr bool separable = true;
  static constexpr bool complex_signals = true;
  static constexpr bool finite_alphabet = true;

  /// x = +-1.
  Bpsk() = default;
  explicit Bpsk(double signal_power)
      : amplitude_(std::sqrt(detail::require_positive("signal_power", signal_power))) {}

  /// Two point masses.
  [[nodiscard]] SignalLaw law() const {
    return SignalLaw({{.mean = amplitude_}, {.mean = -amplitude_}});
  }

  /// The real part of r is denoised alone, so state evolution integrates along lines.
  [[nodiscard]] static bool splits_by_axis() { return true; }

  /// Writes E[x | r] and returns the sum of var[x | r] / `variance`.
  template <Dense In, Dense Out>
  double denoise(const In& r, double variance, Out&& out) const {
    using S = ScalarOf<In>;
    static constexpr std::array<detail::Atom<RealOf<S>>, 2> signs{{{{1, 0}}, {{-1, 0}}}};
    return detail::denoise_atoms<S>(signs, detail::Geometry::line, amplitude_, r, variance, out);
  }

 private:
  double amplitude_ = 1;
};

}  // namespace oamp
