#pragma once

#include <oamp/core/signal_law.hpp>
#include <oamp/denoisers/array_denoiser.hpp>

namespace oamp {

/// The posterior mean for a zero-mean Gaussian prior. With it, OAMP is the linear MMSE estimator.
class Gaussian {
 public:
  static constexpr bool separable = true;
  static constexpr bool phase_equivariant = true;
  static constexpr bool complex_signals = true;

  Gaussian() = default;
  /// `signal_power` is E|x|^2.
  explicit Gaussian(double signal_power)
      : signal_power_(detail::require_positive("signal_power", signal_power)) {}

  [[nodiscard]] double signal_power() const { return signal_power_; }
  [[nodiscard]] SignalLaw law() const { return SignalLaw({{1, 0, signal_power_}}); }

  /// See `Denoiser`.
  template <Dense In, detail::OutputFor<In> Out>
  double denoise(const In& r, double variance, Out&& out) const {
    using S = ScalarOf<In>;
    const double gain = signal_power_ / (signal_power_ + variance);
    const auto kernel = [&](detail::ChunkIn<S> in, detail::ChunkOut<S> mean) {
      mean = in * static_cast<RealOf<S>>(gain);
      return gain * static_cast<double>(in.size());
    };
    return detail::sum_over_chunks<S>(r, variance, out, kernel);
  }

 private:
  double signal_power_ = 1;
};

}  // namespace oamp
