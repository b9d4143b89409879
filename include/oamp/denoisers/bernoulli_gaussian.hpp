#pragma once

#include <algorithm>
#include <cmath>

#include <oamp/core/signal_law.hpp>
#include <oamp/denoisers/array_denoiser.hpp>

namespace oamp {

/// The posterior mean for the prior (43): an entry is zero, or with probability `sparsity`
/// Gaussian.
class BernoulliGaussian {
 public:
  static constexpr bool separable = true;
  static constexpr bool phase_equivariant = true;
  static constexpr bool complex_signals = true;

  /// `signal_power` is E|x|^2 over all entries, the zeros included.
  explicit BernoulliGaussian(double sparsity, double signal_power = 1)
      : sparsity_(detail::require_fraction("sparsity", sparsity)),
        signal_power_(detail::require_positive("signal_power", signal_power)),
        prior_log_odds_(std::log(sparsity) - std::log1p(-sparsity)) {}

  [[nodiscard]] double sparsity() const { return sparsity_; }
  [[nodiscard]] double signal_power() const { return signal_power_; }

  [[nodiscard]] SignalLaw law() const {
    return SignalLaw({{1 - sparsity_, 0, 0}, {sparsity_, 0, signal_power_ / sparsity_}});
  }

  /// See `Denoiser`.
  template <Dense In, detail::OutputFor<In> Out>
  double denoise(const In& r, double variance, Out&& out) const {
    using S = ScalarOf<In>;
    using Real = RealOf<S>;
    constexpr double half_axes = 0.5 * detail::axes<S>;
    // Log-odds beyond these decide nothing more, and would bring denormals or overflow.
    constexpr double certain = std::same_as<Real, float> ? 25 : 50;
    constexpr double impossible = std::same_as<Real, float> ? -60 : -600;

    const double snr = signal_power_ / (sparsity_ * variance);
    const double gain = snr / (1 + snr);
    const double log_odds_at_zero =
        std::clamp(prior_log_odds_ - half_axes * std::log1p(snr), impossible, certain);
    const auto per_amplitude = static_cast<Real>(std::sqrt(gain / variance));
    const auto most_energy = static_cast<Real>((certain - log_odds_at_zero) / half_axes);

    const auto kernel = [&](detail::ChunkIn<S> in, detail::ChunkOut<S> mean) {
      const detail::Chunk<Real> energy = (in * per_amplitude).abs2().min(most_energy);
      const detail::Chunk<Real> odds_against = detail::bounded_exp(
          static_cast<Real>(-log_odds_at_zero) - static_cast<Real>(half_axes) * energy);
      const detail::Chunk<Real> active = (1 + odds_against).inverse();
      mean = in * (active * static_cast<Real>(gain));
      // The posterior variance over gain * variance, as a sum of positive terms.
      return (active * (1 + odds_against * active * energy)).sum();
    };
    return gain * detail::sum_over_chunks<S>(r, variance, out, kernel);
  }

 private:
  double sparsity_;
  double signal_power_;
  double prior_log_odds_;
};

}  // namespace oamp
