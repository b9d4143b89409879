#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include <oamp/core/gauss_kronrod.hpp>
#include <oamp/core/types.hpp>

namespace oamp::detail {

/// A standard normal variable within an interval.
struct TruncatedNormal {
  double probability;  ///< Of the interval. It may underflow; the moments never do.
  double mean;
  double variance;
};

inline double normal_density(double x) {
  return std::numbers::inv_sqrtpi / std::numbers::sqrt2 * std::exp(-x * x / 2);
}

/// By quadrature about the middle, where the density is nearly flat and closed forms cancel.
inline TruncatedNormal within_narrow(double middle, double half_width) {
  double mass = 0;
  double first = 0;
  double second = 0;
  for (const KronrodNode& node : kronrod_rule) {
    if (node.gauss_weight == 0) continue;
    const double offset = half_width * node.position;
    const double weight = node.gauss_weight * std::exp(-offset * (middle + offset / 2));
    mass += weight;
    first += weight * offset;
    second += weight * offset * offset;
  }
  return {normal_density(middle) * half_width * mass, middle + first / mass,
          second / mass - square(first / mass)};
}

/// The first two moments of x - edge, given x > edge.
struct TailExcess {
  double first;
  double second;
};

/// From Laplace's continued fraction for erfc, at full precision for an edge of 5 or more.
inline TailExcess tail_excess(double edge) {
  double rest = 0;
  for (int term = 26; term > 1; --term) rest = term / (edge + rest);
  return {1 / (edge + rest), rest / (edge + rest)};
}

/// The tail beyond `lower` less the tail beyond `upper`, with moments taken about `lower`.
inline TruncatedNormal within_tail(double lower, double upper) {
  const double width = upper - lower;
  const TailExcess inner = tail_excess(lower);
  const TailExcess outer = tail_excess(upper);
  const double beyond =
      std::exp(-width * (lower + upper) / 2) * (lower + inner.first) / (upper + outer.first);
  const double first = (inner.first - beyond * (width + outer.first)) / (1 - beyond);
  const double second =
      (inner.second - beyond * (outer.second + width * (width + 2 * outer.first))) / (1 - beyond);
  return {normal_density(lower) / (lower + inner.first) * (1 - beyond), lower + first,
          second - first * first};
}

/// The standard normal on [lower, upper]. One end may be infinite.
inline TruncatedNormal truncated_normal(double lower, double upper) {
  if (lower + upper < 0) {
    const TruncatedNormal mirrored = truncated_normal(-upper, -lower);
    return {mirrored.probability, -mirrored.mean, mirrored.variance};
  }
  constexpr double reach = 30;  // the density is negligible this much further out
  if (lower < -reach) return {1, 0, 1};
  upper = std::min(upper, std::max(lower, 0.0) + reach);

  const double middle = (lower + upper) / 2;
  if ((upper - lower) * (1 + middle) < 2) return within_narrow(middle, (upper - lower) / 2);
  if (lower >= 5) return within_tail(lower, upper);
  const double probability =
      (std::erfc(lower / std::numbers::sqrt2) - std::erfc(upper / std::numbers::sqrt2)) / 2;
  const double at_lower = normal_density(lower) / probability;
  const double at_upper = normal_density(upper) / probability;
  const double mean = at_lower - at_upper;
  return {probability, mean, 1 + lower * at_lower - upper * at_upper - mean * mean};
}

}  // namespace oamp::detail
