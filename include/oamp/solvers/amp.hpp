#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/linear/system.hpp>
#include <oamp/operators/dense.hpp>
#include <oamp/solvers/solver_base.hpp>

namespace oamp {

/// Approximate message passing, equation (2), for a matrix with IID zero-mean entries of any
/// variance. It needs no factorisation and no noise variance: tau^2 is read off the residual. It
/// owns its buffers; use one for each thread. For one right-hand side, `step` does not allocate.
template <Number S, Denoiser<S> D>
class Amp : public detail::SolverBase<S> {
  using Real = RealOf<S>;

 public:
  /// `a` is a dense matrix (borrowed if named), an operator or a prepared system.
  template <Measurement A>
  Amp(A&& a, D denoiser, const PrepareOptions& options = {})
      : detail::SolverBase<S>(Separable<D>, !Bayesian<D>),
        op_(as_operator(std::forward<A>(a))),
        coarse_op_(options.mixed_precision ? op_.coarse() : std::nullopt),
        gain_(op_.squared_norm() / static_cast<double>(op_.cols())),
        denoiser_(std::move(denoiser)) {}

  /// Starts from the prior mean, on one right-hand side for each column of y.
  template <detail::MeasurementsFor<S> Y>
  void reset(const Y& y, const SolverOptions& options = {}) {
    start(y.template cast<S>(), options);
  }

  /// One iteration: r from s and the corrected residual, and the next s from r.
  void step() {
    detail::SignalStage<S>& signal = this->signal();
    if (!signal.begin_step()) return;
    bool tolerant = plan_columns();
    if (coarse_ && !tolerant) {
      // The error has fallen too far for the single-precision residual.
      coarse_ = false;
      image_is_stale_ = true;
      tolerant = plan_columns();
    }
    signal.retire();
    if (signal.active().empty()) return;

    coarse_ = tolerant && coarse_op_.has_value();
    image_is_stale_ = !signal.pass(
        op(), weights_, image_,
        [&](Index k, ConstVectorRef<S> r, double variance, VectorRef<S> out, Index offset) {
          return detail::denoise_block<S>(denoiser(k), r, variance, out, offset);
        });
    residual_.swap(last_residual_);
    signal.for_each_column(signal.workers(), [&](Index k, int) {
      Column& column = state(k);
      column.onsager = detail::ratio(op_.cols(), op_.rows()) * signal.column(k).means.slope;
      column.damping = this->report(k).iterations == 0 ? 1 : options_.damping;
      signal.update_message(k, {.of_estimate = 1}, column.damping);
      const double coarse_jitter = coarse_ ? detail::coarse_noise * column.power : 0;
      signal.conclude(k, signal.estimated_mse(k, Bayesian<D>),
                      column.settling.jitter + coarse_jitter, column.settling.settled);
    });
    signal.retire();
  }

  /// One right-hand side's own copy of the denoiser. It may be changed between steps.
  [[nodiscard]] D& denoiser(Index column = 0) { return state(column).denoiser; }
  [[nodiscard]] const D& denoiser(Index column = 0) const { return state(column).denoiser; }

  /// The noise variance that (5a) leaves in the last step's tau^2.
  [[nodiscard]] double fitted_noise_variance(Index column) const {
    const Report& report = this->report(column);
    return gain_ *
           std::max(report.input_variance - detail::ratio(op_.cols(), op_.rows()) * report.mse,
                    0.0);
  }

  /// Changes the noise variance that is reported. The iteration does not use it.
  void set_noise_variance(Index column, double variance) {
    this->signal().column(column).report.noise_variance =
        detail::require_non_negative("noise_variance", variance);
  }

 private:
  struct Column {
    D denoiser;
    double power = 0;  // of y, in the units of r
    double first_variance = 0;
    double onsager = 0;
    double damping = 1;
    detail::Settling settling = {};
  };

  [[nodiscard]] Column& state(Index k) { return detail::column_of(columns_, k); }
  [[nodiscard]] const Column& state(Index k) const { return detail::column_of(columns_, k); }
  Operator<S>& op() { return coarse_ ? *coarse_op_ : op_; }

  void start(ConstMatrixRef<S> y, const SolverOptions& options) {
    detail::require_valid(options);
    detail::require_same_y(op_, y);
    detail::require_measurements<S>(y, op_.rows());
    options_ = options;
    const detail::PriorMoments prior = detail::prior_of(denoiser_);
    detail::SignalStage<S>& signal = this->signal();
    signal.reset(op_.cols(), y.cols(), prior);
    y_ = y;
    for (Matrix<S>* values : {&image_, &residual_, &last_residual_, &weights_}) {
      values->setZero(y.rows(), y.cols());
    }
    coarse_ = false;
    image_is_stale_ = prior.mean != 0.0;

    signal.expect_symbols(detail::FiniteAlphabet<D>);
    columns_.clear();
    for (Index k = 0; k < y.cols(); ++k) {
      const double power = detail::energy<S>(y.col(k)) / static_cast<double>(y.rows());
      columns_.push_back({.denoiser = denoiser_, .power = power / gain_ + std::norm(prior.mean)});
      Report& report = signal.column(k).report;
      report.noise_variance = options.noise_variance;
      if (const auto mse =
              detail::error_without_solving(prior, gain_, power, options.noise_variance)) {
        report.mse = *mse;
        signal.freeze(k, Status::converged);
      }
    }
    signal.retire();
  }

  /// Plans every column; true if all of them tolerate single-precision products.
  bool plan_columns() {
    detail::SignalStage<S>& signal = this->signal();
    if (std::exchange(image_is_stale_, false)) {
      detail::on_columns<S>(signal.active(), signal.estimate(), image_,
                            [&](ConstMatrixRef<S> in, MatrixRef<S> out) { op().apply(in, out); });
    }
    signal.for_each_column(signal.workers(), [&](Index k, int) { plan(k); });
    return std::all_of(signal.active().begin(), signal.active().end(), [&](Index k) {
      return detail::tolerates_single_precision(state(k).power, this->report(k).input_variance);
    });
  }

  /// z = y - A estimate + the Onsager term (2c), and tau^2 = |z|^2 / M.
  void plan(Index k) {
    Column& column = state(k);
    const double of_last = column.damping * column.onsager + 1 - column.damping;
    residual_.col(k) = static_cast<Real>(column.damping) * (y_.col(k) - image_.col(k)) +
                       static_cast<Real>(of_last) * last_residual_.col(k);
    weights_.col(k) = static_cast<Real>(1 / gain_) * residual_.col(k);

    const double jitter = detail::rounding_noise<S> * column.power;
    const double variance =
        jitter + detail::energy<S>(residual_.col(k)) / (static_cast<double>(y_.rows()) * gain_);
    if (column.first_variance == 0) column.first_variance = std::max(variance, column.power);
    if (!(variance <= detail::divergent_growth * column.first_variance)) {
      return this->signal().freeze(k, Status::diverged);
    }
    Report& report = this->signal().column(k).report;
    column.settling = detail::settling(report.input_variance, variance, jitter);
    report.input_variance = variance;
  }

  Operator<S> op_;
  std::optional<Operator<S>> coarse_op_;
  double gain_;  // mean squared norm of a column
  D denoiser_;
  SolverOptions options_;
  std::vector<Column> columns_;
  bool coarse_ = false;
  bool image_is_stale_ = false;
  Matrix<S> y_;
  Matrix<S> image_;  // A estimate
  Matrix<S> residual_;
  Matrix<S> last_residual_;
  Matrix<S> weights_;  // the residual over the gain
};

template <Measurement A, std::copy_constructible D>
Amp(A&&, D, const PrepareOptions& = {}) -> Amp<ScalarOf<A>, D>;

}  // namespace oamp
