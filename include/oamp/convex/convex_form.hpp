#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include <oamp/core/function_ref.hpp>
#include <oamp/core/norms.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/core/run.hpp>

// The convex form of OAMP: min |y - A x|^2 / 2 + weight |D x|_1, where D is the identity or takes a
// picture's differences. The linear stage answers a message s with D x, for the x that minimises
// |y - A x|^2 + precision |D x - s|^2. The denoiser is the soft threshold (47) at weight /
// precision. With the slopes of both extrinsic steps held at one half, this is Douglas-Rachford
// splitting, which converges on any matrix.
namespace oamp::detail {

/// The answer of the convex form. `input` is the soft threshold's, or for a picture the estimate.
template <Number S>
struct [[nodiscard]] ConvexResult : Result<Vector<S>> {
  double weight = 0;            ///< Of the penalty: as given, or as tuned.
  double prediction_error = 0;  ///< The mean of |y - A x|^2 on rows that the fit has not seen.
};

/// Called after each step, unless it is empty.
using OnStep = std::function<void(const Progress&)>;

/// The messages of the convex form. A row of them shrinks as a whole.
template <Number S>
struct ConvexMessages {
  Matrix<S> message;             ///< s, for the linear stage.
  Matrix<S> shrunk;              ///< The soft threshold's output.
  Vector<RealOf<S>> thresholds;  ///< One for each row.

  ConvexMessages(Index rows, Index cols)
      : message(Matrix<S>::Zero(rows, cols)),
        shrunk(message),
        thresholds(Vector<RealOf<S>>::Ones(rows)) {}

  /// Keeps the estimate and its subgradient, (shrunk - message) / threshold.
  void set_thresholds(const Vector<RealOf<S>>& values) {
    thresholds = values.cwiseQuotient(thresholds);
    message = shrunk + thresholds.asDiagonal() * (message - shrunk);
    thresholds = values;
  }

  /// Both extrinsic steps, from the linear stage's `response` to `message` to the next message.
  void answer(ConstMatrixRef<S> response) {
    using Real = RealOf<S>;
    constexpr Index chunk = 256;
    // Undamped, the two reflections could circle for ever.
    constexpr Real damping = Real(0.8);
    for_each_block(message.rows(), chunk, workers_for(message.size(), vector_grain), [&](Block b) {
      const auto part = [b](auto& values, Index k) {
        return reals(&values.coeffRef(b.offset, k), b.size);
      };
      using Factors = Eigen::Array<Real, Eigen::Dynamic, 1, 0, chunk>;
      const Factors inverse = thresholds.segment(b.offset, b.size).cwiseInverse();
      Factors kept = Factors::Zero(b.size);
      for (Index k = 0; k < message.cols(); ++k) {
        part(shrunk, k) = 2 * part(response, k) - part(message, k);
        const S* input = &shrunk(b.offset, k);
        for (Index i = 0; i < b.size; ++i) kept(i) += Eigen::numext::abs2(input[i] * inverse(i));
      }
      kept = (1 - kept.max(Real(0.5)).sqrt().inverse()).max(0);
      for (Index k = 0; k < message.cols(); ++k) {
        S* output = &shrunk(b.offset, k);
        for (Index i = 0; i < b.size; ++i) output[i] *= kept(i);
        part(message, k) += 2 * damping * (part(shrunk, k) - part(response, k));
      }
    });
  }
};

/// Runs an iteration of the convex form, whose `result` is only its status.
template <Iteration I>
Status run_convex(I& iteration, const RunOptions& options, const OnStep& on_step) {
  return run(iteration, options, [&](const I& seen) {
    if (on_step) on_step(seen.progress());
  });
}

/// A tuned weight is far less certain than the solution that belongs to it, so its run ends sooner.
inline RunOptions at_tuned_weight(const RunOptions& options) {
  return {options.max_iterations, 100 * options.tolerance};
}

/// The weights to try: from `first` down to `last`, each `ratio` times less than the one before.
struct WeightPath {
  double first = 0;
  double last = 0;
  double ratio = 2;
  /// Steps without a clear fall of the error, after which it has levelled off.
  int level_steps = 3;
};

/// A weight, and the error with which it predicts unseen rows.
struct TunedWeight {
  double weight = 0;
  double error = 0;
};

/// Lowers the weight until `error_at`, which fits from the last weight's answer, rises or levels
/// off.
inline TunedWeight tune_weight(WeightPath path, FunctionRef<double(double)> error_at) {
  constexpr double clear_rise = 1.05;
  constexpr double clear_fall = 0.99;
  std::vector<double> errors;
  std::size_t best = 0;
  int level_steps = 0;
  double weight = path.first;
  do {
    errors.push_back(error_at(weight));
    level_steps = errors.back() < clear_fall * errors[best] ? 0 : level_steps + 1;
    if (errors.back() < errors[best]) best = errors.size() - 1;
    weight /= path.ratio;
  } while (weight >= path.last && errors.back() <= clear_rise * errors[best] &&
           level_steps <= path.level_steps);

  // The least of a parabola through the best error and its neighbours.
  auto steps = static_cast<double>(best);
  if (best > 0 && best + 1 < errors.size() && errors[best + 1] < infinity) {
    const double before = errors[best - 1] - errors[best];
    const double after = errors[best + 1] - errors[best];
    steps += (before - after) / (2 * (before + after));
  }
  return {path.first / std::pow(path.ratio, steps), errors[best]};
}

}  // namespace oamp::detail
