#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <vector>

#include <oamp/detection/lanes/algebra.hpp>
#include <oamp/detection/lanes/beliefs.hpp>
#include <oamp/detection/lanes/demapper.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>

namespace oamp::detail::mimo {

/// The LLR of a bit that follows `first` or `second`, with these log odds.
template <std::floating_point Real>
[[gnu::flatten]] Lanes<Real> average_llr(const Lanes<Real>& first, const Lanes<Real>& second,
                                         const Lanes<Real>& log_odds) {
  using L = Lanes<Real>;
  // log P(bit 0) = min(llr, 0) + this, and log P(bit 1) = min(-llr, 0) + this.
  const auto common = [](const L& llr) { return -log(Real(1) + relative_weight(min(llr, -llr))); };
  const L offset = log_odds + common(first) - common(second);
  const auto sum = [&](Real sign) {
    ExponentialSum<Real> both{offset + min(sign * first, Real(0))};
    both.add({min(sign * second, Real(0))});
    return both;
  };
  const ExponentialSum<Real> zero = sum(1);
  const ExponentialSum<Real> one = sum(-1);
  return (zero.best - one.best) + log(zero.total / one.total);
}

/// On a small problem an iteration can settle on a wrong vector and be sure of it. This weighs the
/// chance that it has, and pulls the LLRs towards those of the linear pass by as much. Signs stay,
/// and so does any LLR that the linear pass supports.
template <std::floating_point Real>
class Calibrator {
  using L = Lanes<Real>;

 public:
  /// The chance that the decisions are far from what was sent.
  L chance_of_failure(const NormalEquations<Real>& equations, const Demapper<Real>& demapper,
                      const Beliefs<Real>& beliefs, std::span<const Decision<Real>> decisions) {
    const L odds = log_odds_of_success(equations, demapper, beliefs, decisions);
    return Real(1) / (Real(1) + exp(max(odds, Real(-40))));
  }

  void temper(Demapper<Real>& demapper, const Beliefs<Real>& beliefs, const L& failure,
              std::span<L> llr) {
    linear_llr_.resize(demapper.bits());
    for (std::size_t i = 0; i < beliefs.streams.size(); ++i) {
      // Iterations fail where the linear pass was misled too, so it is worth less than it says.
      // The fourth root was fitted to simulations; it is 1 where iterating changed nothing.
      SymbolEvidence<Real> linear = beliefs.streams[i].linear;
      for (std::size_t axis = 0; axis < demapper.alphabet(i).axes(); ++axis) {
        const L ratio = linear.precision[axis] / beliefs.streams[i].last.precision[axis];
        linear.precision[axis] *= sqrt(sqrt(min(ratio, Real(1))));
      }
      demapper.decide(i, linear, linear_llr_);
    }
    for (std::size_t bit = 0; bit < llr.size(); ++bit) {
      llr[bit] = mix(llr[bit], linear_llr_[bit], failure);
    }
  }

 private:
  /// The lesser of two estimates of log P(the truth is near the decision x) / P(it is elsewhere).
  ///
  /// The first is a ratio of evidences: p(y | x) p(x) / q(x) for the neighbourhood of x, where q is
  /// the iteration's own posterior, against p(y) under the linear pass's Gaussian prior. A large
  /// problem passes it with a few symbols wrong. The second sees those, because the distance from
  /// the linear posterior to the true x is chi-squared.
  L log_odds_of_success(const NormalEquations<Real>& equations, const Demapper<Real>& demapper,
                        const Beliefs<Real>& beliefs, std::span<const Decision<Real>> decisions) {
    const std::size_t n = decisions.size();
    offsets_.assign(n, {});
    product_.resize(n);
    L distance;        // from the linear posterior to x, squared and whitened
    L prior_distance;  // the same from the Gaussian prior
    L log_prior;
    L log_posterior;
    L unknowns;
    for (std::size_t i = 0; i < n; ++i) {
      const SymbolEvidence<Real>& prior = beliefs.streams[i].prior;
      const SymbolEvidence<Real>& linear = beliefs.streams[i].linear;
      for (std::size_t axis = 0; axis < demapper.alphabet(i).axes(); ++axis) {
        const L gain = linear.precision[axis] / (linear.precision[axis] + prior.precision[axis]);
        unknowns += Real(1);
        const L from_prior = decisions[i].position[axis] - prior.r[axis];
        const L offset = from_prior - gain * (linear.r[axis] - prior.r[axis]);
        offsets_[i][axis] = offset;
        distance.add_product(prior.precision[axis], offset * offset);
        prior_distance.add_product(prior.precision[axis], from_prior * from_prior);
      }
      log_prior += decisions[i].log_prior;
      log_posterior -= log(decisions[i].inverse_probability);
    }
    equations.gram().multiply(0, offsets_.data(), product_.data());
    InnerProduct<Real> energy;
    for (std::size_t i = 0; i < n; ++i) energy.add(offsets_[i], product_[i]);
    distance += energy.value()[0] / beliefs.noise;

    const L by_evidence = Real(0.5) * (beliefs.log_determinant + prior_distance - distance) +
                          log_prior - log_posterior;
    // Twice the log-likelihood ratio for an inflated variance, against a fitted allowance.
    constexpr Real allowance = 12;
    const L excess = max((distance + Real(2) * log_posterior) / unknowns, Real(1));
    return min(by_evidence, allowance - unknowns * (excess - Real(1) - log(excess)));
  }

  /// The LLR of a bit that follows `llr`, or with probability `failure` follows `fallback`, which
  /// is first held between 0 and `llr`.
  [[gnu::flatten]] static L mix(const L& llr, const L& fallback, const L& failure) {
    const L sign = if_less(llr, Real(0), Real(-1), Real(1));
    const L high = sign * llr;
    const L low = clamp(sign * fallback, Real(0), high);
    const L low_odds = relative_weight(-low);
    const L gap = relative_weight(low - high);
    // The probability of an error, times exp(low) so that it cannot underflow.
    const L wrong =
        (Real(1) - failure) * gap / (Real(1) + gap * low_odds) + failure / (Real(1) + low_odds);
    // Rounding must not cost the sign.
    const L least = max(low, min(high, Real(epsilon<Real>)));
    return sign * clamp(low + log(Real(1) / wrong - low_odds), least, high);
  }

  std::vector<ComplexLanes<Real>> offsets_, product_;
  std::vector<L> linear_llr_;
};

}  // namespace oamp::detail::mimo
