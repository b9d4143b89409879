#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <vector>

#include <oamp/detection/lanes/algebra.hpp>
#include <oamp/detection/lanes/demapper.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>
#include <oamp/detection/lanes/search_order.hpp>
#include <oamp/detection/lanes/slicers.hpp>

namespace oamp::detail::mimo {

/// A tree search of fixed cost, with soft output.
///
/// Each stream takes a turn as the root, where all its points are tried, so every bit meets both
/// its values. Under each point the other streams are decided one after another, and the first few
/// of them branch into their four best points. A root point's likelihood is the sum over its
/// leaves. Its best leaf also counts for the points of the other streams that it holds, which mends
/// what their own turns missed.
///
/// A cost is -log p(x | y), up to a constant.
template <std::floating_point Real>
class LaneSearch {
  using L = Lanes<Real>;
  using C = ComplexLanes<Real>;

 public:
  static constexpr std::size_t max_streams = 16;

  /// Searches with this noise variance on each real axis. Returns |y - H x|^2 for the best x.
  L run(const NormalEquations<Real>& equations, const Demapper<Real>& demapper, const L& noise,
        bool deep) {
    demapper_ = &demapper;
    n_ = equations.streams();
    branching_ = branching_levels(n_, deep);
    stride_ = demapper.longest_table();
    order_.prepare(equations, demapper, noise);
    tabulate_penalties();
    sums_.assign(n_ * stride_, unreached<Real>);
    least_.assign(n_ * stride_, unreached<Real>);
    for (std::size_t root = 0; root < n_; ++root) take_turn(root);

    best_ = unreached<Real>;
    for (std::size_t entry = 0; entry < stride_; ++entry) best_ = min(best_, least_[entry]);
    for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i] = best_ - min(sums_[i], least_[i]);
    return order_.residual(best_);
  }

  /// After `run`: the log odds that the truth is among the vectors found. Against their
  /// probability stands what the Gaussian prior gives to all vectors. Where the channel could carry
  /// more than was sent, few vectors fit and few are missed, so that falls by the surplus.
  [[nodiscard]] L log_odds_of_success() const {
    L cost = unreached<Real>;
    const Alphabet<Real>& symbols = demapper_->alphabet(0);
    for (std::size_t entry = 0; entry < symbols.entries(); entry += symbols.parts) {
      cost = soft_min(cost, best_ - sums_[entry]);
    }
    L surplus = order_.capacity();
    for (std::size_t stream = 0; stream < n_; ++stream) surplus -= demapper_->entropy(stream);
    return surplus + (n_ <= some_streams ? max(surplus, Real(0)) : L()) - cost;
  }

  /// The levels under the root that branch, in a plain tree or a `deep` one. Each makes it four
  /// times as large. The last level never needs to, and many streams have many turns instead.
  static std::size_t branching_levels(std::size_t streams, bool deep) {
    return streams <= 2
               ? 0
               : std::min(streams - 2, std::size_t{(streams <= some_streams ? 1U : 0U) + deep});
  }

  /// After `run`: a stream's table of log posteriors.
  [[nodiscard]] const L* metrics(std::size_t stream) const { return &sums_[stream * stride_]; }

 private:
  /// A path from the root, by its last point.
  struct Node {
    C position;
    L cost;
    L soft_cost;  // with the next best points of the levels that did not branch
  };

  struct Level {
    const Alphabet<Real>* alphabet = nullptr;
    std::size_t first_node = 0;
    int doublings = 0;  // a root point has 2^doublings nodes here
  };

  /// With more streams than this the tree is thin, and can miss even a vector that fits alone.
  static constexpr std::size_t some_streams = 8;

  /// Paths are followed a few at a time, because each is a chain of dependent instructions.
  static constexpr std::size_t abreast = 4;

  /// What a point adds to the cost besides its distance: its prior, in place of the Gaussian one.
  /// The entropy is taken off, so that the best cost measures the fit alone on average.
  void tabulate_penalties() {
    penalties_.resize(n_ * stride_);
    for (std::size_t stream = 0; stream < n_; ++stream) {
      const Alphabet<Real>& symbols = demapper_->alphabet(stream);
      const auto log_prior = demapper_->log_prior(stream);
      const L entropy = demapper_->entropy(stream) / static_cast<Real>(symbols.parts);
      for (std::size_t entry = 0; entry < symbols.entries(); ++entry) {
        const std::size_t atom = entry / symbols.parts;
        const std::size_t part = entry % symbols.parts;
        L& penalty = penalties_[stream * stride_ + entry];
        penalty = -(log_prior(part, atom) + entropy);
        for (std::size_t axis = 0; axis < 2 / symbols.parts; ++axis) {
          penalty -= order_.gaussian_cost(stream, part + axis, symbols.atoms[atom].position[axis]);
        }
      }
    }
  }

  void take_turn(std::size_t root) {
    order_.arrange(root, *demapper_);
    lay_out_levels();
    const std::size_t points = std::size_t{1} << levels_[0].alphabet->bits;
    const std::size_t roots = std::min(points, abreast);
    for (std::size_t first = 0; first < points; first += roots) {
      plant(first, points);
      for (std::size_t level = 1; level < n_; ++level) descend(level);
      for (std::size_t i = 0; i < roots; ++i) harvest(first + i, i);
    }
    // From the order of the levels back to that of the streams.
    for (std::size_t level = 0; level < n_; ++level) {
      for (std::size_t stream = 0; stream < n_; ++stream) {
        const L gap = order_.stream(level) - static_cast<Real>(stream);
        const L barrier = if_less(gap * gap, Real(0.5), -unreached<Real>, unreached<Real>);
        for (std::size_t entry = 0; entry < levels_[level].alphabet->entries(); ++entry) {
          L& least = least_[stream * stride_ + entry];
          least = min(least, max(level_least_[level * stride_ + entry], barrier));
        }
      }
    }
  }

  void lay_out_levels() {
    levels_.resize(n_);
    level_penalties_.resize(n_ * stride_);
    level_least_.assign(n_ * stride_, unreached<Real>);
    std::size_t nodes = 0;
    int doublings = 0;
    for (std::size_t l = 0; l < n_; ++l) {
      const Alphabet<Real>& symbols = demapper_->alphabet(order_.like(l));
      if (l > 0 && l <= branching_) doublings += symbols.bits > 1 ? 2 : 1;
      levels_[l] = {&symbols, nodes, doublings};
      nodes += abreast << doublings;
      for (std::size_t entry = 0; entry < symbols.entries(); ++entry) {
        L& penalty = level_penalties_[l * stride_ + entry];
        penalty = penalties_[order_.like(l) * stride_ + entry];
        if (!demapper_->informed()) continue;
        penalty = pick(order_.stream(l), n_, [&](std::size_t i) {
          return C{penalties_[i * stride_ + entry], L()};
        })[0];
      }
    }
    nodes_.resize(nodes);
  }

  /// The table entry of one part of a root point.
  [[nodiscard]] std::size_t entry_of(std::size_t point, std::size_t part) const {
    const Alphabet<Real>& symbols = *levels_[0].alphabet;
    if (symbols.parts == 1) return point;
    return 2 * (part == 0 ? point >> symbols.bits / 2 : point & (symbols.atoms.size() - 1)) + part;
  }

  [[gnu::flatten]] void plant(std::size_t first, std::size_t points) {
    const Alphabet<Real>& symbols = *levels_[0].alphabet;
    for (std::size_t i = 0; i < abreast; ++i) {
      const std::size_t point = std::min(first + i, points - 1);
      const std::size_t one = entry_of(point, 0);
      const std::size_t other = entry_of(point, 1);
      const bool split = symbols.parts == 2;
      const C position = {
          symbols.atoms[split ? one / 2 : one].position[0],
          split ? symbols.atoms[other / 2].position[0] : symbols.atoms[one].position[1]};
      L cost = split ? level_penalties_[one] + level_penalties_[other] : level_penalties_[one];
      const C& centre = order_.start(0);
      cost.add_product(order_.weight(0),
                       squared_magnitude<Real>({position[0] - centre[0], position[1] - centre[1]}));
      put(nodes_[i], position, cost, cost);
    }
  }

  void descend(std::size_t level) {
    const Alphabet<Real>& symbols = *levels_[level].alphabet;
    const L* penalties = &level_penalties_[level * stride_];
    const L& weight = order_.weight(level);
    if (symbols.parts == 1) {
      extend(level, TableSlicer<Real, 2>{symbols.atoms, penalties, weight});
    } else if (demapper_->informed()) {
      extend(level, TableSlicer<Real, 1>{symbols.atoms, penalties, weight});
    } else {
      extend(level, GridSlicer<Real>(symbols.atoms.size(), symbols.spacing, weight));
    }
  }

  /// Gives each node of the level above its children.
  template <class Slicer>
  [[gnu::flatten]] void extend(std::size_t level, const Slicer slice) {
    const Level* levels = levels_.data();
    Node* nodes = nodes_.data();
    const int doublings = levels[level - 1].doublings;
    const std::size_t children = std::size_t{1} << (levels[level].doublings - doublings);
    const C* gains = order_.gains(level);
    const C start = order_.start(level);
    for (std::size_t first = 0; first < abreast << doublings; first += abreast) {
      auto centres = tabulate<abreast>([&](std::size_t) { return start; });
      for (std::size_t k = 0; k < level; ++k) {
        const Node* above = nodes + levels[k].first_node;
        const int shift = doublings - levels[k].doublings;
        const C gain = held(gains[k]);
        unrolled<abreast>([&](std::size_t i) {
          store(centres[i],
                plus_product(centres[i], held(above[(first + i) >> shift].position), gain));
        });
      }
      const Node* parents = nodes + levels[level - 1].first_node + first;
      Node* next = nodes + levels[level].first_node + first * children;
      if (children == 1) {
        unrolled<abreast>([&](std::size_t i) { follow(slice, centres[i], parents[i], next[i]); });
      } else {
        for (std::size_t i = 0; i < abreast; ++i) {
          branch(slice, centres[i], parents[i], {next + i * children, children});
        }
      }
    }
  }

  template <class Slicer>
  OAMP_FLATTENED static void branch(const Slicer& slice, const C& centre, const Node& parent,
                                    std::span<Node> children) {
    const auto offers =
        tabulate<2 / Slicer::axes>([&](std::size_t part) { return slice(part, centre); });
    unrolled<4>([&](std::size_t c) {
      if (c >= children.size()) return;
      const Offer<Real, 2> offer = combine(offers, c);
      put(children[c], offer.position, parent.cost + offer.cost, parent.soft_cost + offer.cost);
    });
  }

  /// Takes the best point alone.
  template <class Slicer>
  OAMP_FLATTENED static void follow(const Slicer& slice, const C& centre, const Node& parent,
                                    Node& child) {
    L cost = parent.cost;
    L soft_cost = parent.soft_cost;
    unrolled<2 / Slicer::axes>([&](std::size_t part) {
      const auto offers = slice(part, centre);
      L sum = offers[0].cost;
      unrolled<2 * Slicer::axes, 1>([&](std::size_t c) { sum = soft_min(sum, offers[c].cost); });
      soft_cost += sum;
      cost += min(offers[0].cost, offers[1].cost);
      unrolled<Slicer::axes>([&](std::size_t axis) {
        child.position[part + axis] = if_less(offers[1].cost, offers[0].cost,
                                              offers[1].position[axis], offers[0].position[axis]);
      });
    });
    child.cost = cost;
    child.soft_cost = soft_cost;
  }

  /// Point c of the four that the offers make.
  static Offer<Real, 2> combine(const std::array<std::array<Offer<Real, 2>, 4>, 1>& offers,
                                std::size_t c) {
    return offers[0][c];
  }
  static Offer<Real, 2> combine(const std::array<std::array<Offer<Real, 1>, 2>, 2>& offers,
                                std::size_t c) {
    const Offer<Real, 1>& real = offers[0][c / 2];
    const Offer<Real, 1>& imaginary = offers[1][c % 2];
    return {{real.position[0], imaginary.position[0]}, real.cost + imaginary.cost};
  }

  static void put(Node& node, const C& position, const L& cost, const L& soft_cost) {
    store(node.position, position);
    node.cost = cost;
    node.soft_cost = soft_cost;
  }

  /// Enters what was found under a root point, which is number `root` of those planted.
  [[gnu::flatten]] void harvest(std::size_t point, std::size_t root) {
    const Level& last = levels_.back();
    const Node* leaves = &nodes_[last.first_node + (root << last.doublings)];
    L cost = leaves[0].cost;
    L sum = leaves[0].soft_cost;
    L winner;
    L index;
    for (std::size_t i = 1; i < std::size_t{1} << last.doublings; ++i) {
      index += Real(1);
      winner = if_less(leaves[i].cost, cost, index, winner);
      cost = min(cost, leaves[i].cost);
      sum = soft_min(sum, leaves[i].soft_cost);
    }
    for (std::size_t part = 0; part < levels_[0].alphabet->parts; ++part) {
      const std::size_t entry = entry_of(point, part);
      L& total = sums_[order_.like(0) * stride_ + entry];
      total = soft_min(sum, total);
      level_least_[entry] = min(level_least_[entry], cost);
    }
    for (std::size_t l = 1; l < n_; ++l) {
      const Level& level = levels_[l];
      const Node* nodes = &nodes_[level.first_node + (root << level.doublings)];
      // The winner's ancestor is its index shifted right; the half keeps `pick` off the borders.
      const Real shrink = Real(1) / static_cast<Real>(1 << (last.doublings - level.doublings));
      credit(l, cost,
             pick((winner + Real(0.5)) * shrink - Real(1), std::size_t{1} << level.doublings,
                  [&](std::size_t i) { return nodes[i].position; }));
    }
  }

  /// Lowers the least cost of the atoms at `position` to `cost`.
  OAMP_FLATTENED void credit(std::size_t level, const L& cost, const C& position) {
    constexpr Real same_atom = Real(square(16 * epsilon<Real>));
    const std::span atoms = levels_[level].alphabet->atoms;
    const bool split = levels_[level].alphabet->parts == 2;
    L* least = &level_least_[level * stride_];
    const auto lower = [&](const L& distance) {
      *least = if_less(distance, same_atom, min(*least, cost), *least);
      ++least;
    };
    for (const Atom<Real>& atom : atoms) {
      const C gap = {position[0] - atom.position[0], position[1] - atom.position[split ? 0 : 1]};
      if (split) {
        lower(gap[0] * gap[0]);
        lower(gap[1] * gap[1]);
      } else {
        lower(squared_magnitude(gap));
      }
    }
  }

  const Demapper<Real>* demapper_ = nullptr;
  std::size_t n_ = 0;
  std::size_t branching_ = 0;
  L best_;  // the least cost
  SearchOrder<Real> order_;
  std::vector<Level> levels_;
  std::vector<Node> nodes_;
  /// Tables, `stride_` apart, for each stream or each level. `sums_` are from a stream's own turn,
  /// and `least_` is the best leaf of any turn.
  std::size_t stride_ = 0;
  std::vector<L> penalties_, sums_, least_, level_penalties_, level_least_;
};

}  // namespace oamp::detail::mimo
