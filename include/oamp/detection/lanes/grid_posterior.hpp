#pragma once

#include <concepts>
#include <cstddef>

#include <oamp/detection/lanes/algebra.hpp>
#include <oamp/detection/lanes/beliefs.hpp>

namespace oamp::detail::mimo {

/// The posterior of equiprobable square QAM, with `levels` on each axis.
///
/// On an even grid, the ratio of neighbouring weights falls by the same factor at each step from
/// the mode, so an axis takes two exponentials however many levels it has. A variance is accurate
/// down to about 1e-17, which is far below where the methods stop it.
template <std::floating_point Real>
OAMP_FLATTENED Moments<Real, 2> grid_posterior(std::size_t levels, Real spacing,
                                               const SymbolEvidence<Real>& evidence) {
  using L = Lanes<Real>;
  // The product of two such weights is still a normal number in float.
  constexpr Real least_exponent = -41;
  constexpr Real least_weight = Real(1e-18);
  const Real top = static_cast<Real>(levels) / 2 - 1;

  // Mirrored so that r is positive, with the levels at 0.5, 1.5, ..., top + 0.5.
  struct Axis {
    L mode, fall, inward, outward;
    L total = Real(1), first, second;
  };
  auto axes = tabulate<2>([&](std::size_t i) {
    const L r = max(evidence.r[i], -evidence.r[i]) * (1 / spacing);
    const L steepness = evidence.precision[i] * (-spacing * spacing);
    Axis axis;
    axis.mode = round(min(r - Real(0.5), top));
    const L log_inward = steepness * (r - axis.mode);
    const L log_other = if_less(axis.mode, top, steepness - log_inward, steepness);
    axis.inward = bounded_exp(max(log_inward, least_exponent));
    axis.outward = bounded_exp(max(log_other, least_exponent));
    axis.fall =
        if_less(axis.mode, top, max(axis.outward * axis.inward, least_weight), axis.outward);
    return axis;
  });

  const auto walk = [&](Real direction, std::size_t steps) {
    auto ratios = tabulate<2>(
        [&](std::size_t i) { return direction > 0 ? axes[i].outward : axes[i].inward; });
    auto weights = ratios;
    for (std::size_t step = 1; step <= steps; ++step) {
      const L offset = direction * static_cast<Real>(step);
      // The walk has left the grid unless direction * mode is below this.
      const L end = (direction > 0 ? top + 1 : top + 2) - static_cast<Real>(step);
      unrolled<2>([&](std::size_t i) {
        Axis& axis = axes[i];
        if (step > 1) {
          ratios[i] = max(ratios[i] * axis.fall, least_weight);
          weights[i] = max(weights[i] * ratios[i], least_weight);
        }
        const L weight = direction > 0 ? if_less(axis.mode, end, weights[i], Real(0))
                                       : if_less(-end, axis.mode, weights[i], Real(0));
        axis.total += weight;
        axis.first.add_product(weight, offset);
        axis.second.add_product(weight, offset * offset);
      });
    }
  };
  walk(1, levels / 2 - 1);
  walk(-1, levels - 1);

  Moments<Real, 2> moments;
  unrolled<2>([&](std::size_t i) {
    const L share = Real(1) / axes[i].total;
    const L shift = axes[i].first * share;
    const L unit = if_less(evidence.r[i], Real(0), -spacing, spacing);
    moments.mean[i] = (axes[i].mode + Real(0.5) + shift) * unit;
    moments.variance[i] = (axes[i].second * share - shift * shift) * (spacing * spacing);
  });
  return moments;
}

}  // namespace oamp::detail::mimo
