#pragma once

#include <algorithm>
#include <utility>

#include <oamp/denoisers/divergence_free.hpp>
#include <oamp/denoisers/prior.hpp>
#include <oamp/evolution/evolution_base.hpp>
#include <oamp/linear/decorrelation.hpp>
#include <oamp/linear/estimators.hpp>

namespace oamp {

/// State evolution (36) of an undamped `Oamp` with the same policies, for a large matrix with this
/// spectrum and random singular vectors.
template <LinearEstimator E, std::copy_constructible D>
requires Predictable<detail::InnerOf<D>>
class OampEvolution : public detail::EvolutionBase {
  using Message = detail::AsDivergenceFree<D>;

 public:
  /// Takes the policies that the solver would. Call `reset` before the first step.
  OampEvolution(Spectrum spectrum, E estimator, D denoiser)
      : EvolutionBase(std::move(spectrum), detail::prior_of(Message(denoiser).inner()).mean),
        estimator_(std::move(estimator)),
        message_(std::move(denoiser)) {}

  /// tau^2 from v^2 by (32), then the MSE (37) and the next v^2 (35).
  void step() {
    if (!begin_step()) return;
    const double v2 = next_error_variance();
    const double tau2 = resolvable(decorrelate(estimator_, spectrum(), v2, noise_variance())
                                       .input_variance(v2, noise_variance()));
    const auto [mse, true_slope, error_signal] = moments(message_.inner(), tau2);

    // A posterior mean's slope is below one, but can round to it.
    const double slope = Message::extrinsic ? std::min(true_slope, 1 - 1e-7) : true_slope;
    const auto [a, b] = message_.weights(slope, {.correction = mse + (1 - 2 * slope) * tau2,
                                                 .cross = error_signal - (1 - slope) * tau2,
                                                 .input = power() + tau2});
    // s - X = a (eta - X) + b tau Z + (a + b - 1) X, and b = -a slope.
    const double bias = Message::extrinsic ? 0 : a + b - 1;
    const double spread = mse - slope * (2 * true_slope - slope) * tau2;
    record(tau2, mse, a * a * spread + bias * (2 * a * error_signal + bias * power()));
  }

 private:
  E estimator_;
  Message message_;
};

}  // namespace oamp
