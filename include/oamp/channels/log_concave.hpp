#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>

#include <oamp/channels/channel.hpp>
#include <oamp/core/gauss_kronrod.hpp>

namespace oamp::detail {

/// The first two derivatives of minus a log-likelihood in z.
struct Bend {
  double slope;
  double curvature;
};

/// The likelihood of one y, whose log is concave in z and bends only near z = 0, or more sharply
/// than its own width. `rise(z, step)` is the growth of minus its log from z to z + step.
template <class L>
concept LogConcave = requires(const L likelihood, double z) {
  { likelihood.bend(z) } -> std::same_as<Bend>;
  { likelihood.rise(z, z) } -> std::convertible_to<double>;
};

/// The mode of the likelihood times N(mean, variance), which lies between `low` and `high`.
/// Newton's steps are kept while they shrink fast, and bisection takes the place of the others.
template <LogConcave L>
double posterior_mode(const L& likelihood, double mean, double variance, double low, double high) {
  double z = std::clamp(mean, low, high);
  double last = 2 * (high - low);
  for (int step = 0; step < 200; ++step) {
    const Bend bend = likelihood.bend(z);
    const double slope = bend.slope + (z - mean) / variance;
    const double curvature = bend.curvature + 1 / variance;
    if (square(slope) < 1e-6 * curvature) break;
    (slope > 0 ? high : low) = z;
    double next = z - slope / curvature;
    if (!(next >= low && next <= high && 2 * std::abs(next - z) < last)) next = (low + high) / 2;
    last = std::abs(next - z);
    z = next;
  }
  return z;
}

/// The posterior's moments, by Gauss panels that march out from its mode. Each is as wide as the
/// density allows there, so the far tails keep their digits at any variance.
template <LogConcave L>
ChannelPosterior<double> log_concave_posterior(const L& likelihood, double mean, double variance,
                                               double low, double high) {
  constexpr double negligible = 28;  // nats below the mode
  const double mode =
      posterior_mode(likelihood, mean, require_positive("variance", variance), low, high);
  const auto fall = [&](double step) {
    return likelihood.rise(mode, step) + step * (mode - mean + step / 2) / variance;
  };
  double mass = 0;
  double first = 0;
  double second = 0;
  for (const double side : {-1.0, 1.0}) {
    for (double edge = 0; fall(edge) < negligible;) {
      const double z = mode + edge;
      const Bend bend = likelihood.bend(z);
      const double steepness = std::abs(bend.slope + (z - mean) / variance);
      const double half = side * std::min({2 / std::sqrt(bend.curvature + 1 / variance),
                                           6 / steepness, 1 + std::abs(z) / 4});
      for (const KronrodNode& node : kronrod_rule) {
        if (node.gauss_weight == 0) continue;
        const double step = edge + half * (1 + node.position);
        const double weight = std::abs(half) * node.gauss_weight * std::exp(-fall(step));
        mass += weight;
        first += weight * step;
        second += weight * step * step;
      }
      edge += 2 * half;
    }
  }
  return {mode + first / mass, std::min(second / mass - square(first / mass), variance)};
}

}  // namespace oamp::detail
