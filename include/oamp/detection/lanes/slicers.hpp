// A slicer offers the search the few points of one level that cost least, where a point x costs
// weight |x - centre|^2 and a penalty of its own.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <span>

#include <oamp/detection/lanes/algebra.hpp>

namespace oamp::detail::mimo {

/// More than any candidate costs.
template <std::floating_point Real>
inline constexpr Real unreached = Real(1e30);

/// -log(exp(-a) + exp(-b)), to within 0.05: a parabola stands for log(1 + exp(-|a - b|)).
template <std::floating_point Real>
OAMP_FLATTENED Lanes<Real> soft_min(const Lanes<Real>& a, const Lanes<Real>& b) {
  constexpr Real reach = Real(3.6);
  constexpr Real curvature = Real(0.6931) / (reach * reach);
  Lanes<Real> least = min(a, b);
  const Lanes<Real> closeness = max(reach + (least - max(a, b)), Real(0));
  least.add_product(closeness * -curvature, closeness);
  return least;
}

/// A point, or its coordinate on one axis.
template <std::floating_point Real, std::size_t Axes>
struct Offer {
  Coordinates<Real, Axes> position;
  Lanes<Real> cost = unreached<Real>;

  /// Keeps the cheaper of the two, and returns the other.
  OAMP_FLATTENED Offer trade(const Offer& other) {
    Offer dearer;
    unrolled<Axes>([&](std::size_t axis) {
      dearer.position[axis] = if_less(other.cost, cost, position[axis], other.position[axis]);
      position[axis] = if_less(other.cost, cost, other.position[axis], position[axis]);
    });
    dearer.cost = max(other.cost, cost);
    cost = min(other.cost, cost);
    return dearer;
  }
};

/// For any atoms and penalties: tries them all. It offers two on an axis, or four in the plane.
template <std::floating_point Real, std::size_t Axes>
struct TableSlicer {
  static constexpr std::size_t axes = Axes;

  std::span<const Atom<Real>> atoms;
  const Lanes<Real>* penalties;  ///< See `Alphabet::entries`.
  Lanes<Real> weight;

  OAMP_FLATTENED std::array<Offer<Real, Axes>, 2 * Axes> operator()(
      std::size_t part, const ComplexLanes<Real>& centre) const {
    std::array<Offer<Real, Axes>, 2 * Axes> best;
    for (std::size_t k = 0; k < atoms.size(); ++k) {
      Offer<Real, Axes> offer{.position = {}, .cost = penalties[k * (2 / Axes) + part]};
      unrolled<Axes>([&](std::size_t axis) {
        offer.position[axis] = atoms[k].position[axis];
        const Lanes<Real> offset = offer.position[axis] - centre[part + axis];
        offer.cost.add_product(weight * offset, offset);
      });
      unrolled<2 * Axes>([&](std::size_t rank) { offer = best[rank].trade(offer); });
    }
    return best;
  }
};

/// The same offers by rounding, for an axis of equiprobable QAM, whose penalty is -x^2.
template <std::floating_point Real>
class GridSlicer {
  using L = Lanes<Real>;

 public:
  static constexpr std::size_t axes = 1;

  GridSlicer(std::size_t levels, Real spacing, const L& weight)
      : weight_(weight),
        spacing_(spacing),
        // The cost is least at centre * weight / (weight - 1).
        stretch_(weight / (spacing * max(weight - Real(1), Real(epsilon<Real>)))),
        outermost_(static_cast<Real>(levels) / 2 - 1) {}

  OAMP_FLATTENED std::array<Offer<Real, 1>, 2> operator()(std::size_t part,
                                                          const ComplexLanes<Real>& centre) const {
    const L boundary = round(clamp(centre[part] * stretch_, -outermost_, outermost_));
    return tabulate<2>([&](std::size_t side) {
      const L position = (boundary + (side == 0 ? Real(-0.5) : Real(0.5))) * spacing_;
      const L offset = position - centre[part];
      return Offer<Real, 1>{{position}, weight_ * offset * offset - position * position};
    });
  }

 private:
  L weight_, spacing_, stretch_, outermost_;
};

}  // namespace oamp::detail::mimo
