#pragma once

#include <algorithm>
#include <utility>

#include <oamp/evolution/channel_information.hpp>
#include <oamp/evolution/evolution_base.hpp>

namespace oamp {

/// State evolution of an undamped `Gamp` with the same policies, when they are the true model. It
/// holds for IID matrices only, and reads just the size, mean and field of the spectrum.
template <IntegrableChannel C, Predictable D>
requires Bayesian<D>
class GampEvolution : public detail::EvolutionBase {
 public:
  /// Takes the policies that the solver would, and starts from the prior mean.
  GampEvolution(Spectrum spectrum, C channel, D denoiser)
      : EvolutionBase(std::move(spectrum), detail::prior_of(denoiser).mean),
        channel_(std::move(channel)),
        denoiser_(std::move(denoiser)) {
    reset();
  }

  /// Starts from an estimate that has this squared cosine with x, such as a spectral one, or by
  /// default from the prior mean. Like the solver, it denoises the estimate first.
  void reset(double overlap = 0) {
    if (!(overlap >= 0 && overlap <= 1)) {
      detail::reject("overlap must be in [0, 1], but is ", overlap);
    }
    if constexpr (PosteriorMean<D>) {
      EvolutionBase::reset(denoiser_.law(), {.field = spectrum().field()});
    } else {
      EvolutionBase::reset(denoiser_, {.field = spectrum().field()});
    }
    if (overlap > 0) {
      restart(resolvable(moments(denoiser_, resolvable(power() * (1 - overlap) / overlap)).mse));
    }
  }

  /// tau^2 = 1 / E tau_s from the last MSE, and the next MSE from tau^2.
  void step() {
    if (!begin_step()) return;
    const double row_gain = spectrum().mean() * detail::ratio(spectrum().cols(), spectrum().rows());
    const double error = resolvable(next_error_variance());
    const double information = channel_information(
        channel_, row_gain * std::max(power() - error, 0.0), row_gain * error, spectrum().field());
    // Magnitudes add nothing to a belief of zero; tau^2 is then as good as infinite.
    const double tau2 = resolvable(std::min(1 / (spectrum().mean() * information), 1e30 * power()));
    const double mse = moments(denoiser_, tau2).mse;
    record(tau2, mse, mse);
  }

 private:
  C channel_;
  D denoiser_;
};

}  // namespace oamp
