#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include <oamp/linear/system.hpp>
#include <oamp/operators/dense.hpp>
#include <oamp/solvers/generalised_base.hpp>

namespace oamp {

/// Rangan's generalised AMP for y = channel(A x), where A has IID zero-mean entries of any
/// variance. Each step reads A once. It owns its policies and buffers; use one for each thread. For
/// one right-hand side, `step` does not allocate.
template <Number S, Channel<S> C, Denoiser<S> D>
class Gamp : public detail::GeneralisedBase<S, C, D> {
  using Base = detail::GeneralisedBase<S, C, D>;
  using Real = RealOf<S>;

 public:
  /// `a` is a dense matrix (borrowed if named), an operator or a prepared system.
  template <Measurement A>
  Gamp(A&& a, C channel, D denoiser, const PrepareOptions& options = {})
      : Gamp(as_operator(std::forward<A>(a)), std::nullopt, std::move(channel),
             std::move(denoiser)) {
    if (options.mixed_precision) coarse_op_ = op_.coarse();
  }

  /// For a caller that has made `op.coarse()` already.
  Gamp(Operator<S> op, std::optional<Operator<S>> coarse, C channel, D denoiser)
      : Base(std::move(channel), std::move(denoiser)),
        op_(std::move(op)),
        coarse_op_(std::move(coarse)),
        squared_norm_(op_.squared_norm()) {}

  /// Starts from the prior mean, on one right-hand side for each column of y. Magnitudes say
  /// nothing to a start at zero: they need the other overload.
  template <detail::MeasurementsFor<S> Y>
  void reset(const Y& y, const GampOptions& options = {}) {
    start_at(y.template cast<S>(), nullptr, options);
  }

  /// Starts one right-hand side from an estimate, which is denoised first.
  template <detail::MeasurementsFor<S> Y>
  void reset(const Y& y, const GampStart<S>& start, const GampOptions& options = {}) {
    start_at(y.template cast<S>(), &start, options);
  }

  /// One iteration: the channel corrects the belief about A x, and the denoiser the estimate.
  void step() {
    detail::SignalStage<S>& signal = this->signal();
    if (!signal.begin_step()) return;
    const bool was_coarse = std::exchange(coarse_, tolerates_coarse());
    if (image_is_stale_ || (was_coarse && !coarse_)) {
      detail::on_columns<S>(signal.active(), signal.estimate(), image_,
                            [&](ConstMatrixRef<S> in, MatrixRef<S> out) { op().apply(in, out); });
    }
    for (const Index k : signal.active()) plan(k);
    signal.retire();
    if (signal.active().empty()) return;

    image_is_stale_ = !signal.pass(op(), weights_, image_, this->denoise());
    for (const Index k : signal.active()) {
      propagate(k, this->row_gain());
      this->conclude(k, coarse_ ? detail::coarse_noise : detail::rounding_noise<S>);
    }
    signal.retire();
  }

 private:
  Operator<S>& op() { return coarse_ ? *coarse_op_ : op_; }

  [[nodiscard]] bool tolerates_coarse() const {
    const auto& active = this->active_columns();
    return coarse_op_ && std::all_of(active.begin(), active.end(), [&](Index k) {
             const auto& column = this->state(k);
             return detail::tolerates_single_precision(
                 column.signal_power * this->row_gain(),
                 std::max(column.belief_variance, column.innovation.variance));
           });
  }

  void start_at(ConstMatrixRef<S> y, const GampStart<S>* start, const GampOptions& options) {
    this->begin(op_, squared_norm_, y, start, options);
    image_ = this->belief();
    weights_.setZero(y.rows(), y.cols());
    onsager_.setZero(y.cols());
    image_is_stale_ = false;
    coarse_ = tolerates_coarse();
    if (start == nullptr || this->active_columns().empty()) return;
    if (start->variance < start->signal_power) denoise_start(*start);
  }

  /// The start over its squared overlap is x plus Gaussian noise, so it can stand for r. Its
  /// Onsager term passes through the denoiser's slope.
  void denoise_start(const GampStart<S>& start) {
    detail::SignalStage<S>& signal = this->signal();
    const double overlap = 1 - start.variance / start.signal_power;
    const auto unshrink = static_cast<Real>(1 / overlap);
    signal.message().col(0) = unshrink * start.estimate;
    this->set_input_variance(
        0, std::max(start.variance / overlap, detail::rounding_noise<S> * start.signal_power));
    image_is_stale_ = !signal.pass(op(), weights_, image_, this->denoise());
    signal.column(0).report.mse = signal.estimated_mse(0, Bayesian<D>);
    propagate(0, unshrink);
    if (start.prediction.size() == 0) return;
    op().apply(start.estimate, weights_);
    weights_.col(0) -= start.prediction;
  }

  /// tau_p, and the factor on the weights in the next Onsager term.
  void propagate(Index k, double per_weight) {
    const double slope = this->signal().column(k).means.slope;
    this->state(k).belief_variance = this->row_gain() * slope * this->report(k).input_variance;
    onsager_(k) = per_weight * slope;
  }

  /// p = A estimate - the Onsager term, then the weights and the message for r = s + A^H weights.
  void plan(Index k) {
    this->belief().col(k) = image_.col(k) - static_cast<Real>(onsager_(k)) * weights_.col(k);
    if (!this->consult(k)) return;
    const detail::Innovation& innovation = this->state(k).innovation;
    const double column_gain = squared_norm_ / static_cast<double>(op_.cols());
    const double damping = this->damping(k);
    weights_.col(k) = static_cast<Real>(damping / column_gain) * this->innovations().col(k) +
                      static_cast<Real>(1 - damping) * weights_.col(k);
    this->signal().update_message(k, {.of_estimate = innovation.gain}, damping);
    this->set_input_variance(k, damping * innovation.variance / column_gain +
                                    (1 - damping) * this->report(k).input_variance);
  }

  Operator<S> op_;
  std::optional<Operator<S>> coarse_op_;
  double squared_norm_;
  bool coarse_ = false;
  bool image_is_stale_ = false;
  Matrix<S> image_;    // A estimate
  Matrix<S> weights_;  // tau_r s, in the usual notation
  Vector<double> onsager_;
};

template <Measurement A, std::copy_constructible C, std::copy_constructible D>
Gamp(A&&, C, D, const PrepareOptions& = {}) -> Gamp<ScalarOf<A>, C, D>;

}  // namespace oamp
