#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/signal_law.hpp>
#include <oamp/denoisers/constellation.hpp>

namespace oamp {
namespace detail {

/// The chance that circular noise carries `sent` out of its decision region. The region is convex,
/// so a ray from `sent` meets it in one interval, and the noise's magnitude has the tail
/// exp(-radius^2 / variance). That leaves an average over directions (Craig's method).
inline double escape_probability(const SignalLaw& law, const SignalLaw::Component& sent,
                                 double variance) {
  // A rival wins where the noise goes further than `distance` along `normal`, in deviations.
  struct Boundary {
    std::complex<double> normal;
    double distance;
  };
  std::vector<Boundary> boundaries;
  for (const SignalLaw::Component& rival : law.components()) {
    if (rival.mean == sent.mean) continue;
    const std::complex<double> step = (rival.mean - sent.mean) / std::sqrt(variance);
    const double gap = std::abs(step);
    boundaries.push_back({step / gap, (gap + std::log(sent.weight / rival.weight) / gap) / 2});
  }
  std::sort(boundaries.begin(), boundaries.end(),
            [](const Boundary& a, const Boundary& b) { return a.distance < b.distance; });

  constexpr int directions = 2048;
  // Boundaries beyond this add less than exp(-30) of the total.
  const double horizon = std::sqrt(square(boundaries.front().distance) + 30);
  double sum = 0;
  for (int k = 0; k < directions; ++k) {
    const std::complex<double> ray = std::polar(1.0, (2 * k + 1) * std::numbers::pi / directions);
    double enter = 0;
    double leave = infinity;
    for (const auto& [normal, distance] : boundaries) {
      if (distance > std::min(leave, horizon)) break;
      const double rate = ray.real() * normal.real() + ray.imag() * normal.imag();
      if (rate > 0) leave = std::min(leave, distance / rate);
      if (rate < 0) enter = std::max(enter, distance / rate);
    }
    sum += leave > enter ? std::exp(-square(leave)) - std::expm1(-square(enter)) : 1;
  }
  return sum / directions;
}

}  // namespace detail

/// The symbol error rate of the best decision from r = x + Gaussian noise of total `variance`.
/// Given the `input_variance` of a state evolution, it is that solver's predicted error rate.
/// Exact for square QAM, and otherwise good to about four digits.
inline double symbol_error_rate(const Constellation& constellation, double variance,
                                Field field = Field::complex) {
  if (field == Field::real && constellation.geometry() != detail::Geometry::line) {
    detail::reject("the field must be complex for a constellation with complex points");
  }
  if (detail::require_non_negative("variance", variance) == 0) return 0;
  if (constellation.geometry() == detail::Geometry::square) {
    const auto order = static_cast<double>(constellation.size());
    const double per_axis =
        (1 - 1 / std::sqrt(order)) * std::erfc(std::sqrt(1.5 / (order - 1) / variance));
    return per_axis * (2 - per_axis);
  }
  const SignalLaw law = constellation.law();
  const double circular = field == Field::real ? 2 * variance : variance;
  double rate = 0;
  for (const SignalLaw::Component& sent : law.components()) {
    rate += sent.weight * detail::escape_probability(law, sent, circular);
  }
  return rate;
}

}  // namespace oamp
