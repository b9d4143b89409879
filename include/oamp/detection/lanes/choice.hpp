// How `MimoMethod::automatic` chooses, from the linear pass. A method is taken in the lanes where
// its case is positive, and EP in the others.
#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <numbers>

#include <oamp/detection/lanes/algebra.hpp>
#include <oamp/detection/lanes/beliefs.hpp>
#include <oamp/detection/lanes/demapper.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>
#include <oamp/detection/lanes/search.hpp>

namespace oamp::detail::mimo {

/// Up to this many streams the search replaces EP. With more, it costs several times as much, and
/// takes only the problems that EP leaves in doubt.
inline constexpr std::size_t few_streams = 4;

/// The search takes the deep tree where the streams overlap more than independent fading makes
/// them, as at correlated antennas: deciding them one after another then goes wrong more often.
template <std::floating_point Real>
Lanes<Real> case_for_depth(const NormalEquations<Real>& equations, const Beliefs<Real>& beliefs) {
  using L = Lanes<Real>;
  // The capacity lost to the overlap, in nats for each stream. Fading alone costs up to about 1.
  constexpr Real most_overlap = Real(1.5);

  const std::size_t n = equations.streams();
  if (LaneSearch<Real>::branching_levels(n, true) == LaneSearch<Real>::branching_levels(n, false)) {
    return L();
  }
  L apart;  // the log determinant, were the columns orthogonal
  for (std::size_t i = 0; i < n; ++i) {
    const L alone = equations.gram().diagonal(i) / beliefs.noise;
    for (std::size_t axis = 0; axis < equations.axes(); ++axis) {
      apart += log(Real(1) + alone / beliefs.streams[i].prior.precision[axis]);
    }
  }
  return (apart - beliefs.log_determinant) / static_cast<Real>(n * equations.axes()) - most_overlap;
}

/// The search pays where the streams interfere, and its tree can hold the vectors that fit y.
template <std::floating_point Real>
Lanes<Real> case_for_search(const NormalEquations<Real>& equations, const Demapper<Real>& demapper,
                            const Beliefs<Real>& beliefs, const Lanes<Real>& to_deepen) {
  using L = Lanes<Real>;
  // Points that are not on a grid are compared in pairs, which costs too much beyond this.
  constexpr std::size_t most_loose_points = 64;
  // EP is as good if interference costs no stream more than this factor in SNR.
  constexpr Real harmless_loss = Real(1.3);

  const std::size_t n = equations.streams();
  if (n > LaneSearch<Real>::max_streams) return L();
  L loss;
  // The log of the number of vectors that fit: the prior's entropy less the channel's capacity.
  L doubt = Real(-0.5) * beliefs.log_determinant;
  for (std::size_t i = 0; i < n; ++i) {
    const Alphabet<Real>& alphabet = demapper.alphabet(i);
    if (alphabet.parts == 1 && alphabet.atoms.size() > most_loose_points) return L();
    const L alone = equations.gram().diagonal(i) / beliefs.noise;
    loss = max(loss, alone / beliefs.streams[i].linear.precision[0]);
    doubt += demapper.entropy(i);
  }
  // A turn has this many leaves, and each leaf sums over a neighbour or two besides.
  const auto log_leaves = [&](bool deep) {
    const std::size_t doublings = 1 + 2 * LaneSearch<Real>::branching_levels(n, deep);
    return static_cast<Real>(std::numbers::ln2) *
           static_cast<Real>(demapper.bits() + n * doublings) / static_cast<Real>(n);
  };
  const L room = if_less(Real(0), to_deepen, log_leaves(true), log_leaves(false));
  return min(loss - harmless_loss, room - doubt);
}

/// OAMP is quicker than EP on many streams, but has one variance for them all. That is as good only
/// if they are alike, in their constellation, their power, and their error after the linear pass.
template <std::floating_point Real>
Lanes<Real> case_for_oamp(const NormalEquations<Real>& equations, const Demapper<Real>& demapper,
                          const Beliefs<Real>& beliefs) {
  using L = Lanes<Real>;
  constexpr std::size_t fewest_streams = 49;
  // Standard deviations over means. Independent fading stays below these.
  const Real power_spread = Real(1.25) / std::sqrt(static_cast<Real>(equations.equations()));
  constexpr Real error_spread = Real(0.3);

  const std::size_t n = equations.streams();
  if (n < fewest_streams) return L();
  for (std::size_t i = 1; i < n; ++i) {
    if (demapper.alphabet(i).constellation != demapper.alphabet(0).constellation) return L();
  }
  const auto spread = [n](const auto& value) {
    L mean;
    for (std::size_t i = 0; i < n; ++i) mean += value(i) / static_cast<Real>(n);
    L squares;
    for (std::size_t i = 0; i < n; ++i) {
      const L deviation = value(i) / mean - Real(1);
      squares.add_product(deviation, deviation);
    }
    return sqrt(squares / static_cast<Real>(n));
  };
  const auto power = [&](std::size_t i) { return equations.gram().diagonal(i); };
  const auto error = [&](std::size_t i) {
    return Real(1) / beliefs.streams[i].linear.precision[0];
  };
  return min(power_spread - spread(power), error_spread - spread(error));
}

}  // namespace oamp::detail::mimo
