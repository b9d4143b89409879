#pragma once

#include <oamp/channels/channel.hpp>

namespace oamp {

/// y = z + n: the linear model, as a channel.
class Awgn : public detail::InputNoise {
 public:
  /// `noise_variance` is E|n|^2.
  explicit Awgn(std::optional<double> noise_variance = std::nullopt) : InputNoise(noise_variance) {}

  /// See `Channel`.
  template <DoubleNumber Z>
  [[nodiscard]] ChannelPosterior<Z> posterior(std::type_identity_t<Z> y, Z mean,
                                              double variance) const {
    return remove_noise(mean, variance, [&](double) { return ChannelPosterior<Z>{y, 0}; });
  }

  /// See `SampledChannel`.
  template <DoubleNumber Z>
  [[nodiscard]] Z sample(Z z, Random& random) const {
    return add_noise(z, random);
  }
};

}  // namespace oamp
