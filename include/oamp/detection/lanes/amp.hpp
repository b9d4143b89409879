#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <vector>

#include <oamp/detection/lanes/beliefs.hpp>
#include <oamp/detection/lanes/demapper.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>
#include <oamp/detection/lanes/schedule.hpp>

namespace oamp::detail::mimo {

/// AMP (2), multiplied through by H^H so that it runs on the normal equations, and with each
/// stream scaled by the energy of its own column. It has no linear pass to record.
template <std::floating_point Real>
class LaneAmp {
  using L = Lanes<Real>;

 public:
  void run(const NormalEquations<Real>& equations, const Demapper<Real>& demapper,
           Schedule schedule, Beliefs<Real>& beliefs) {
    const std::span streams = beliefs.streams;
    const std::size_t n = streams.size();
    const HermitianLanes<Real>& gram = equations.gram();
    const L per_equation = 1 / static_cast<Real>(equations.equations() * equations.axes());
    s_.assign(n, {});
    residual_.assign(n, {});
    product_.resize(n);
    L interference;
    L precision;  // of interference and noise together

    for (int t = 0; t < schedule.iterations; ++t) {
      const L weight = t == 0 ? 1 : static_cast<Real>(schedule.damping);
      L unresolved;
      for (std::size_t i = 0; i < n; ++i) {
        const auto belief = t == 0 ? demapper.prior(i) : demapper.posterior(i, streams[i].last);
        damp(s_[i][0], belief.mean[0], weight);
        damp(s_[i][1], belief.mean[1], weight);
        unresolved.add_product(gram.diagonal(i), belief.variance[0] + belief.variance[1]);
      }
      damp(interference, unresolved * per_equation, weight);
      const L onsager = interference * precision;
      precision = Real(1) / (beliefs.noise + interference);

      gram.multiply(0, s_.data(), product_.data());
      for (std::size_t i = 0; i < n; ++i) {
        const L energy = max(gram.diagonal(i), equations.rounding() * Real(epsilon<Real>));
        for (std::size_t axis = 0; axis < 2; ++axis) {
          L& residual = residual_[i][axis];
          residual = equations.matched()[i][axis] - product_[i][axis] + onsager * residual;
          streams[i].last.r[axis] = s_[i][axis] + residual / energy;
          streams[i].last.precision[axis] = energy * precision;
        }
      }
    }
  }

 private:
  /// `residual_` is H^H times the corrected residual of (2).
  std::vector<ComplexLanes<Real>> s_, residual_, product_;
};

}  // namespace oamp::detail::mimo
