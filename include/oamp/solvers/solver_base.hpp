#pragma once

#include <algorithm>
#include <vector>

#include <oamp/solvers/signal_stage.hpp>

namespace oamp::detail {

/// Calls a denoiser on the block of x that starts at `offset`.
template <Number S, Denoiser<S> D>
double denoise_block(D& denoiser, ConstVectorRef<S> r, double variance, VectorRef<S> out,
                     [[maybe_unused]] Index offset) {
  if constexpr (PositionalDenoiser<D, S>) {
    return denoiser.denoise(r, variance, out, offset);
  } else {
    return denoiser.denoise(r, variance, out);
  }
}

/// Measurements that a solver of `S` can take without dropping an imaginary part.
template <class Y, class S>
concept MeasurementsFor = Dense<Y> &&(is_complex<S> || !is_complex<ScalarOf<Y>>);

/// Where A is zero, or y is zero and the prior centred, the prior mean is the answer. Returns its
/// error if so. `gain` is the mean squared norm of a column of A.
inline std::optional<double> error_without_solving(const PriorMoments& prior, double gain,
                                                   double y_power, double noise_variance) {
  if (gain == 0) return prior.variance;
  if (y_power == 0 && prior.mean == 0.0) return std::min(prior.variance, noise_variance / gain);
  return std::nullopt;
}

/// The members that every solver offers, from its `SignalStage`.
template <Number S>
class SolverBase {
 public:
  using Scalar = S;

  /// The estimate of x after the last step, with one column for each column of y.
  [[nodiscard]] const Matrix<S>& estimate() const { return signal_.estimate(); }
  /// r, from which the denoiser made the estimate.
  [[nodiscard]] const Matrix<S>& input() const { return signal_.input(); }
  /// s, with which the next step starts.
  [[nodiscard]] const Matrix<S>& message() const { return signal_.message(); }
  /// The variances of one right-hand side.
  [[nodiscard]] const Report& report(Index column = 0) const {
    return signal_.column(column).report;
  }
  /// The right-hand sides that are still being iterated.
  [[nodiscard]] const std::vector<Index>& active_columns() const { return signal_.active(); }

  /// See `Iteration`.
  [[nodiscard]] Progress progress() const { return signal_.progress(); }
  /// See `BatchIteration`.
  void freeze_converged(double tolerance) { signal_.freeze_converged(tolerance); }
  /// A copy of the present state. `status` goes to the columns that have not ended by themselves.
  [[nodiscard]] Result<Matrix<S>> result(Status status) const { return signal_.result(status); }

 protected:
  SolverBase(bool separable, bool moments) : signal_(separable, moments) {}
  [[nodiscard]] SignalStage<S>& signal() { return signal_; }

 private:
  SignalStage<S> signal_;
};

}  // namespace oamp::detail
