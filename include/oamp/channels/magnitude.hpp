#pragma once

#include <cmath>
#include <string_view>
#include <unsupported/Eigen/SpecialFunctions>

#include <oamp/channels/channel.hpp>

namespace oamp {
namespace detail {

/// The law of a phase, or a sign, whose density is proportional to exp(concentration cos(angle)).
struct PhaseMoments {
  double length;    ///< R = E cos(angle)
  double variance;  ///< 1 - R^2, which keeps its digits as R nears one.
};

inline PhaseMoments phase_moments(double concentration, Field field) {
  if (field == Field::real) {
    constexpr double certain = 300;  // spares exp its slow underflow
    const double odds = concentration < certain ? std::exp(-2 * concentration) : 0;
    return {std::tanh(concentration), 4 * odds / square(1 + odds)};
  }
  if (concentration < 60) {
    const double length =
        Eigen::numext::bessel_i1e(concentration) / Eigen::numext::bessel_i0e(concentration);
    return {length, 1 - square(length)};
  }
  // The asymptotic series of 1 - I1 / I0, whose first omitted term is below 1e-11 of the sum.
  const double inverse = 1 / concentration;
  double gap = 0;
  for (const double term : {103. / 32, 1073. / 1024, 13. / 32, 25. / 128, 1. / 8, 1. / 8, 1. / 2}) {
    gap = inverse * (gap + term);
  }
  return {1 - gap, gap * (2 - gap)};
}

}  // namespace detail

/// y = |z + n|, for real or complex z: phase retrieval. It hides a global sign or phase of x.
class Magnitude : public detail::InputNoise {
 public:
  static constexpr bool phase_blind = true;
  static constexpr std::string_view outputs = "a magnitude, real and not negative";

  /// `noise_variance` is E|n|^2. Weak noise of variance v that is added after a complex magnitude
  /// is taken acts like `Magnitude{2 * v}`.
  explicit Magnitude(std::optional<double> noise_variance = std::nullopt)
      : InputNoise(noise_variance) {}

  /// See `Channel`.
  template <DoubleNumber Z>
  [[nodiscard]] ChannelPosterior<Z> posterior(std::type_identity_t<Z> y, Z mean,
                                              double variance) const {
    return remove_noise(mean, variance, [&](double total) -> ChannelPosterior<Z> {
      const double radius = std::real(y);
      const double length = std::sqrt(Eigen::numext::abs2(mean));
      if (length == 0) return {0, radius * radius};
      const detail::PhaseMoments phase =
          detail::phase_moments(detail::axes<Z> * radius * length / total, field_of<Z>);
      return {mean * (radius * phase.length / length), radius * radius * phase.variance};
    });
  }

  /// See `SampledChannel`.
  template <DoubleNumber Z>
  [[nodiscard]] double sample(Z z, Random& random) const {
    return std::abs(add_noise(z, random));
  }

  /// See `CheckedChannel`.
  template <DoubleNumber Z>
  [[nodiscard]] bool accepts(Z y) const {
    return std::real(y) >= 0 && std::imag(y) == 0;
  }
};

}  // namespace oamp
