#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/channels/sign.hpp>
#include <oamp/denoisers/gaussian_mixture.hpp>
#include <oamp/learning/row_scaling.hpp>
#include <oamp/recovery/diagnosis.hpp>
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

  [[nodiscard]] SignalLaw law(Index column) const { return solver_.denoiser(column).law(); }
  [[nodiscard]] Progress progress() const { return solver_.progress(); }
  void freeze_converged(double tolerance) { solver_.freeze_converged(tolerance); }
  [[nodiscard]] Result<Matrix<S>> result(Status status) const { return solver_.result(status); }

 private:
  GeneralisedOamp<S, Sign, GaussianMixture> solver_;
  double power_;
};

/// Solves a simulated problem with this prior and noise, where the true error is known.
template <Number S>
bool passes_sign_probe(const System<S>& system, const SignalLaw& law, double noise_variance,
                       const SignOptions& options) {
  Random random(0);
  // A posterior under overwhelming noise is the prior.
  Vector<S> x =
      GaussianMixture(law).sample(Vector<S>::Zero(system.cols()), 1e12 * law.power(), random);
  const auto size = static_cast<double>(x.size());
  if (energy<S>(x) == 0) return false;
  x *= static_cast<RealOf<S>>(std::sqrt(size * options.signal_power / energy<S>(x)));
  Vector<S> z(system.rows());
  Operator<S>(system.op()).apply(x, z);
  SignLearner<S> learner(system, observe(Sign{noise_variance}, z, random), options.signal_power);
  const Result<Matrix<S>> result = run(learner, {options.max_iterations, 1e-3});
  x -= result.estimate.col(0);
  return result.status != Status::diverged && energy<S>(x) <= 4 * size * result.mse;
}

template <Number S>
Result<Matrix<S>> learn_from_signs(const System<S>& given, ConstMatrixRef<S> signs,
                                   const SignOptions& options) {
  const std::optional<Vector<S>> factors = row_equaliser(given.op());
  const System<S> system = factors ? scale_rows(given.op(), *factors) : given;
  SignLearner<S> learner(system, signs, options.signal_power);
  Result<Matrix<S>> result = run(learner, {options.max_iterations, options.tolerance});
  for (Index k = 0; k < signs.cols(); ++k) {
    Report& report = result.columns[static_cast<std::size_t>(k)];
    // Signs that say little let the estimate shrink to zero, and take its error with it.
    const double missing =
        options.signal_power - energy<S>(result.estimate.col(k)) * ratio(1, system.cols());
    if (missing > 0.3 * options.signal_power) report.mse = std::max(report.mse, missing);
    if (report.trustworthy() && report.iterations > 0 &&
        (lacks_rank(system) ||
         (diagnosis_of(system).doubtful &&
          !passes_sign_probe(system, learner.law(k), report.noise_variance, options)))) {
      report.status = Status::unreliable;
    }
  }
  static_cast<Report&>(result) = summarise(result.columns);
  return result;
}

}  // namespace detail

/// Recovers x, up to its size, from y = sign(A x + n) with nothing else known: it learns a
/// Gaussian-mixture prior, sparse or not, and the noise variance. Rows of unequal norm are evened
/// out, and the noise is that of the evened rows. One x for each column of y.
template <Measurement A, detail::MeasurementsFor<ScalarOf<A>> Y>
Result<Matrix<ScalarOf<A>>> recover_from_signs(const A& a, const Y& signs,
                                               const SignOptions& options = {}) {
  using S = ScalarOf<A>;
  detail::require_same_y(a, signs);
  return detail::learn_from_signs<S>(prepare(a, {.many_solves = false}), signs.template cast<S>(),
                                     options);
}

}  // namespace oamp
