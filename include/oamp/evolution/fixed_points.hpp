#pragma once

#include <cmath>
#include <concepts>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/evolution/bisection.hpp>
#include <oamp/evolution/evolution_base.hpp>

namespace oamp {

/// A recursion on one error variance, such as `OampEvolution` or `AmpEvolution`. The analysis
/// functions take one that has been `reset`, and work on a copy.
template <class E>
concept StateEvolution = Iteration<E> && std::copy_constructible<E> &&
    requires(E evolution, double variance) {
  evolution.restart(variance);
  { evolution.state() } -> std::convertible_to<EvolutionStep>;
  { evolution.next_error_variance() } -> std::convertible_to<double>;
  { evolution.power() } -> std::convertible_to<double>;
};

/// A step that state evolution repeats for ever.
struct FixedPoint : EvolutionStep {
  bool stable = true;  ///< Whether the error moves towards it from both sides.
};

namespace detail {

/// Finds where a step leaves v^2 unchanged, by walking along a geometric grid.
template <StateEvolution E>
class FixedPointSearch {
 public:
  explicit FixedPointSearch(E evolution) : evolution_(std::move(evolution)) {}

  /// Below this v^2, quadrature in double has too few digits to search by.
  [[nodiscard]] double lowest() const { return 1e-20 * evolution_.power(); }

  /// The next v^2 over this one, less one.
  double growth(double variance) {
    evolution_.restart(variance);
    evolution_.step();
    return evolution_.next_error_variance() / variance - 1;
  }

  /// Shows `found` the fixed points from `start` to `end` in order, while it returns true.
  void walk(double start, double end, FunctionRef<bool(const FixedPoint&)> found) {
    const bool downwards = end < start;
    const double ratio = downwards ? 1 / grid_ratio : grid_ratio;
    const auto beyond = [&](double a, double b) { return downwards ? a < b : a > b; };
    const auto report = [&](const Sample& nearer, const Sample& farther) {
      return found(downwards ? root(farther, nearer) : root(nearer, farther));
    };

    Sample behind = sample(start / ratio);
    Sample here = sample(start);
    while (!beyond(here.variance, end)) {
      const Sample ahead = sample(here.variance * ratio);
      if (ahead.grows() != here.grows()) {
        if (!report(here, ahead)) return;
      } else if (const auto turn = hidden_turn(behind, here, ahead)) {
        const bool passed = beyond(here.variance, turn->variance);
        const bool in_range = !passed || here.variance != start;
        if (in_range && !(report(passed ? behind : here, *turn) && report(*turn, ahead))) return;
      }
      behind = std::exchange(here, ahead);
    }
    if (downwards && !here.grows()) found(settle(here.variance));
  }

 private:
  static constexpr double grid_ratio = 1.5;

  struct Sample {
    double variance;
    double growth;
    [[nodiscard]] bool grows() const { return growth > 0; }
  };

  Sample sample(double variance) { return {variance, growth(variance)}; }

  FixedPoint root(const Sample& lower, const Sample& upper) {
    growth(bisect_ratio([&](double variance) { return sample(variance).grows() == upper.grows(); },
                        upper.variance, lower.variance, 1e-10));
    return {evolution_.state(), lower.grows()};
  }

  /// Near a threshold, two fixed points lie between grid points. They show only as a dip of the
  /// growth towards zero; a golden-section search then looks for the other sign inside it.
  std::optional<Sample> hidden_turn(const Sample& first, Sample best, const Sample& last) {
    const bool side = best.grows();
    const auto height = [side](const Sample& point) { return side ? point.growth : -point.growth; };
    const double left = height(first) - height(best);
    const double right = height(last) - height(best);
    if (left < 0 || right < 0 || left + right < height(best)) return std::nullopt;

    double nearer = first.variance;
    double farther = last.variance;
    const auto distance = [&](double variance) {
      return std::abs(std::log(variance / best.variance));
    };
    while (distance(nearer) + distance(farther) > 1e-5) {
      if (distance(nearer) > distance(farther)) std::swap(nearer, farther);
      const Sample probe =
          sample(best.variance * std::pow(farther / best.variance, 2 - std::numbers::phi));
      if (probe.grows() != side) return probe;
      if (height(probe) < height(best)) {
        nearer = std::exchange(best, probe).variance;
      } else {
        farther = probe.variance;
      }
    }
    return std::nullopt;
  }

  /// The fixed point below the grid, where the error is set by rounding or by a tiny noise.
  FixedPoint settle(double variance) {
    evolution_.restart(variance);
    return {run(evolution_, {.max_iterations = 30})};
  }

  E evolution_;
};

/// Fixed points are sought up to this many times the first v^2.
inline constexpr double highest_fixed_point = 1e6;

}  // namespace detail

/// Every fixed point, from the largest error to the smallest. Exact recovery shows as a last one at
/// rounding level. More than one stable point means that a better start would end better.
template <StateEvolution E>
std::vector<FixedPoint> fixed_points(const E& evolution) {
  detail::FixedPointSearch<E> search(evolution);
  std::vector<FixedPoint> points;
  search.walk(detail::highest_fixed_point * evolution.power(), search.lowest(),
              [&](const FixedPoint& point) {
                points.push_back(point);
                return true;
              });
  return points;
}

/// Where the evolution ends after unlimited iterations, or nothing if it diverges. It is found
/// without iterating, so a bottleneck costs no time. This assumes that a larger v^2 leads to a
/// larger next one, which Lemma 2 proves for the optimal policies.
template <StateEvolution E>
std::optional<FixedPoint> limit(const E& evolution) {
  detail::FixedPointSearch<E> search(evolution);
  const double start = std::max(evolution.next_error_variance(), 2 * search.lowest());
  const double end =
      search.growth(start) > 0 ? detail::highest_fixed_point * start : search.lowest();
  std::optional<FixedPoint> first;
  search.walk(start, end, [&](const FixedPoint& point) {
    first = point;
    return false;
  });
  return first;
}

}  // namespace oamp
