#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <oamp/solvers/linear_stage.hpp>

namespace oamp::detail {

/// The eigenvalue with half of the positive ones' weight below it.
inline double median_eigenvalue(const Spectrum& spectrum) {
  std::vector<std::pair<double, double>> sorted;
  for (Index i = 0; i < spectrum.eigenvalues().size(); ++i) {
    sorted.emplace_back(spectrum.eigenvalues()(i), spectrum.weights()(i));
  }
  std::sort(sorted.begin(), sorted.end());
  double remaining = (1 - spectrum.null_fraction()) / 2;
  for (const auto& [value, weight] : sorted) {
    remaining -= weight;
    if (remaining <= 0) return value;
  }
  return spectrum.mean();
}

/// The Gaussian model, of white x and white noise, that explains one y best.
struct GaussianFit {
  double signal_variance = 0;
  double noise_variance = 0;
  double log_evidence = -infinity;  ///< log p(y), without the constant that all models share.
  double mse = 0;                   ///< Of the linear estimate, under this model.
  /// The largest error under any model that explains y nearly as well. Few rows cannot tell signal
  /// from noise.
  double plausible_mse = 0;
};

/// Linear estimates, and their tuning by maximum likelihood.
template <Number S>
class LinearFit {
 public:
  LinearFit(const System<S>& system, ConstMatrixRef<S> y)
      : stage_(system), count_(y.cols()), median_(median_eigenvalue(system.spectrum())) {
    stage_.load(y, 1, false);
  }

  [[nodiscard]] double median() const { return median_; }

  /// Walks the ratio of noise to signal down from far above the median eigenvalue, by a factor of
  /// `stride` and over `decades`, until the evidence is clearly past its peak.
  GaussianFit fit(Index column, double stride, double decades) {
    GaussianFit best;
    std::vector<GaussianFit> tried;
    const double top = 1e4 * median_;
    const int steps = static_cast<int>(decades / std::log10(stride));
    for (int step = 0; step <= steps; ++step) {
      const GaussianFit next = tried.emplace_back(at(top / std::pow(stride, step), column));
      // Where the data cannot tell noise from signal, as in a tight frame, it counts as signal.
      if (next.log_evidence > best.log_evidence - 1e-6 * static_cast<double>(stage_.rows()))
        best = next;
      if (next.log_evidence < best.log_evidence - 10) break;
    }
    for (const GaussianFit& other : tried) {
      if (other.log_evidence > best.log_evidence - 4)
        best.plausible_mse = std::max(best.plausible_mse, other.mse);
    }
    return best;
  }

  /// A^H (A A^H + shift)^-1 y for every column, in single precision if `rough` and faster.
  Matrix<S> estimate(double shift, bool rough) {
    double gain = 1;
    for (Index k = 0; k < count_; ++k) gain = stage_.solve(shift, {k, 0}).filter.gain;
    Matrix<S> x(stage_.cols(), count_);
    stage_.allow_coarse(rough);
    stage_.back_project(x);
    x *= static_cast<RealOf<S>>(1 / gain);
    return x;
  }

 private:
  GaussianFit at(double wanted_shift, Index column) {
    const auto& solve = stage_.solve(wanted_shift, {column, 0});
    const Spectrum& spectrum = stage_.spectrum();
    const auto rows = static_cast<double>(stage_.rows());
    const double variance = stage_.whitened_energy(solve, column) / rows;
    const auto ratios = spectrum.eigenvalues().array() / solve.shift;
    const double log_determinant = rows * std::log(variance * solve.shift) +
                                   static_cast<double>(stage_.cols()) *
                                       (spectrum.weights().array() * (1 + ratios).log()).sum();
    const double unresolved =
        spectrum.null_fraction() + (spectrum.weights().array() / (1 + ratios)).sum();
    return {variance, variance * solve.shift, -0.5 * axes<S> * (log_determinant + rows),
            variance * unresolved};
  }

  LinearStage<S> stage_;
  Index count_;
  double median_;
};

}  // namespace oamp::detail
