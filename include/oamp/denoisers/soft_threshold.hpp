#pragma once

#include <cmath>

#include <oamp/denoisers/array_denoiser.hpp>

namespace oamp {

/// Soft thresholding (47), which needs no prior. A complex entry shrinks along its own direction.
class SoftThreshold {
 public:
  static constexpr bool separable = true;
  static constexpr bool phase_equivariant = true;
  static constexpr bool complex_signals = true;

  SoftThreshold() = default;
  /// The threshold is `multiplier` times the standard deviation of the noise in r.
  explicit SoftThreshold(double multiplier)
      : multiplier_(detail::require_positive("the threshold multiplier", multiplier)) {}

  [[nodiscard]] double multiplier() const { return multiplier_; }

  /// See `Denoiser`.
  template <Dense In, detail::OutputFor<In> Out>
  double denoise(const In& r, double variance, Out&& out) const {
    using S = ScalarOf<In>;
    using Real = RealOf<S>;
    const auto threshold = static_cast<Real>(multiplier_ * std::sqrt(variance));
    const auto kernel = [&](detail::ChunkIn<S> in, detail::ChunkOut<S> estimate) -> double {
      if constexpr (is_complex<S>) {
        const detail::Chunk<Real> energy = (in * (1 / threshold)).abs2().max(1);
        const detail::Chunk<Real> kept = 1 - energy.sqrt().inverse();
        estimate = in * kept;
        // The Wirtinger slope above the threshold is 1 - threshold / (2 |r|).
        return (static_cast<double>((kept > 0).count()) + kept.sum()) / 2;
      } else {
        estimate = in - in.max(-threshold).min(threshold);
        return static_cast<double>((estimate != 0).count());
      }
    };
    return detail::sum_over_chunks<S>(r, variance, out, kernel);
  }

 private:
  double multiplier_ = 1;
};

}  // namespace oamp
