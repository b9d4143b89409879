#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <vector>

#include <oamp/denoisers/extrinsic.hpp>
#include <oamp/detection/lanes/beliefs.hpp>
#include <oamp/detection/lanes/demapper.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>
#include <oamp/detection/lanes/schedule.hpp>
#include <oamp/detection/lanes/shifted_solver.hpp>

namespace oamp::detail::mimo {

/// OAMP with the LMMSE filter. The variances follow (39), because the estimate (30) is too noisy
/// at these sizes.
template <std::floating_point Real>
class LaneOamp {
  using L = Lanes<Real>;

 public:
  void run(const NormalEquations<Real>& equations, const Demapper<Real>& demapper,
           Schedule schedule, Beliefs<Real>& beliefs) {
    const std::span streams = beliefs.streams;
    const std::size_t n = streams.size();
    const L per_unknown = 1 / static_cast<Real>(n * equations.axes());
    const L weight = static_cast<Real>(schedule.damping);
    solver_.prepare(equations);
    s_.resize(n);
    L v2;
    for (std::size_t i = 0; i < n; ++i) {
      s_[i] = demapper.prior(i).mean;
      v2.add_product(demapper.prior(i).variance[0] + demapper.prior(i).variance[1], per_unknown);
    }
    v2 = max(v2, least_prior_variance<Real>);
    for (std::size_t i = 0; i < n; ++i) streams[i].prior = {s_[i], {Real(1) / v2, Real(1) / v2}};

    for (int t = 1; t <= schedule.iterations; ++t) {
      const L shift = max(beliefs.noise / v2, equations.rounding());
      const auto traces = solver_.factor(shift);
      const L fit = max(traces.fit, negligible<Real>);
      const L tau2 = beliefs.noise * traces.inverse / fit;  // (39a)
      const L normaliser = static_cast<Real>(n) / fit;      // (14)
      const L precision = Real(1) / tau2;
      work_ = s_;
      solver_.correction(work_.data());
      for (std::size_t i = 0; i < n; ++i) {
        streams[i].last = {
            {s_[i][0] + normaliser * work_[i][0], s_[i][1] + normaliser * work_[i][1]},
            {precision, precision}};
      }
      if (t == 1) {
        beliefs.keep_linear_pass(static_cast<Real>(equations.axes()) *
                                 solver_.log_determinant(shift));
      }
      if (t == schedule.iterations) break;

      L variance;
      for (std::size_t i = 0; i < n; ++i) {
        const Moments<Real, 2> posterior = demapper.posterior(i, streams[i].last);
        work_[i] = posterior.mean;
        variance += posterior.variance[0] + posterior.variance[1];
      }
      // An average over a few symbols can land outside (0, 1).
      const L slope = clamp(variance * per_unknown * precision, Real(1e-4), Real(0.95));
      const L of_mean = extrinsic_mean(L(1), L(0), slope);
      const L of_input = extrinsic_mean(L(0), L(1), slope);
      for (std::size_t i = 0; i < n; ++i) {
        for (std::size_t axis = 0; axis < 2; ++axis) {
          damp(s_[i][axis], of_mean * work_[i][axis] + of_input * streams[i].last.r[axis], weight);
        }
      }
      L v = sqrt(v2);
      damp(v, sqrt(extrinsic_variance(tau2, slope)), weight);
      v2 = v * v;
    }
  }

  /// After `run`: the number of eigenvalues of the Gram matrix that are at rounding level.
  L nullity(const NormalEquations<Real>& equations) {
    const L shift = Real(4) * equations.rounding();
    return shift * solver_.factor(shift).inverse;
  }

 private:
  ShiftedSolver<Real> solver_;
  std::vector<ComplexLanes<Real>> s_, work_;
};

}  // namespace oamp::detail::mimo
