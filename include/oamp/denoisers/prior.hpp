#pragma once

#include <complex>

#include <oamp/core/concepts.hpp>

namespace oamp::detail {

/// What a solver may assume of x before it has seen y.
struct Prior {
  std::complex<double> mean = 0;
  double variance = 0;  ///< Zero if the denoiser has no law.
};

template <std::copy_constructible D>
Prior prior_of([[maybe_unused]] const D& denoiser) {
  if constexpr (PosteriorMean<D>) {
    const SignalLaw law = denoiser.law();
    return {law.mean(), law.variance()};
  } else {
    return {};
  }
}

}  // namespace oamp::detail
