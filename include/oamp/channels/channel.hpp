#pragma once

#include <cmath>
#include <complex>
#include <concepts>
#include <optional>
#include <string_view>
#include <type_traits>

#include <oamp/core/errors.hpp>
#include <oamp/core/random.hpp>

namespace oamp {

/// double or std::complex<double>. Channels work in these, whatever the solver's precision.
template <class Z>
concept DoubleNumber = Number<Z> && std::same_as < RealOf<Z>,
double > ;

/// What is known of one z = (A x)_i once its y has been seen.
template <DoubleNumber Z>
struct ChannelPosterior {
  Z mean = 0;
  double variance = 0;  ///< E|z - mean|^2
};

/// How one y comes from one z = (A x)_i. `posterior(y, mean, variance)` combines y with a Gaussian
/// belief about z. It is called from several threads at once; for a complex z, y is complex too.
///
///     struct Doubled {  // y = 2 z, without noise
///       ChannelPosterior<double> posterior(double y, double mean, double variance) const {
///         return {.mean = y / 2, .variance = 0};
///       }
///     };
template <class C, class S>
concept Channel = Number<S> && std::copy_constructible<C> &&
    requires(const C channel, detail::WithPrecision<S, double> value, double variance) {
  { channel.posterior(value, value, variance) } -> std::same_as<ChannelPosterior<decltype(value)>>;
};

/// A channel that can draw y for a given z, which is all that state evolution needs of it.
template <class C, class S>
concept SampledChannel = Channel<C, S> &&
    requires(const C channel, detail::WithPrecision<S, double> z, Random& random) {
  { channel.sample(z, random) } -> std::convertible_to<decltype(z)>;
};

/// A channel that cannot give every y. `C::outputs` completes the sentence "y must be ...".
template <class C, class S>
concept CheckedChannel = Channel<C, S> &&
    requires(const C channel, detail::WithPrecision<S, double> y) {
  { channel.accepts(y) } -> std::convertible_to<bool>;
  { C::outputs } -> std::convertible_to<std::string_view>;
};

/// A channel whose y depends on |z| alone. Solvers refit the gain of their belief to such a y.
template <class C>
concept PhaseBlind = C::phase_blind;

/// A channel whose y, but for its noise, is the same for any positive multiple of z.
template <class C>
concept ScaleBlind = C::scale_blind;

/// Draws the channel's output for each entry of z.
template <Dense Z, SampledChannel<ScalarOf<Z>> C>
typename Z::PlainObject observe(const C& channel, const Z& z, Random& random) {
  using S = ScalarOf<Z>;
  typename Z::PlainObject y = z;
  for (Index i = 0; i < y.size(); ++i) {
    y(i) = static_cast<S>(channel.sample(detail::WithPrecision<S, double>(y(i)), random));
  }
  return y;
}

namespace detail {

/// Names the first entry of y that the channel cannot have given.
template <Number S, Channel<S> C>
void require_outputs(const C& channel, const char* name, ConstMatrixRef<S> y) {
  if constexpr (CheckedChannel<C, S>) {
    for (Index j = 0; j < y.cols(); ++j) {
      [[maybe_unused]] const double least = y.col(j).real().minCoeff();
      for (Index i = 0; i < y.rows(); ++i) {
        const WithPrecision<S, double> value = y(i, j);
        bool accepted = channel.accepts(value);
        if constexpr (requires { channel.accepts_together(least, value); }) {
          accepted = accepted && channel.accepts_together(least, value);
        }
        if (accepted) continue;
        reject(name, "(", i, y.cols() > 1 ? ", " + to_text(j) : "", ") must be ", C::outputs,
               ", but is ", value);
      }
    }
  }
}

/// The Gaussian noise n in y = f(z + n), the form of every built-in channel.
class InputNoise {
 public:
  /// E|n|^2, which is zero if none was given.
  [[nodiscard]] double noise_variance() const { return noise_variance_; }
  /// Whether one was given. If not, `recover` learns it.
  [[nodiscard]] bool states_noise() const { return stated_; }

  void set_noise_variance(double variance) {
    noise_variance_ = require_non_negative("noise_variance", variance);
    stated_ = true;
  }

 protected:
  explicit InputNoise(std::optional<double> noise_variance) {
    if (noise_variance) set_noise_variance(*noise_variance);
  }

  template <DoubleNumber Z>
  [[nodiscard]] Z add_noise(Z z, Random& random) const {
    return z + std::sqrt(noise_variance_) * random.normal<Z>();
  }

  /// The posterior of z from `noisy(total)`, that of z + n when its belief has variance `total`.
  template <DoubleNumber Z, std::invocable<double> Noisy>
  [[nodiscard]] ChannelPosterior<Z> remove_noise(Z mean, double variance, Noisy noisy) const {
    const double total = require_positive("variance", variance) + noise_variance_;
    const ChannelPosterior<Z> seen = noisy(total);
    const double share = variance / total;
    return {mean + share * (seen.mean - mean), share * (noise_variance_ + share * seen.variance)};
  }

 private:
  double noise_variance_ = 0;
  bool stated_ = false;
};

}  // namespace detail
}  // namespace oamp
