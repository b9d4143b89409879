#pragma once

#include <complex>

#include <oamp/core/concepts.hpp>

namespace oamp::detail {

/// What a solver may assume of x before it has seen y.
struct PriorMoments {
  std::complex<double> mean = 0;
  double variance = 0;  ///< Zero if the denoiser is not `Bayesian`.

  [[nodiscard]] double power() const { return variance + std::norm(mean); }
};

template <std::copy_constructible D>
PriorMoments prior_of([[maybe_unused]] const D& denoiser) {
  if constexpr (PosteriorMean<D>) {
    const SignalLaw law = denoiser.law();
    return {law.mean(), law.variance()};
  } else if constexpr (Bayesian<D>) {
    return {denoiser.mean(), denoiser.variance()};
  } else {
    return {};
  }
}

/// Fills x with independent draws from a law.
template <Number S>
void draw_from_law(const SignalLaw& law, VectorRef<S> x, Random& random) {
  using Wide = WithPrecision<S, double>;
  for (S& entry : x) {
    auto component = law.components().begin();
    double left = random.uniform();
    while (left >= component->weight && component + 1 != law.components().end()) {
      left -= (component++)->weight;
    }
    Wide value = in_field<Wide>(component->mean);
    if (component->variance > 0) value += std::sqrt(component->variance) * random.normal<Wide>();
    entry = static_cast<S>(value);
  }
}

/// Fills x with a draw from a prior.
template <Number S, Prior<S> D>
void draw_from(const D& prior, VectorRef<S> x, Random& random) {
  if constexpr (requires { prior.draw(x, random); }) {
    prior.draw(x, random);
  } else {
    draw_from_law<S>(prior.law(), x, random);
  }
}

}  // namespace oamp::detail
