#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <limits>
#include <span>
#include <tuple>
#include <vector>

#include <oamp/denoisers/bit_ratios.hpp>
#include <oamp/denoisers/constellation.hpp>
#include <oamp/denoisers/discrete_posterior.hpp>
#include <oamp/detection/lanes/algebra.hpp>
#include <oamp/detection/lanes/batch.hpp>
#include <oamp/detection/lanes/beliefs.hpp>
#include <oamp/detection/lanes/grid_posterior.hpp>

namespace oamp::detail::mimo {

/// The most probable point of a stream.
template <std::floating_point Real>
struct Decision {
  ComplexLanes<Real> position;  ///< At unit signal power.
  Lanes<Real> label;            ///< Not set for square QAM.
  Lanes<Real> log_prior;
  Lanes<Real> inverse_probability = Real(1);
};

/// The constellation of one stream. Square QAM is two independent parts, one on each axis; any
/// other constellation is one part.
template <std::floating_point Real>
struct Alphabet {
  const Constellation* constellation = nullptr;  ///< The same object for equal constellations.
  std::span<const Atom<Real>> atoms;
  Geometry geometry = Geometry::line;
  std::size_t parts = 1;
  std::size_t bits = 1;
  std::size_t first_bit = 0;  ///< Where the stream's LLRs start.
  /// The distance between neighbouring points of an even grid with as many, at unit power.
  Real spacing = 2;

  Alphabet() = default;
  explicit Alphabet(const Constellation& points)
      : constellation(&points),
        atoms(points.atoms<Real>()),
        geometry(points.geometry()),
        parts(geometry == Geometry::square ? 2 : 1),
        bits(static_cast<std::size_t>(points.bits_per_symbol())) {
    const auto size = static_cast<double>(points.size());
    spacing = static_cast<Real>(std::sqrt(axes() == 1 ? 12 / (size * size - 1) : 6 / (size - 1)));
  }

  [[nodiscard]] std::size_t axes() const { return geometry == Geometry::line ? 1 : 2; }
  /// The length of a table with entry `atom * parts + part` for each atom of each part.
  [[nodiscard]] std::size_t entries() const { return parts * atoms.size(); }
};

/// The prior of each symbol in a group, and what follows from it and the evidence: posterior
/// moments, decisions and LLRs.
template <std::floating_point Real>
class Demapper {
  using L = Lanes<Real>;

 public:
  /// Takes the constellations of a batch.
  void configure(const Batch<Real>& batch) {
    informed_ = batch.options.prior_llr != nullptr;
    streams_.resize(static_cast<std::size_t>(batch.streams));
    bits_ = longest_table_ = 0;
    std::size_t entries = 0;
    for (std::size_t i = 0; i < streams_.size(); ++i) {
      const std::size_t twin = batch.first_with_same_constellation(i);
      Alphabet<Real> alphabet =
          twin == i ? Alphabet<Real>(batch.constellation(i)) : streams_[twin].alphabet;
      alphabet.first_bit = bits_;
      // Without prior LLRs, streams with the same constellation share their tables.
      const std::size_t owner = informed_ ? i : twin;
      streams_[i] = {alphabet, owner, owner == i ? entries : streams_[owner].table};
      entries += owner == i ? alphabet.entries() : 0;
      bits_ += alphabet.bits;
      longest_table_ = std::max(longest_table_, alphabet.entries());
    }
    prior_llr_.resize(informed_ ? bits_ : 0);
    log_priors_.resize(entries);
    metrics_.resize(longest_table_);
    prior_moments_.resize(streams_.size());
    entropies_.resize(streams_.size());
  }

  /// Reads the priors of problems [first, first + count).
  void load(const Batch<Real>& batch, Index first, Index count) {
    if (informed_) {
      gather(columns_of(*batch.options.prior_llr, first, count), [&](std::size_t i, const L& llr) {
        prior_llr_[i] = clamp(llr, -certain_llr<Real>, certain_llr<Real>);
      });
    }
    for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
      if (streams_[stream].owner != stream) continue;
      L& entropy = entropies_[stream] = L();
      for (std::size_t part = 0; part < alphabet(stream).parts; ++part) {
        entropy += tabulate(stream, part);
      }
      prior_moments_[stream] = posterior(stream, {});
    }
  }

  [[nodiscard]] std::size_t streams() const { return streams_.size(); }
  /// Bits in a problem.
  [[nodiscard]] std::size_t bits() const { return bits_; }
  /// The largest `Alphabet::entries`.
  [[nodiscard]] std::size_t longest_table() const { return longest_table_; }
  /// Whether there are prior LLRs.
  [[nodiscard]] bool informed() const { return informed_; }

  [[nodiscard]] const Alphabet<Real>& alphabet(std::size_t stream) const {
    return streams_[stream].alphabet;
  }

  [[nodiscard]] const Moments<Real, 2>& prior(std::size_t stream) const {
    return prior_moments_[streams_[stream].owner];
  }

  /// Of the prior, in nats.
  [[nodiscard]] const L& entropy(std::size_t stream) const {
    return entropies_[streams_[stream].owner];
  }

  /// A `LogPrior`.
  [[nodiscard]] auto log_prior(std::size_t stream) const {
    return [rows = &log_priors_[streams_[stream].table], size = alphabet(stream).atoms.size()](
               std::size_t part, std::size_t atom) { return rows[part * size + atom]; };
  }

  [[nodiscard, gnu::flatten]] Moments<Real, 2> posterior(
      std::size_t stream, const SymbolEvidence<Real>& evidence) const {
    const Alphabet<Real>& symbols = alphabet(stream);
    if (!informed_ && symbols.geometry == Geometry::square) {
      return grid_posterior(symbols.atoms.size(), symbols.spacing, evidence);
    }
    Moments<Real, 2> moments;
    with_parts(alphabet(stream).geometry, evidence, [&](const auto& parts) {
      const auto found = discrete_posterior(alphabet(stream).atoms, parts, log_prior(stream));
      unrolled<std::tuple_size_v<decltype(found.mean)>>([&](std::size_t axis) {
        moments.mean[axis] = found.mean[axis];
        moments.variance[axis] = found.variance[axis];
      });
    });
    return moments;
  }

  /// Writes the stream's extrinsic LLRs among those of the problem, and decides it. Only a
  /// `Weighed` decision has its `inverse_probability`.
  template <bool Weighed = false>
  [[gnu::flatten]] Decision<Real> decide(std::size_t stream, const SymbolEvidence<Real>& evidence,
                                         std::span<L> llr) {
    Decision<Real> decision;
    with_parts(alphabet(stream).geometry, evidence,
               [&]<std::size_t Axes, std::size_t Parts>(
                   const std::array<Evidence<Real, Axes>, Parts>& parts) {
                 const auto modes =
                     score_atoms(alphabet(stream).atoms, parts, log_prior(stream), metrics_.data());
                 unrolled<Parts * Axes>([&](std::size_t i) {
                   decision.position[i] = modes[i / Axes].position[i % Axes];
                 });
                 for (const auto& mode : modes) decision.log_prior += mode.log_prior;
                 decision.label = modes[0].index;
               });
    decision.inverse_probability = write_llr<Weighed>(stream, metrics_.data(), llr);
    return decision;
  }

  /// The same from a table of log posteriors, for the position and the label only.
  Decision<Real> decide(std::size_t stream, const L* metrics, std::span<L> llr) const {
    const Alphabet<Real>& symbols = alphabet(stream);
    Decision<Real> decision;
    for (std::size_t part = 0; part < symbols.parts; ++part) {
      L best = lowest;
      for (std::size_t k = 0; k < symbols.atoms.size(); ++k) {
        const L& metric = metrics[k * symbols.parts + part];
        for (std::size_t axis = 0; axis < 2 / symbols.parts; ++axis) {
          L& position = decision.position[part + axis];
          position = if_less(best, metric, symbols.atoms[k].position[axis], position);
        }
        decision.label = if_less(best, metric, static_cast<Real>(k), decision.label);
        best = max(best, metric);
      }
    }
    write_llr<false>(stream, metrics, llr);
    return decision;
  }

  /// The point at the caller's scale. It is looked up unless that scale is 1, because a position
  /// times the amplitude may round to a neighbouring number.
  [[nodiscard]] ComplexLanes<Real> point(std::size_t stream, const Decision<Real>& decision) const {
    if (alphabet(stream).geometry == Geometry::square) return decision.position;
    ComplexLanes<Real> result;
    Real threshold = -0.5;
    for (const std::complex<double>& each : alphabet(stream).constellation->points()) {
      result = {if_less(threshold, decision.label, static_cast<Real>(each.real()), result[0]),
                if_less(threshold, decision.label, static_cast<Real>(each.imag()), result[1])};
      threshold += 1;
    }
    return result;
  }

 private:
  struct Stream {
    Alphabet<Real> alphabet;
    std::size_t owner = 0;  // the stream that fills its tables
    std::size_t table = 0;  // where its log priors start
  };

  static constexpr Real lowest = std::numeric_limits<Real>::lowest();

  /// Fills in a part's log priors, and returns their entropy.
  L tabulate(std::size_t stream, std::size_t part) {
    const Alphabet<Real>& symbols = alphabet(stream);
    const std::size_t size = symbols.atoms.size();
    const std::span<L> row(&log_priors_[streams_[stream].table + part * size], size);
    L largest = lowest;
    for (std::size_t atom = 0; atom < size; ++atom) {
      row[atom] = informed_ ? log_prior_given(symbols.atoms, atom, part, symbols.parts,
                                              &prior_llr_[symbols.first_bit])
                            : symbols.atoms[atom].log_weight;
      largest = max(largest, row[atom]);
    }
    L total;
    L mean;
    for (const L& log_weight : row) {
      const L weight = relative_weight(log_weight - largest);
      total += weight;
      mean.add_product(weight, log_weight);
    }
    const L log_total = largest + log(total);
    for (L& log_weight : row) log_weight -= log_total;
    return log_total - mean / total;
  }

  /// See `bit_ratios`.
  template <bool Total>
  [[gnu::flatten]] L write_llr(std::size_t stream, const L* metrics, std::span<L> llr) const {
    const Alphabet<Real>& symbols = alphabet(stream);
    L* own = &llr[symbols.first_bit];
    const L inverse_probability = symbols.parts == 2
                                      ? bit_ratios<2, Total>(metrics, symbols.atoms.size(), own)
                                      : bit_ratios<1, Total>(metrics, symbols.atoms.size(), own);
    for (std::size_t bit = 0; informed_ && bit < symbols.bits; ++bit) {
      own[bit] -= prior_llr_[symbols.first_bit + bit];
    }
    return inverse_probability;
  }

  bool informed_ = false;
  std::size_t bits_ = 0;
  std::size_t longest_table_ = 0;
  std::vector<Stream> streams_;
  std::vector<L> prior_llr_, log_priors_, entropies_, metrics_;
  std::vector<Moments<Real, 2>> prior_moments_;
};

}  // namespace oamp::detail::mimo
