#pragma once

#include <oamp/solvers/linear_stage.hpp>
#include <oamp/spectral_init/spectral_estimate.hpp>

namespace oamp {

/// The spectral estimate for a matrix that is not IID, as the start for `GeneralisedOamp`. It is
/// built on an orthonormal basis of the range of A, so the singular values of A do not distort it.
template <Number S, Magnitudes Y>
SpectralEstimate<S> whitened_spectral_estimate(const System<S>& system, const Y& magnitudes,
                                               const SpectralOptions& options = {}) {
  const Spectrum& spectrum = system.spectrum();
  const auto cols = static_cast<double>(system.cols());
  detail::SpectralProblem<S> problem(magnitudes.template cast<double>(), system.rows(),
                                     system.cols(), spectrum.mean() * cols, options);
  SpectralEstimate<S>& estimate = problem.estimate();
  if (problem.empty()) return estimate;

  Operator<S> op = system.op();
  detail::LinearStage<S> linear(system);
  const auto pass = [&](const Vector<S>& u, const Vector<S>& base, VectorRef<S> out,
                        VectorRef<S> image) {
    linear.load(u, 1, false);
    const double gain = linear.solve(0, {}).filter.gain;
    linear.back_project(out);
    out = base + static_cast<RealOf<S>>(1 / gain) * out;
    op.apply(out, image);
  };
  const double oversampling =
      static_cast<double>(system.rows()) / (cols * (1 - spectrum.null_fraction()));
  const SpectralPrediction prediction = detail::predict_orthonormal(problem.law(), oversampling);
  problem.solve(prediction, 0, pass);
  if (prediction.overlap == 0) return estimate;

  // For p = harmonic (1 - T / lambda) A x^0, z^H p is alpha (1 - N / M) |z| |A x^0|. That gives the
  // multiple of p which, times alpha, has an error uncorrelated with itself.
  const double harmonic = (1 - problem.law().weight / prediction.root).inverse().mean();
  Vector<S> image(system.rows());
  op.apply(estimate.direction, image);
  const double norms = std::sqrt(detail::energy<S>(image) * spectrum.mean() * cols);
  estimate.corrected_image *= static_cast<RealOf<S>>(
      (1 - 1 / oversampling) * norms / (harmonic * detail::energy<S>(estimate.corrected_image)));
  return estimate;
}

}  // namespace oamp
