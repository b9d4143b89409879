#pragma once

#include <utility>

#include <oamp/denoisers/prior.hpp>
#include <oamp/evolution/evolution_base.hpp>

namespace oamp {

/// State evolution (5) of an undamped `Amp` with the same denoiser. It holds for IID matrices
/// only, and reads just the size, mean and field of the spectrum.
template <Predictable D>
class AmpEvolution : public detail::EvolutionBase {
 public:
  /// Takes the denoiser that the solver would. Call `reset` before the first step.
  AmpEvolution(Spectrum spectrum, D denoiser)
      : EvolutionBase(std::move(spectrum), detail::prior_of(denoiser).mean),
        denoiser_(std::move(denoiser)) {}

  /// tau^2 from v^2 by (5a), and the next v^2 by (5b).
  void step() {
    if (!begin_step()) return;
    const double tau2 =
        resolvable(detail::ratio(spectrum().cols(), spectrum().rows()) * next_error_variance() +
                   noise_variance() / spectrum().mean());
    const double mse = moments(denoiser_, tau2).mse;
    record(tau2, mse, mse);
  }

 private:
  D denoiser_;
};

}  // namespace oamp
