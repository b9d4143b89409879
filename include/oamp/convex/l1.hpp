#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include <oamp/convex/anderson.hpp>
#include <oamp/convex/convex_form.hpp>
#include <oamp/core/random.hpp>
#include <oamp/solvers/linear_stage.hpp>

namespace oamp {

/// Asks for the Lasso solution, min |y - A x|^2 / 2 + lambda |x|_1. Without `lambda`, it takes the
/// one that best predicts a row that is left out.
struct L1 {
  std::optional<double> lambda = std::nullopt;
};

namespace detail {

/// The mean of 1 / (eigenvalue + shift) over all N eigenvalues.
inline double mean_inverse(const Spectrum& spectrum, double shift) {
  return (spectrum.weights().array() / (spectrum.eigenvalues().array() + shift)).sum() +
         spectrum.null_fraction() / shift;
}

/// The shift at which the linear stage fits this share of N degrees of freedom.
inline double shift_fitting(const Spectrum& spectrum, double share) {
  constexpr int halvings = 20;
  double low = epsilon<double> * spectrum.mean();
  double high = spectrum.mean() / share;
  for (int step = 0; step < halvings; ++step) {
    const double middle = std::sqrt(low * high);
    (1 - middle * mean_inverse(spectrum, middle) > share ? low : high) = middle;
  }
  return high;
}

/// The convex form on x itself. `Progress::change` is the duality gap over the objective.
template <Number S>
class Lasso {
  using Real = RealOf<S>;

 public:
  Lasso(const System<S>& system, ConstVectorRef<S> y)
      : op_(system.op()),
        stage_(system),
        least_shift_(system.factorisation().gram->least_shift()),
        gram_error_(system.factorisation().gram->gram_error()),
        messages_(system.cols(), 1),
        anderson_(system.cols()),
        response_(system.cols()),
        gradient_(system.cols()),
        residual_(system.rows()) {
    load(y);
    op_.apply_adjoint(y, gradient_);
    // At and above this weight the answer is zero, and its subgradient is known.
    zeroing_weight_ = gradient_.cwiseAbs().maxCoeff();
    messages_.message = -gradient_;
    messages_.thresholds.setConstant(Real(zeroing_weight_));
  }

  /// Takes other measurements, and goes on from the present answer.
  void load(ConstVectorRef<S> y) {
    stage_.load(y, 1, false);
    y_ = y;
  }

  [[nodiscard]] double zeroing_weight() const { return zeroing_weight_; }
  [[nodiscard]] auto estimate() const { return messages_.shrunk.col(0); }
  [[nodiscard]] Vector<S> input() const { return 2 * estimate() - messages_.message.col(0); }

  /// Also sets the precision to about what OAMP's own slopes would give on the present support.
  void set_weight(double weight) {
    // Less, because the support grows, and its columns may be nearly parallel.
    constexpr double caution = 0.6;
    precision_ = std::max(caution * threshold_precision(), least_shift_);
    weight_ = weight;
    messages_.set_thresholds(Vector<Real>::Constant(op_.cols(), Real(weight / precision_)));
    anderson_.forget();
    progress_.change = infinity;
    steps_at_weight_ = 0;
  }

  void step() {
    // The gap costs three products, and a step two.
    constexpr int steps_per_gap = 4;
    start_ = messages_.message;
    stage_.measure(only_column_, messages_.message);
    const double gain = stage_.solve(precision_, {}).filter.gain;
    stage_.back_project(response_);
    response_ = start_ + response_ / Real(gain);
    messages_.answer(response_);
    anderson_.mix(start_, messages_.message.col(0));
    ++progress_.iteration;
    if (++steps_at_weight_ % steps_per_gap == 0) examine();
  }

  [[nodiscard]] Progress progress() const { return progress_; }
  [[nodiscard]] Status result(Status status) const { return status; }

  /// Updates the residual, the support and the gap.
  void examine() {
    // The linear stage's residual, scaled until it is feasible, is a point of the dual problem.
    op_.apply(response_, residual_);
    residual_ = y_ - residual_;
    op_.apply_adjoint(residual_, gradient_);
    const double scale = std::min(1.0, weight_ / double(gradient_.cwiseAbs().maxCoeff()));
    const double dual =
        scale * (energy<S>(y_) + (1 - scale) * energy<S>(residual_) - energy<S>(y_ - residual_)) /
        2;
    op_.apply(estimate(), residual_);
    misfit_ = energy<S>(y_ - residual_);
    const auto sizes = estimate().array().abs().template cast<double>().eval();
    const double objective = misfit_ / 2 + weight_ * sizes.sum();
    // The Wirtinger slope of a complex entry is 1 - threshold / (2 |r|).
    const double threshold = is_complex<S> ? weight_ / threshold_precision() : 0;
    freedom_ = (sizes > 0).select(1 - threshold / (2 * (sizes + threshold)), 0.0).sum();

    constexpr double rounding_margin = 10;
    const double rounding = epsilon<S> * zeroing_weight_ / weight_ + gram_error_ / precision_;
    progress_.change = std::max(1 - dual / objective - rounding_margin * rounding, 0.0);
    progress_.diverged = !std::isfinite(objective);
    progress_.mse = noise_variance() * mean_inverse(stage_.spectrum(), matched_shift());
  }

  /// The residual's energy, over the measurements that the support leaves free.
  [[nodiscard]] double noise_variance() const { return misfit_ / free_rows(); }

  /// The error on a row that is left out, from its cavity variance. It is infinite once the support
  /// leaves too few rows to tell.
  [[nodiscard]] double prediction_error() const {
    if (freedom_ > most_fitted * double(op_.rows())) return infinity;
    return noise_variance() * double(op_.rows()) / free_rows();
  }

  /// The same, raised by twice what chance may have taken from it. Where it is level over many
  /// weights, the largest is the best for x.
  [[nodiscard]] double cautious_prediction_error() const {
    return prediction_error() * (1 + 2 * std::sqrt(2 * freedom_) / free_rows());
  }

  /// The error with which the present estimate is found again, from measurements of it in fresh
  /// noise. That shows the threshold's bias, and what nearly parallel columns do to the noise.
  double simulated_error(const RunOptions& options) {
    const Vector<S> truth = estimate();
    Random random(0);
    op_.apply(truth, residual_);
    load(residual_ + Real(std::sqrt(noise_variance())) * random.normal<S>(op_.rows(), 1));
    set_weight(weight_);
    run_convex(*this, options, nullptr);
    return energy<S>(estimate() - truth) / double(op_.cols());
  }

 private:
  static constexpr double most_fitted = 0.9;

  [[nodiscard]] double free_rows() const { return std::max(double(op_.rows()) - freedom_, 1.0); }

  /// The threshold's mean slope, kept off both ends.
  [[nodiscard]] double slope() const {
    return std::min(std::max(freedom_, 1.0) / double(op_.cols()),
                    most_fitted * (1 - stage_.spectrum().null_fraction()));
  }

  /// The precisions of OAMP's two messages at a fixed point with this slope.
  [[nodiscard]] double matched_shift() const { return shift_fitting(stage_.spectrum(), slope()); }
  [[nodiscard]] double threshold_precision() const {
    return matched_shift() * slope() / (1 - slope());
  }

  Operator<S> op_;
  LinearStage<S> stage_;
  double least_shift_;
  double gram_error_;
  ConvexMessages<S> messages_;
  Anderson<S> anderson_;
  std::vector<Index> only_column_{0};
  Vector<S> y_;
  Vector<S> start_;
  Vector<S> response_;
  Vector<S> gradient_;
  Vector<S> residual_;
  double zeroing_weight_ = 0;
  double weight_ = 0;
  double precision_ = 0;
  double misfit_ = 0;
  double freedom_ = 0;
  int steps_at_weight_ = 0;
  Progress progress_;
};

/// The Lasso solution. `max_iterations` holds for each weight on the way down to the last, and
/// `tolerance` bounds the duality gap there, as a share of the objective.
template <Number S>
ConvexResult<S> solve_l1(const System<S>& system, ConstVectorRef<S> y, const L1& prior,
                         const RunOptions& options, const OnStep& on_step) {
  require_valid(options);
  if (prior.lambda) require_positive("lambda", *prior.lambda);
  require_same_y(system.op(), y);
  Lasso<S> lasso(system, y);
  ConvexResult<S> result;
  if (lasso.zeroing_weight() == 0) {
    result.estimate = result.input = Vector<S>::Zero(system.cols());
    result.weight = prior.lambda.value_or(0);
    result.noise_variance = result.prediction_error = energy<S>(y) / double(y.size());
    result.status = result.noise_variance == 0 ? Status::converged : Status::unreliable;
    result.columns = {result};
    return result;
  }

  // A gap of 1% settles the support well enough to compare weights.
  const RunOptions roughly{options.max_iterations, std::max(options.tolerance, 0.01)};
  const auto fit = [&](double weight, const RunOptions& until) {
    lasso.set_weight(weight);
    const Status status = run_convex(lasso, until, on_step);
    if (status != Status::converged) lasso.examine();
    return status;
  };
  // Below the last weight, rounding would decide the support.
  WeightPath path{lasso.zeroing_weight(), 1e3 * epsilon<S> * lasso.zeroing_weight()};
  // After a column in large units has joined, the error is level until the others can.
  const Vector<double>& values = system.spectrum().eigenvalues();
  if (values.size() > 0) path.level_steps += std::ilogb(values.maxCoeff() / values.minCoeff()) / 2;
  if (prior.lambda) {
    result.weight = *prior.lambda;
    for (double weight = path.first / path.ratio; weight > std::max(result.weight, path.last);
         weight /= path.ratio) {
      fit(weight, roughly);
    }
  } else {
    result.weight = tune_weight(path, [&](double weight) {
                      fit(weight, roughly);
                      return lasso.cautious_prediction_error();
                    }).weight;
  }
  result.status = fit(result.weight, prior.lambda ? options : at_tuned_weight(options));
  result.iterations = lasso.progress().iteration;
  result.estimate = lasso.estimate();
  result.input = lasso.input();
  result.noise_variance = lasso.noise_variance();
  result.prediction_error = lasso.prediction_error();
  result.mse = lasso.progress().mse;
  if (result.status == Status::diverged) {
    result.estimate.setZero();
  } else {
    result.mse = std::max(result.mse, lasso.simulated_error(roughly));
  }
  if (result.prediction_error == infinity)
    result.status = std::max(result.status, Status::unreliable);
  result.input_variance =
      result.mse + energy<S>(result.input - result.estimate) / double(system.cols());
  result.columns = {result};
  return result;
}

}  // namespace detail
}  // namespace oamp
