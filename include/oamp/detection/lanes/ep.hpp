#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <vector>

#include <oamp/denoisers/extrinsic.hpp>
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
  void run(const NormalEquations<Real>& equations, const Demapper<Real>& demapper,
           Schedule schedule, Beliefs<Real>& beliefs) {
    const std::span streams = beliefs.streams;
    const auto rows = solver_.prepare(equations);
    const std::size_t axes = equations.axes();
    const L noise = equations.noise();
    sites_.resize(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Moments<Real, 2>& prior = demapper.prior(i / axes);
      const L alone = noise / max(equations.gram().diagonal(i / axes), negligible<Real>);
      const L least = min(least_prior_variance<Real> * (Real(1) + alone), Real(0.5));
      const L precision = Real(1) / max(prior.variance[i % axes], least);
      sites_[i] = {precision, precision * prior.mean[i % axes]};
      streams[i / axes].prior.r[i % axes] = prior.mean[i % axes];
      streams[i / axes].prior.precision[i % axes] = precision;
    }

    // About 1e-4 of the squared distance between neighbouring points.
    const Real least_variance = Real(5e-4) / static_cast<Real>(1U << demapper.bits());
    const L least_precision = equations.rounding() / noise;
    for (int t = 1; t <= schedule.iterations; ++t) {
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
          const L variance = Real(1) / sites_[i].precision;
          const L slope = min(rows[i].ridge * rows[i].inverse_diagonal, almost_one);
          streams[stream].last.r[axis] =
              extrinsic_mean(rows[i].solution, sites_[i].shift * variance, slope);
          streams[stream].last.precision[axis] = Real(1) / extrinsic_variance(variance, slope);
        }
      }
      if (t == 1) beliefs.keep_linear_pass(solver_.log_determinant());
      if (t == schedule.iterations) break;
      for (std::size_t stream = 0; stream < streams.size(); ++stream) {
        const Moments<Real, 2> posterior = demapper.posterior(stream, streams[stream].last);
        for (std::size_t axis = 0; axis < axes; ++axis) {
          update(sites_[stream * axes + axis], streams[stream].last, posterior, axis,
                 least_variance, static_cast<Real>(schedule.damping));
        }
      }
    }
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
    const L precision = evidence.precision[axis] / extrinsic_variance(L(1), usable);
    damp(site.precision, precision, weight);
    damp(site.shift, precision * extrinsic_mean(posterior.mean[axis], evidence.r[axis], usable),
         weight);
  }

  RidgeSolver<Real> solver_;
  std::vector<Site> sites_;
};

}  // namespace oamp::detail::mimo
