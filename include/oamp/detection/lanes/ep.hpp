#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <vector>

#include <oamp/detection/lanes/beliefs.hpp>
#include <oamp/detection/lanes/demapper.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>
#include <oamp/detection/lanes/ridge_solver.hpp>
#include <oamp/detection/lanes/schedule.hpp>

namespace oamp::detail::mimo {

/// Expectation propagation: OAMP's two extrinsic steps, taken for each real unknown separately.
/// Its first pass is the LMMSE detector.
template <std::floating_point Real>
class LaneEp {
  using L = Lanes<Real>;

 public:
  /// The first pass, at `beliefs.noise`.
  void start(const NormalEquations<Real>& equations, const Demapper<Real>& demapper,
             Beliefs<Real>& beliefs) {
    rows_ = solver_.prepare(equations);
    const std::size_t axes = equations.axes();
    sites_.resize(rows_.size());
    for (std::size_t stream = 0, i = 0; stream < equations.streams(); ++stream) {
      const Moments<Real, 2>& prior = demapper.prior(stream);
      const L alone = beliefs.noise / max(equations.gram().diagonal(stream), negligible<Real>);
      const L least = min(least_prior_variance<Real> * (Real(1) + alone), Real(0.5));
      for (std::size_t axis = 0; axis < axes; ++axis, ++i) {
        const L precision = Real(1) / max(prior.variance[axis], least);
        sites_[i] = {precision, precision * prior.mean[axis]};
        beliefs.streams[stream].prior.r[axis] = prior.mean[axis];
        beliefs.streams[stream].prior.precision[axis] = precision;
      }
    }
    pass(equations, beliefs);
    beliefs.keep_linear_pass(solver_.log_determinant());
  }

  /// After `start`, the other passes.
  void refine(const NormalEquations<Real>& equations, const Demapper<Real>& demapper,
              Schedule schedule, Beliefs<Real>& beliefs) {
    for (int t = 1; t < schedule.iterations; ++t) {
      for (std::size_t stream = 0; stream < equations.streams(); ++stream) {
        const Alphabet<Real>& alphabet = demapper.alphabet(stream);
        const SymbolEvidence<Real>& evidence = beliefs.streams[stream].last;
        // About 1e-4 of the squared distance between neighbouring points.
        const Real least_variance = Real(5e-4) / static_cast<Real>(1U << alphabet.bits);
        const Moments<Real, 2> posterior = demapper.posterior(stream, evidence);
        for (std::size_t axis = 0; axis < alphabet.axes(); ++axis) {
          update(sites_[stream * equations.axes() + axis], evidence, posterior, axis,
                 least_variance, static_cast<Real>(schedule.damping));
        }
      }
      pass(equations, beliefs);
    }
  }

  /// The noise variance that the last pass's residual calls for. As (G + ridge) x = right side, the
  /// residual needs no product with G.
  [[nodiscard]] L fitted_noise(const NormalEquations<Real>& equations) const {
    L explained;
    L unfitted;
    for (std::size_t stream = 0, i = 0; stream < equations.streams(); ++stream) {
      for (std::size_t axis = 0; axis < equations.axes(); ++axis, ++i) {
        const auto& row = rows_[i];
        const L& matched = equations.matched()[stream][axis];
        explained.add_product(row.solution,
                              matched + (matched - row.right_side) + row.ridge * row.solution);
        unfitted.add_product(row.ridge, row.inverse_diagonal);
      }
    }
    return equations.noise_given(equations.energy() - explained,
                                 static_cast<Real>(rows_.size()) - unfitted);
  }

  /// The largest share of any one unknown that lies in the null space of the channel.
  L largest_hidden_share(const NormalEquations<Real>& equations) {
    const auto rows = solver_.prepare(equations);
    for (auto& row : rows) row.ridge = Real(4) * equations.rounding();
    solver_.solve();
    L largest;
    for (const auto& row : rows) largest = max(largest, row.ridge * row.inverse_diagonal);
    return largest;
  }

 private:
  /// The Gaussian that stands in for one unknown's prior: 1 / variance, and mean / variance.
  struct Site {
    L precision;
    L shift;
  };

  static constexpr Real almost_one = Real(1 - 4 * epsilon<Real>);

  /// The linear posterior under the sites, and what it says of each unknown apart from its site.
  void pass(const NormalEquations<Real>& equations, Beliefs<Real>& beliefs) {
    const std::span streams = beliefs.streams;
    const std::span rows = rows_;
    const std::size_t axes = equations.axes();
    const L noise = beliefs.noise;
    const L least_precision = equations.rounding() / noise;
    for (std::size_t stream = 0, i = 0; stream < streams.size(); ++stream) {
      for (std::size_t axis = 0; axis < axes; ++axis, ++i) {
        sites_[i].precision = max(sites_[i].precision, least_precision);
        rows[i].ridge = noise * sites_[i].precision;
        rows[i].right_side = equations.matched()[stream][axis] + noise * sites_[i].shift;
      }
    }
    solver_.solve();
    for (std::size_t stream = 0, i = 0; stream < streams.size(); ++stream) {
      for (std::size_t axis = 0; axis < axes; ++axis, ++i) {
        // The evidence is the posterior over the site.
        const L slope = min(rows[i].ridge * rows[i].inverse_diagonal, almost_one);
        const L gained = sites_[i].precision * (Real(1) - slope);
        streams[stream].last.r[axis] =
            (sites_[i].precision * rows[i].solution - slope * sites_[i].shift) / gained;
        streams[stream].last.precision[axis] = gained / slope;
      }
    }
  }

  static void update(Site& site, const SymbolEvidence<Real>& evidence,
                     const Moments<Real, 2>& posterior, std::size_t axis, Real least_variance,
                     Real damping) {
    // A site that is too sure locks an early mistake in. Its variance stays above a small part of
    // the evidence's, and above `least_variance` unless the evidence itself is that good.
    const L least_slope = clamp(least_variance * evidence.precision[axis], Real(0.003), Real(0.3));
    const L slope = max(posterior.variance[axis] * evidence.precision[axis], least_slope);
    // A posterior wider than the evidence has no Gaussian site, so the old one stays.
    const L weight = if_less(slope, almost_one, damping, Real(0));
    const L usable = min(slope, almost_one);
    // The site is the posterior over the evidence.
    const L sharpened = evidence.precision[axis] / usable;
    damp(site.precision, sharpened * (Real(1) - usable), weight);
    damp(site.shift, sharpened * (posterior.mean[axis] - usable * evidence.r[axis]), weight);
  }

  RidgeSolver<Real> solver_;
  std::span<typename RidgeSolver<Real>::Row> rows_;
  std::vector<Site> sites_;
};

}  // namespace oamp::detail::mimo
