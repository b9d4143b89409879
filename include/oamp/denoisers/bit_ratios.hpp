#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <span>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/lanes.hpp>
#include <oamp/denoisers/discrete_posterior.hpp>

namespace oamp::detail {

/// A sum of exponentials as exp(best) times total, so that it cannot underflow.
template <std::floating_point Real>
struct ExponentialSum {
  Lanes<Real> best;
  Lanes<Real> total = Real(1);

  void add(const ExponentialSum& other) {
    const Lanes<Real> lesser = relative_weight(min(other.best - best, best - other.best));
    total = if_less(best, other.best, other.total + lesser * total, total + lesser * other.total);
    best = max(best, other.best);
  }
};

/// Writes the log posterior of each atom of each part, up to a constant, to
/// `metrics[atom * Parts + part]`. Returns the modes.
template <std::floating_point Real, std::size_t Axes, std::size_t Parts, LogPrior<Real> Prior>
OAMP_FLATTENED std::array<Mode<Real, Axes>, Parts> score_atoms(
    std::span<const Atom<Real>> atoms, const std::array<Evidence<Real, Axes>, Parts>& parts,
    const Prior& log_prior, Lanes<Real>* metrics) {
  const auto modes = posterior_modes(atoms, parts, log_prior);
  for (std::size_t k = 0; k < atoms.size(); ++k) {
    unrolled<Parts>([&](std::size_t part) {
      metrics[k * Parts + part] =
          parts[part].log_ratio(atoms[k], modes[part].position) + log_prior(part, k);
    });
  }
  return modes;
}

/// Exact LLRs from such metrics of `size` atoms, with no max-log approximation. The parts take the
/// bits of a label in turn. With `Total`, returns 1 / P(the most probable point).
template <std::size_t Parts, bool Total = false, std::floating_point Real>
OAMP_FLATTENED Lanes<Real> bit_ratios(const Lanes<Real>* metrics, std::size_t size,
                                      Lanes<Real>* llr) {
  using Sum = ExponentialSum<Real>;
  Lanes<Real> inverse_probability = Real(1);
  for (std::size_t mask = size / 2; mask > 0; mask /= 2, llr += Parts) {
    // Sum i is over the atoms in which the bit of part i / 2 is i % 2; this is its term k.
    const auto term = [&](std::size_t i, std::size_t k) {
      return Sum{metrics[(k + (k & ~(mask - 1)) + i % 2 * mask) * Parts + i / 2]};
    };
    std::array<Sum, 2 * Parts> sums;
    unrolled<2 * Parts>([&](std::size_t i) { sums[i] = term(i, 0); });
    for (std::size_t k = 1; k < size / 2; ++k) {
      unrolled<2 * Parts>([&](std::size_t i) { sums[i].add(term(i, k)); });
    }
    unrolled<Parts>([&](std::size_t part) {
      Sum& zero = sums[2 * part];
      const Sum& one = sums[2 * part + 1];
      llr[part] = (zero.best - one.best) + log(zero.total / one.total);
      if (!Total || mask < size / 2) return;
      zero.add(one);
      inverse_probability *= zero.total;
    });
  }
  return inverse_probability;
}

/// Calls `use` with an array of the evidence about each independent part of a symbol.
template <std::floating_point Real, std::invocable<std::array<Evidence<Real, 2>, 1>> Use>
OAMP_FLATTENED void with_parts(Geometry geometry, const Evidence<Real, 2>& evidence,
                               const Use& use) {
  const auto on_axis = [&](std::size_t axis) {
    return Evidence<Real, 1>{{evidence.r[axis]}, {evidence.precision[axis]}};
  };
  if (geometry == Geometry::square) return use(std::array{on_axis(0), on_axis(1)});
  if (geometry == Geometry::line) return use(std::array{on_axis(0)});
  return use(std::array{evidence});
}

/// A prior LLR of this size leaves no doubt, and subtracting it costs little accuracy.
template <std::floating_point Real>
inline constexpr Real certain_llr = 1000;

template <std::floating_point Real>
void require_prior_llr(const Matrix<Real>& llr, Index rows, Index cols) {
  require_shape("prior_llr", llr, rows, cols);
  // A sum of magnitudes is NaN only if a term is.
  if (!std::isnan(llr.cwiseAbs().sum())) return;
  for (Index i = 0; i < llr.size(); ++i) {
    if (std::isnan(llr(i))) reject("prior_llr(", i % rows, ", ", i / rows, ") is NaN");
  }
}

/// The log prior of atom k of one part, up to a constant, given the LLRs of the symbol's bits.
template <std::floating_point Real>
Lanes<Real> log_prior_given(std::span<const Atom<Real>> atoms, std::size_t k, std::size_t part,
                            std::size_t parts, const Lanes<Real>* llr) {
  Lanes<Real> sum = atoms[k].log_weight;
  for (std::size_t mask = atoms.size() / 2, bit = part; mask > 0; mask /= 2, bit += parts) {
    sum += min((k & mask) == 0 ? llr[bit] : -llr[bit], Real(0));
  }
  return sum;
}

/// Writes the extrinsic LLRs of each entry of r = `amplitude` times an atom, plus noise of
/// `axis_variance` on each axis. `prior` is empty, or laid out like `llr`.
template <Number S, std::floating_point Real = RealOf<S>>
void demap_atoms(std::span<const Atom<Real>> atoms, Geometry geometry, double amplitude,
                 ConstVectorRef<S> r, double axis_variance, std::span<const Real> prior,
                 std::span<Real> llr) {
  using L = Lanes<Real>;
  const auto count = static_cast<std::size_t>(r.size());
  const std::size_t bits = llr.size() / count;
  std::vector<L> known(bits), found(bits), log_priors(2 * atoms.size()), metrics(2 * atoms.size());
  Evidence<Real, 2> evidence;
  evidence.precision.fill(static_cast<Real>(capped_precision<Real>(amplitude, axis_variance)));

  for (std::size_t first = 0; first < count; first += L::width) {
    const std::size_t used = std::min(std::size_t{L::width}, count - first);
    const auto across = [&](const auto& of_entry) {
      std::array<Real, std::size_t{L::width}> values{};
      for (std::size_t lane = 0; lane < used; ++lane) values[lane] = of_entry(first + lane);
      return L::load(values.data());
    };
    const L unit = static_cast<Real>(amplitude);
    evidence.r = {across([&](std::size_t i) { return std::real(r.data()[i]); }) / unit,
                  across([&](std::size_t i) { return std::imag(r.data()[i]); }) / unit};
    for (std::size_t bit = 0; !prior.empty() && bit < bits; ++bit) {
      known[bit] = clamp(across([&](std::size_t i) { return prior[i * bits + bit]; }),
                         -certain_llr<Real>, certain_llr<Real>);
    }
    with_parts(geometry, evidence,
               [&]<class Part, std::size_t Parts>(const std::array<Part, Parts>& parts) {
                 for (std::size_t i = 0; i < Parts * atoms.size(); ++i) {
                   log_priors[i] =
                       log_prior_given(atoms, i / Parts, i % Parts, Parts, known.data());
                 }
                 score_atoms(
                     atoms, parts,
                     [&](std::size_t part, std::size_t k) { return log_priors[k * Parts + part]; },
                     metrics.data());
                 bit_ratios<Parts>(metrics.data(), atoms.size(), found.data());
               });
    for (std::size_t bit = 0; bit < bits; ++bit) {
      const typename L::Values values = (found[bit] - known[bit]).values();
      for (std::size_t lane = 0; lane < used; ++lane) {
        llr[(first + lane) * bits + bit] = values.data()[lane];
      }
    }
  }
}

}  // namespace oamp::detail
