#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <oamp/convex/convex_form.hpp>
#include <oamp/convex/picture_stage.hpp>
#include <oamp/linear/prepare.hpp>
#include <oamp/solvers/options.hpp>

namespace oamp {

/// Says that x is a picture, stored column by column. Its prior is total variation, which spares
/// the edges that it has found, with the weight that best predicts rows that are held out.
struct Picture {
  Shape shape;
};

namespace detail {

/// The convex form on a picture's differences. `Progress::mse` is zero until `assess`.
template <Number S>
class TotalVariation {
  using Real = RealOf<S>;

 public:
  /// Holds some rows out, and starts from the flat picture that fits the others best.
  TotalVariation(Operator<S> op, Shape shape, Vector<S> y)
      : stage_(std::move(op), shape),
        differences_(shape),
        y_(std::move(y)),
        messages_(shape.size(), Differences<S>::per_pixel),
        response_(messages_.message),
        held_(rows_to_hold()) {
    stage_.keep(1 - held_.array());
    Vector<S> flat(y_.size());
    stage_.op().apply(Vector<S>::Ones(shape.size()), flat);
    flat = flat.cwiseProduct(Vector<Real>(1 - held_.array()));
    const double seen = energy<S>(flat);
    sees_mean_ = seen > epsilon<S> * mean_power() * pixels();
    if (sees_mean_) estimate().setConstant(flat.dot(y_) / Real(seen));
    stage_.load(y_);
  }

  Vector<S>& estimate() { return stage_.estimate(); }

  /// Whether held-out rows can tell the error: there are enough, and A measures the brightness.
  [[nodiscard]] bool can_assess() const {
    constexpr Index fewest_rows = 10;
    return sees_mean_ && held_rows() >= fewest_rows;
  }

  /// At the start: a weight that leaves little but the flat picture, or zero if that fits.
  [[nodiscard]] double flattening_weight() const {
    return 2 * std::sqrt(energy<S>(stage_.gradient()) / pixels());
  }

  /// The precision sets only the speed. It is best with the threshold at about the mean size of a
  /// difference.
  void set_weight(double weight) {
    if (progress_.iteration == 0) stage_.solve(messages_.message, mean_power(), 0, 2);
    stage_.load(y_);
    precision_ = std::min(weight / sizes().mean(), most_precision * mean_power());
    steps_at_precision_ = 0;
    messages_.set_thresholds(Vector<Real>::Constant(response_.rows(), Real(weight / precision_)));
    progress_.change = infinity;
  }

  /// Lowers the threshold where the estimate has an edge, and raises it where it is flat, as the
  /// penalty log(knee + size) would. Once is best: doing it again turns slopes into stairs.
  void spare_edges() {
    const Vector<Real> size = sizes();
    const Real knee = 2 * size.mean();
    messages_.set_thresholds(messages_.thresholds.array() * (2 * knee / (knee + size.array())));
    progress_.change = infinity;
  }

  void step() {
    // With looser solves, their momentum can keep the iteration from settling.
    constexpr double share = 0.2;
    constexpr int most_steps = 6;
    const double moved = stage_.solve(messages_.message, precision_, share, most_steps);
    differences_.apply(estimate(), response_);
    messages_.answer(response_);
    ++progress_.iteration;
    // Where the preconditioner is poor, as beside areas that A does not see, the solves stay loose.
    // A greater precision makes them easier, and leaves the fixed point as it is.
    constexpr int patience = 16;
    if (++steps_at_precision_ % patience == 0 && precision_ < most_precision * mean_power()) {
      precision_ *= 2;
      messages_.set_thresholds(messages_.thresholds / 2);
    }
    progress_.diverged = !std::isfinite(moved);
    if (reducible_error_ > 0) progress_.change = moved / pixels() / reducible_error_;
  }

  [[nodiscard]] Progress progress() const { return progress_; }
  [[nodiscard]] Status result(Status status) const { return status; }

  /// The mean of |y - A x|^2 on the rows that are held out.
  [[nodiscard]] double held_error() const {
    return energy<S>(stage_.misfit().cwiseProduct(held_)) / double(std::max<Index>(held_rows(), 1));
  }

  /// Turns the error on held-out rows into that of the picture, and returns the noise variance.
  /// Their ratios are those of a simulated linear stage.
  double assess(double error) {
    Random random(0, 2);
    const auto white = [&](Index size) -> Vector<S> {
      return Vector<S>::NullaryExpr(size, [&] { return random_unit<S>(random); });
    };
    // A white error, in the proportion to the noise that the penalty implies.
    const auto level = Real(1 / std::sqrt(Differences<S>::mean_eigenvalue * precision_));
    const Vector<S> grain = level * white(estimate().size());
    const Errors fine = simulate(grain, grain, white(y_.size()));
    const double noise_variance = error / std::max(fine.held, 1.0);
    // Of the coarsest waves, what A misses is lost: edges say little about them, and held-out rows
    // nothing.
    const Errors coarse =
        simulate(stage_.preconditioner().coarse_waves_like(estimate(), random), 0 * grain, 0 * y_);
    // Moves are compared with a small share of the error, and cannot fall below rounding.
    const double rounding = square(1000 * epsilon<S>) * energy<S>(estimate()) / pixels();
    reducible_error_ = noise_variance * fine.pixels + rounding;
    progress_.mse = reducible_error_ + coarse.pixels;
    return noise_variance;
  }

  /// `set_weight` must follow.
  void fit_all_rows() { stage_.keep(Vector<Real>::Ones(y_.size())); }

 private:
  /// Over the mean energy of a column. Without a bound, a flat estimate would never move again.
  static constexpr double most_precision = 100;

  /// Mean squares.
  struct Errors {
    double pixels = 0;
    double held = 0;
  };

  /// What the linear stage leaves of an error in its message and of noise in y. The search starts
  /// at `picture`.
  Errors simulate(const Vector<S>& message, Vector<S> picture, const Vector<S>& noise) {
    constexpr double share = 1e-4;
    constexpr int most_steps = 20;
    differences_.apply(message, response_);
    estimate().swap(picture);
    stage_.load(noise);
    stage_.solve(response_, precision_, share, most_steps);
    estimate().swap(picture);
    return {energy<S>(picture) / pixels(), held_error()};
  }

  [[nodiscard]] double pixels() const { return double(response_.rows()); }
  double mean_power() { return stage_.preconditioner().mean_power(); }

  [[nodiscard]] Index held_rows() const { return (held_.array() > 0).count(); }

  /// The length of each pixel's differences, which is never quite zero.
  Vector<Real> sizes() {
    differences_.apply(estimate(), response_);
    Vector<Real> squares =
        Vector<Real>::Constant(response_.rows(), std::numeric_limits<Real>::min());
    for (Index k = 0; k < response_.cols(); ++k) squares += response_.col(k).cwiseAbs2();
    return squares.cwiseSqrt();
  }

  /// Rows at random, but none that takes far more than most from a typical picture: nothing could
  /// stand in for the centre of k-space. The choice never looks at y, which would bias the error.
  Vector<Real> rows_to_hold() {
    constexpr Real most_over_median = 25;
    // More rows compare weights better, and fewer leave the problem as it is.
    constexpr Index enough = 500;
    const double share = std::clamp(ratio(enough, y_.size()), 0.05, 0.15);
    Random random(0, 3);
    Vector<S> image(y_.size());
    stage_.op().apply(stage_.preconditioner().typical_picture(random), image);
    const Vector<Real> taken = image.cwiseAbs2();
    Vector<Real> held = taken;
    const auto seeing = std::remove(held.begin(), held.end(), Real(0)) - held.begin();
    std::nth_element(held.begin(), held.begin() + seeing / 2, held.begin() + seeing);
    const Real largest = most_over_median * held(seeing / 2);
    for (Index i = 0; i < held.size(); ++i) {
      held(i) = random.uniform() < share && taken(i) > 0 && taken(i) <= largest;
    }
    return held;
  }

  PictureStage<S> stage_;
  Differences<S> differences_;
  Vector<S> y_;
  ConvexMessages<S> messages_;
  Matrix<S> response_;  // D x
  Vector<Real> held_;
  bool sees_mean_ = false;
  double precision_ = 0;
  double reducible_error_ = 0;  // the MSE but for the coarse waves that are lost
  int steps_at_precision_ = 0;
  Progress progress_;
};

/// A picture from any operator, which is never factorised. The options hold for the last run,
/// after the weight is tuned.
template <Number S>
ConvexResult<S> solve_picture(Operator<S> op, ConstVectorRef<S> y, const Picture& prior,
                              const RunOptions& options, const OnStep& on_step) {
  require_valid(options);
  if (require_shape(prior.shape) != op.cols()) {
    reject("a picture of ", prior.shape.height, " x ", prior.shape.width, " has ",
           prior.shape.size(), " pixels, but A has ", op.cols(), " columns");
  }
  require_same_y(op, y);
  require_measurements<S>(y, op.rows());
  examine(op);
  // y is brought to unit size, so that single precision can hold its squares.
  const double power = energy<S>(y) / double(y.size());
  const auto unit = RealOf<S>(power > 0 ? std::sqrt(power) : 1);
  const OnStep in_units = [&](Progress progress) {
    progress.mse *= power;
    if (on_step) on_step(progress);
  };
  TotalVariation<S> form(std::move(op), prior.shape, y / unit);
  ConvexResult<S> result;
  result.status = Status::converged;
  if (const double first = form.flattening_weight(); first > 0) {
    // The error on held-out rows settles long before the picture does.
    constexpr RunOptions briefly{.max_iterations = 8, .tolerance = 0};
    const auto fit = [&](double weight) {
      form.set_weight(weight);
      run_convex(form, briefly, in_units);
      return form.held_error();
    };
    const TunedWeight tuned = tune_weight({first, first * epsilon<float>, 3}, fit);
    fit(tuned.weight);
    result.noise_variance = power * form.assess(tuned.error);
    form.fit_all_rows();
    fit(tuned.weight);
    form.spare_edges();
    result.status = run_convex(form, at_tuned_weight(options), in_units);
    result.weight = unit * tuned.weight;
    result.prediction_error = power * tuned.error;
  }
  if (result.status == Status::diverged) form.estimate().setZero();
  if (!form.can_assess()) result.status = std::max(result.status, Status::unreliable);
  result.input = result.estimate = unit * form.estimate();
  result.input_variance = result.mse = power * form.progress().mse;
  result.iterations = form.progress().iteration;
  result.columns = {result};
  return result;
}

}  // namespace detail
}  // namespace oamp
