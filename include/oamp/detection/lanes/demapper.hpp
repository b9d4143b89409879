#pragma once

#include <array>
#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <limits>
#include <span>
#include <tuple>
#include <vector>

#include <oamp/denoisers/constellation.hpp>
#include <oamp/denoisers/discrete_posterior.hpp>
#include <oamp/detection/lanes/algebra.hpp>
#include <oamp/detection/lanes/beliefs.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>

namespace oamp::detail::mimo {

/// The most probable point of a stream.
template <std::floating_point Real>
struct Decision {
  ComplexLanes<Real> position;  ///< At unit signal power.
  Lanes<Real> label;            ///< Not set for square QAM.
  Lanes<Real> log_prior;
  Lanes<Real> inverse_probability = Real(1);
};

/// The prior of each symbol in a group, and what follows from it and the evidence: posterior
/// moments, decisions and LLRs. Square QAM is two independent parts, one on each axis; any other
/// constellation is one part.
template <std::floating_point Real>
class Demapper {
  using L = Lanes<Real>;

 public:
  /// Reads the priors of problems [first, first + count).
  void load(const Batch<Real>& batch, Index first, Index count) {
    constellation_ = &batch.constellation;
    atoms_ = batch.constellation.template atoms<Real>();
    parts_ = batch.constellation.geometry() == Geometry::square ? 2 : 1;
    part_bits_ = static_cast<std::size_t>(std::countr_zero(atoms_.size()));
    informed_ = batch.options.prior_llr != nullptr;
    // Without prior LLRs, all streams share the tables of the first.
    const auto streams = static_cast<std::size_t>(informed_ ? batch.streams : 1);

    prior_llr_.assign(streams * bits(), L());
    if (informed_) {
      gather(columns_of(*batch.options.prior_llr, first, count),
             [&](std::size_t i, const L& llr) { prior_llr_[i] = clamp(llr, -certain, certain); });
    }
    log_priors_.resize(streams * parts_ * atoms_.size());
    metrics_.resize(parts_ * atoms_.size());
    prior_moments_.resize(streams);
    for (std::size_t stream = 0; stream < streams; ++stream) {
      for (std::size_t part = 0; part < parts_; ++part) tabulate(stream, part);
      prior_moments_[stream] = posterior(stream, {});
    }
  }

  /// Bits in a symbol.
  [[nodiscard]] std::size_t bits() const { return parts_ * part_bits_; }

  [[nodiscard]] const Moments<Real, 2>& prior(std::size_t stream) const {
    return prior_moments_[table(stream)];
  }

  [[nodiscard, gnu::flatten]] Moments<Real, 2> posterior(
      std::size_t stream, const SymbolEvidence<Real>& evidence) const {
    Moments<Real, 2> moments;
    with_parts(evidence, [&](const auto& parts) {
      const auto found = discrete_posterior(atoms_, parts, log_prior(stream));
      unrolled<std::tuple_size_v<decltype(found.mean)>>([&](std::size_t axis) {
        moments.mean[axis] = found.mean[axis];
        moments.variance[axis] = found.variance[axis];
      });
    });
    return moments;
  }

  /// Writes the stream's `bits()` extrinsic LLRs, and decides it.
  Decision<Real> decide(std::size_t stream, const SymbolEvidence<Real>& evidence, L* llr) {
    Decision<Real> decision;
    with_parts(evidence, [&](const auto& parts) { decide_parts(stream, parts, llr, decision); });
    return decision;
  }

  /// The point at the caller's scale. It is looked up unless that scale is 1, because a position
  /// times the amplitude may round to a neighbouring number.
  [[nodiscard]] ComplexLanes<Real> point(const Decision<Real>& decision) const {
    if (constellation_->geometry() == Geometry::square) return decision.position;
    ComplexLanes<Real> result;
    Real threshold = -0.5;
    for (const std::complex<double>& each : constellation_->points()) {
      result = {if_less(threshold, decision.label, static_cast<Real>(each.real()), result[0]),
                if_less(threshold, decision.label, static_cast<Real>(each.imag()), result[1])};
      threshold += 1;
    }
    return result;
  }

 private:
  /// A prior LLR of this size leaves no doubt, and subtracting it costs little accuracy.
  static constexpr Real certain = 1000;
  static constexpr Real lowest = std::numeric_limits<Real>::lowest();

  /// Calls `use` with an array of the evidence about each part.
  template <std::invocable<std::array<SymbolEvidence<Real>, 1>> Use>
  void with_parts(const SymbolEvidence<Real>& evidence, const Use& use) const {
    const auto on_axis = [&](std::size_t axis) {
      return Evidence<Real, 1>{{evidence.r[axis]}, {evidence.precision[axis]}};
    };
    if (parts_ == 2) return use(std::array{on_axis(0), on_axis(1)});
    if (constellation_->geometry() == Geometry::line) return use(std::array{on_axis(0)});
    return use(std::array{evidence});
  }

  [[nodiscard]] std::size_t table(std::size_t stream) const { return informed_ ? stream : 0; }

  /// Where a part's bit lies in the symbol's label.
  [[nodiscard]] std::size_t position(std::size_t part, std::size_t bit) const {
    return bit * parts_ + part;
  }

  [[nodiscard]] std::size_t bit_value(std::size_t atom, std::size_t bit) const {
    return (atom >> (part_bits_ - 1 - bit)) & 1U;
  }

  [[nodiscard]] const L& prior_llr(std::size_t stream, std::size_t part, std::size_t bit) const {
    return prior_llr_[table(stream) * bits() + position(part, bit)];
  }

  [[nodiscard]] auto log_prior(std::size_t stream) const {
    const L* rows = &log_priors_[table(stream) * parts_ * atoms_.size()];
    return [rows, size = atoms_.size()](std::size_t part, std::size_t atom) {
      return rows[part * size + atom];
    };
  }

  void tabulate(std::size_t stream, std::size_t part) {
    const std::span<L> row(&log_priors_[(stream * parts_ + part) * atoms_.size()], atoms_.size());
    L largest = lowest;
    for (std::size_t atom = 0; atom < row.size(); ++atom) {
      row[atom] = atoms_[atom].log_weight;
      for (std::size_t bit = 0; bit < part_bits_; ++bit) {
        const L& llr = prior_llr(stream, part, bit);
        row[atom] += min(bit_value(atom, bit) == 0 ? llr : -llr, Real(0));
      }
      largest = max(largest, row[atom]);
    }
    L total;
    for (const L& log_weight : row) total += relative_weight(log_weight - largest);
    const L log_total = largest + log(total);
    for (L& log_weight : row) log_weight -= log_total;
  }

  /// A sum of exponentials as exp(best) times total, so that it cannot underflow.
  struct Sum {
    L best;
    L total = Real(1);

    void add(const Sum& other) {
      const L lesser = relative_weight(min(other.best - best, best - other.best));
      total = if_less(best, other.best, other.total + lesser * total, total + lesser * other.total);
      best = max(best, other.best);
    }
  };

  /// Exact LLRs, with no max-log approximation.
  template <std::size_t Axes, std::size_t Parts>
  [[gnu::flatten]] void decide_parts(std::size_t stream,
                                     const std::array<Evidence<Real, Axes>, Parts>& parts, L* llr,
                                     Decision<Real>& decision) {
    const auto prior = log_prior(stream);
    const auto modes = posterior_modes(atoms_, parts, prior);
    L* metrics = metrics_.data();
    for (std::size_t k = 0; k < atoms_.size(); ++k) {
      unrolled<Parts>([&](std::size_t part) {
        metrics[k * Parts + part] =
            parts[part].log_ratio(atoms_[k], modes[part].position) + prior(part, k);
      });
    }
    for (std::size_t bit = 0; bit < part_bits_; ++bit) {
      const std::size_t mask = std::size_t{1} << (part_bits_ - 1 - bit);
      // Sum i is over the atoms in which the bit of part i / 2 is i % 2; this is its term k.
      const auto term = [&](std::size_t i, std::size_t k) {
        return Sum{metrics[(k + (k & ~(mask - 1)) + i % 2 * mask) * Parts + i / 2]};
      };
      std::array<Sum, 2 * Parts> sums;
      unrolled<2 * Parts>([&](std::size_t i) { sums[i] = term(i, 0); });
      for (std::size_t k = 1; k < atoms_.size() / 2; ++k) {
        unrolled<2 * Parts>([&](std::size_t i) { sums[i].add(term(i, k)); });
      }
      unrolled<Parts>([&](std::size_t part) {
        Sum& zero = sums[2 * part];
        const Sum& one = sums[2 * part + 1];
        llr[position(part, bit)] =
            (zero.best - one.best - prior_llr(stream, part, bit)) + log(zero.total / one.total);
        if (bit > 0) return;
        zero.add(one);
        decision.inverse_probability *= zero.total;
        decision.log_prior += modes[part].log_prior;
      });
    }
    unrolled<Parts * Axes>(
        [&](std::size_t i) { decision.position[i] = modes[i / Axes].position[i % Axes]; });
    decision.label = modes[0].index;
  }

  const Constellation* constellation_ = nullptr;
  std::span<const Atom<Real>> atoms_;
  std::size_t parts_ = 1;
  std::size_t part_bits_ = 1;
  bool informed_ = false;
  std::vector<L> prior_llr_, log_priors_, metrics_;
  std::vector<Moments<Real, 2>> prior_moments_;
};

}  // namespace oamp::detail::mimo
