#pragma once

#include <utility>
#include <vector>

#include <oamp/channels/sign.hpp>
#include <oamp/denoisers/gaussian_mixture.hpp>
#include <oamp/solvers/generalised_oamp.hpp>

namespace oamp {

/// What `recover_from_signs` may be told.
struct SignOptions {
  /// E|x|^2. Signs do not show it, so it only sets the units of the result.
  double signal_power = 1;
  /// See `RunOptions`.
  int max_iterations = 1000;
  double tolerance = RunOptions{}.tolerance;
};

namespace detail {

/// Generalised OAMP on signs, with a step of expectation maximisation for the prior after each.
template <Number S>
class SignLearner {
 public:
  SignLearner(const System<S>& system, ConstMatrixRef<S> signs, double signal_power)
      : solver_(system, Sign{}, GaussianMixture::sparse(0.3, signal_power)), power_(signal_power) {
    solver_.reset(signs, {.damping = 0.7, .learn_noise = true});
  }

  void step() {
    solver_.step();
    for (const Index k : solver_.active_columns()) {
      GaussianMixture& prior = solver_.denoiser(k);
      prior.learn(solver_.input().col(k), solver_.report(k).input_variance);
      // Nothing in the data holds the power, so it would drift.
      const double correction = power_ / prior.law().power();
      std::vector<SignalLaw::Component> components = prior.components();
      for (SignalLaw::Component& component : components) component.variance *= correction;
      prior = GaussianMixture(SignalLaw(std::move(components)));
    }
  }

  [[nodiscard]] Progress progress() const { return solver_.progress(); }
  void freeze_converged(double tolerance) { solver_.freeze_converged(tolerance); }
  [[nodiscard]] Result<Matrix<S>> result(Status status) const { return solver_.result(status); }

 private:
  GeneralisedOamp<S, Sign, GaussianMixture> solver_;
  double power_;
};

template <Number S>
Result<Matrix<S>> learn_from_signs(const System<S>& system, ConstMatrixRef<S> signs,
                                   const SignOptions& options) {
  SignLearner<S> learner(system, signs, options.signal_power);
  return run(learner, {options.max_iterations, options.tolerance});
}

}  // namespace detail

/// Recovers x, up to its size, from y = sign(A x + n) with nothing else known: it learns a
/// Gaussian-mixture prior, sparse or not, and the noise variance. One x for each column of y.
template <Measurement A, detail::MeasurementsFor<ScalarOf<A>> Y>
Result<Matrix<ScalarOf<A>>> recover_from_signs(const A& a, const Y& signs,
                                               const SignOptions& options = {}) {
  using S = ScalarOf<A>;
  return detail::learn_from_signs<S>(prepare(a, {.many_solves = false}), signs.template cast<S>(),
                                     options);
}

}  // namespace oamp
