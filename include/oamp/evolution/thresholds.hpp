#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <type_traits>

#include <oamp/evolution/fixed_points.hpp>

namespace oamp {

/// What counts as success.
struct Goal {
  double target_nmse = 1e-6;                     ///< The MSE to reach, over E|x|^2.
  std::optional<int> iterations = std::nullopt;  ///< Unlimited by default.
};

/// Makes a state evolution, already `reset`, for a value of one parameter.
template <class F, class Parameter>
concept EvolutionFamily = StateEvolution<std::invoke_result_t<const F&, Parameter>>;

/// Whether the MSE meets the goal: in any of its iterations, or in the `limit` if they are
/// unlimited.
template <StateEvolution E>
bool reaches(E evolution, const Goal& goal = {}) {
  const double wanted =
      detail::require_positive("target_nmse", goal.target_nmse) * evolution.power();
  if (!goal.iterations) {
    const std::optional<FixedPoint> end = limit(evolution);
    return end && end->mse <= wanted;
  }
  const auto stop_at_goal = [&](const E& seen) {
    return seen.state().mse <= wanted ? Decision::stop : Decision::proceed;
  };
  return run(evolution, {.max_iterations = *goal.iterations}, stop_at_goal).mse <= wanted;
}

/// The algorithmic threshold in any parameter, such as sparsity, M/N or SNR: the value nearest to
/// `hard` at which `family(value)` reaches the goal, to 1e-8 of the range. It is `hard` if that
/// succeeds, and nothing if `easy` fails. Success must not return once it is lost.
template <EvolutionFamily<double> F>
std::optional<double> threshold(const F& family, double easy, double hard, const Goal& goal = {}) {
  const double range =
      detail::require_positive("the distance from easy to hard", std::abs(hard - easy));
  const auto succeeds = [&](double value) { return reaches(family(value), goal); };
  if (!succeeds(easy)) return std::nullopt;
  if (succeeds(hard)) return hard;
  return detail::bisect(succeeds, easy, hard, 1e-8 * range);
}

/// The fewest measurements with which `family(rows)` reaches the goal, or nothing if no count up to
/// `most_rows` does. Counts are tried upwards in steps of a fifth, because more rows can be worse:
/// the pseudo-inverse amplifies noise without bound near M = N.
template <EvolutionFamily<Index> F>
std::optional<Index> fewest_rows(const F& family, Index most_rows, const Goal& goal = {}) {
  detail::require_count("most_rows", most_rows);
  Index too_few = 0;
  std::optional<Index> enough;
  while (enough ? *enough > too_few + 1 : too_few < most_rows) {
    const Index rows = too_few + (enough ? (*enough - too_few) / 2
                                         : std::min(too_few / 5 + 1, most_rows - too_few));
    if (reaches(family(rows), goal)) {
      enough = rows;
    } else {
      too_few = rows;
    }
  }
  return enough;
}

}  // namespace oamp
