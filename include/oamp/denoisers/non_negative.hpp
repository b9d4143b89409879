#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>

#include <oamp/core/truncated_normal.hpp>
#include <oamp/denoisers/gaussian_mixture.hpp>
#include <oamp/denoisers/scale_mixture.hpp>

namespace oamp {

/// The posterior mean for entries that are zero or half-normal, and so real and never negative.
class NonNegative {
  using Values = detail::ScaleMixture::Values;

 public:
  static constexpr bool separable = true;
  static constexpr bool complex_signals = true;
  static constexpr bool real_valued = true;

  /// With three scales, all of whose parameters are learned.
  NonNegative() = default;
  /// With one scale, as stated. `signal_power` is E x^2 over all entries, the zeros included.
  explicit NonNegative(double sparsity, double signal_power = 1)
      : scales_(sparsity, signal_power) {}

  /// See `Prior`.
  [[nodiscard]] double mean() const {
    double sum = 0;
    for (std::size_t k = 1; k < scales_.count; ++k) {
      sum += scales_.weights[k] * std::sqrt(2 * scales_.powers[k] / std::numbers::pi);
    }
    return sum;
  }
  [[nodiscard]] double variance() const { return scales_.power() - detail::square(mean()); }
  template <Dense Out>
  void draw(Out&& x, Random& random) const {
    for (Index j = 0; j < x.size(); ++j) {
      const double scale = scales_.draw_scale(random);
      x(j) = RealOf<ScalarOf<Out>>(scale * std::abs(random.normal()));
    }
  }

  /// Starts the learning at this scale.
  void guess(double sparsity, double signal_power) { scales_.guess(sparsity, signal_power); }

  /// Moves x to the nearest vector that is not negative.
  template <Dense Out>
  void project(Out&& x) const {
    for (Index j = 0; j < x.size(); ++j) x(j) = std::max(std::real(x(j)), RealOf<ScalarOf<Out>>(0));
  }

  /// See `Denoiser`.
  template <Dense In, detail::OutputFor<In> Out>
  double denoise(const In& r, double variance, Out&& out) const {
    detail::require_size("the length of out", out.size(), r.size());
    double spread = 0;
    for (Index j = 0; j < r.size(); ++j) {
      const Entry entry = weigh(r(j), variance);
      out(j) = RealOf<ScalarOf<In>>(entry.mean);
      spread += entry.variance;
    }
    return spread / variance;
  }

  /// As `GaussianMixture::posterior`.
  template <Dense In, Number S = ScalarOf<In>>
  [[nodiscard]] Posterior<S> posterior(const In& r, double variance, double resolution = 0) const {
    Posterior<S> all{Vector<S>(r.size()), Vector<RealOf<S>>(r.size()),
                     Vector<RealOf<S>>::Zero(r.size())};
    for (Index j = 0; j < r.size(); ++j) {
      const Entry entry = weigh(r(j), variance);
      all.mean(j) = RealOf<S>(entry.mean);
      all.variance(j) = RealOf<S>(entry.variance);
      for (std::size_t k = 1; k < scales_.count; ++k) {
        if (scales_.powers[k] > resolution * variance)
          all.nonzero_probability(j) += RealOf<S>(entry.shares[k]);
      }
    }
    return all;
  }

  /// One step of expectation maximisation on r.
  template <Dense In>
  void learn(const In& r, double variance) {
    Values members{};
    Values energies{};
    for (Index j = 0; j < r.size(); ++j) {
      const Entry entry = weigh(r(j), variance);
      for (std::size_t k = 0; k < scales_.count; ++k) {
        members[k] += entry.shares[k];
        energies[k] += entry.shares[k] * entry.powers[k];
      }
    }
    scales_.refit(members, energies, variance);
  }

 private:
  struct Entry {
    Values shares;
    Values powers;  // E[x^2 | r, scale]
    double mean;
    double variance;
  };

  /// Given its scale, x is a Gaussian posterior cut off at zero.
  template <Number S>
  [[nodiscard]] Entry weigh(S value, double variance) const {
    const double r = std::real(value);
    const double noise = detail::require_positive("variance", variance) / detail::axes<S>;
    Values logs{};
    Values means{};
    Values spreads{};
    for (std::size_t k = 1; k < scales_.count && scales_.weights[k] > 0; ++k) {
      const double gain = scales_.powers[k] / (scales_.powers[k] + noise);
      const double deviation = std::sqrt(gain * noise);
      const double height = gain * r / deviation;
      const detail::TruncatedNormal above = detail::truncated_normal(-height, detail::infinity);
      means[k] = deviation * std::max(height + above.mean, 0.0);
      spreads[k] = gain * noise * above.variance;
      // Against zero. Below it, the probability underflows, but its ratio to the density is a mean.
      const double narrowing = 2 * std::sqrt(noise / (scales_.powers[k] + noise));
      logs[k] = height > 0 ? std::log(narrowing * above.probability) + height * height / 2
                           : std::log(narrowing * detail::normal_density(0) / above.mean);
    }
    Entry entry{scales_.shares(logs), {}, 0, 0};
    for (std::size_t k = 0; k < scales_.count; ++k) entry.mean += entry.shares[k] * means[k];
    for (std::size_t k = 0; k < scales_.count; ++k) {
      entry.powers[k] = spreads[k] + detail::square(means[k]);
      entry.variance += entry.shares[k] * (spreads[k] + detail::square(means[k] - entry.mean));
    }
    return entry;
  }

  detail::ScaleMixture scales_;
};

}  // namespace oamp
