#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include <oamp/denoisers/divergence_free.hpp>
#include <oamp/linear/prepare.hpp>
#include <oamp/solvers/generalised_base.hpp>
#include <oamp/solvers/linear_stage.hpp>

namespace oamp {

/// Generalised OAMP (GVAMP) for y = channel(A x), where A need not be IID. The channel's extrinsic
/// estimate of A x serves as the data of one OAMP step, whose LMMSE fit is in turn made extrinsic
/// for the channel. It owns its policies and buffers; use one for each thread.
template <Number S, Channel<S> C, Denoiser<S> D>
requires Bayesian<D>
class GeneralisedOamp : public detail::GeneralisedBase<S, C, D> {
  using Base = detail::GeneralisedBase<S, C, D>;
  using Real = RealOf<S>;

 public:
  /// `a` is a prepared system, or anything that `prepare` takes.
  template <Measurement A>
  GeneralisedOamp(A&& a, C channel, D denoiser)
      : GeneralisedOamp(Prepared{prepare(std::forward<A>(a), {.many_solves = false})},
                        std::move(channel), std::move(denoiser)) {}

  /// Starts from the prior mean, on one right-hand side for each column of y. Magnitudes say
  /// nothing to a start at zero: they need the other overload.
  template <detail::MeasurementsFor<S> Y>
  void reset(const Y& y, const GampOptions& options = {}) {
    start_at(y.template cast<S>(), nullptr, options);
  }

  /// Starts one right-hand side with the belief about A x that `start` gives.
  template <detail::MeasurementsFor<S> Y>
  void reset(const Y& y, const GampStart<S>& start, const GampOptions& options = {}) {
    start_at(y.template cast<S>(), &start, options);
  }

  /// One iteration: the channel, the linear estimator, the denoiser, and the linear fit of A x.
  void step() {
    detail::SignalStage<S>& signal = this->signal();
    if (!signal.begin_step()) return;
    for (const Index k : signal.active()) take_data(k);
    signal.retire();
    if (signal.active().empty()) return;

    linear_.load(data_, 1, false);
    linear_.measure(signal.active(), signal.message());
    for (const Index k : signal.active()) {
      const auto& solve = solve_column(k);
      this->set_input_variance(
          k, solve.filter.input_variance(this->state(k).message_variance,
                                         data_variance_(k) + linear_.solve_noise(solve)));
    }
    linear_.pass(signal, this->denoise());
    for (const Index k : signal.active()) send_message(k);
    signal.retire();
    if (!signal.active().empty()) update_beliefs();
  }

 private:
  struct Prepared {
    System<S> system;
  };

  GeneralisedOamp(const Prepared& a, C channel, D denoiser)
      : Base(std::move(channel), std::move(denoiser)), op_(a.system.op()), linear_(a.system) {}

  void start_at(ConstMatrixRef<S> y, const GampStart<S>* start, const GampOptions& options) {
    this->begin(op_, linear_.spectrum().mean() * static_cast<double>(op_.cols()), y, start,
                options);
    data_.setZero(y.rows(), y.cols());
    fit_.setZero(op_.cols(), y.cols());
    data_variance_.setZero(y.cols());
    gains_.resize(y.cols());
    if (start == nullptr || start->variance == start->signal_power) return;

    double& variance = this->state(0).belief_variance;
    variance = start->variance * this->row_gain();
    if (start->prediction.size() == 0) return op_.apply(start->estimate, this->belief());
    // Without its Onsager term the belief is weaker than the estimate. Its power says by how much.
    this->belief().col(0) = start->prediction;
    const double explained = detail::energy<S>(start->prediction) * detail::ratio(1, y.rows());
    variance = std::max(variance, start->signal_power * this->row_gain() - explained);
  }

  /// The channel's extrinsic estimate of A x, and its error variance.
  void take_data(Index k) {
    if (!this->consult(k)) return;
    const detail::Innovation& innovation = this->state(k).innovation;
    // A mean over M rows cannot show a smaller share of doubt than this.
    const double doubt = std::max(1 - innovation.information, detail::ratio(1, op_.rows()));
    const double damping = this->damping(k);
    data_.col(k) =
        static_cast<Real>(damping) * (this->belief().col(k) + this->innovations().col(k)) +
        static_cast<Real>(1 - damping) * data_.col(k);
    const double variance = doubt * innovation.variance + this->state(k).learned_noise;
    data_variance_(k) = damping * variance + (1 - damping) * data_variance_(k);
  }

  const typename detail::LinearStage<S>::Solve& solve_column(Index k) {
    return linear_.solve(data_variance_(k) / this->state(k).message_variance, {k, 0});
  }

  /// The extrinsic step (38b, c) on the side of x.
  void send_message(Index k) {
    detail::SignalStage<S>& signal = this->signal();
    // A slope of zero would claim that x is known exactly.
    const double slope =
        std::max(DivergenceFree<D>::usable_slope(signal.column(k).means.slope), 1e-6);
    const double damping = this->damping(k);
    signal.update_message(k, {extrinsic_mean(1.0, 0.0, slope), extrinsic_mean(0.0, 1.0, slope)},
                          damping);
    double& variance = this->state(k).message_variance;
    variance = damping * extrinsic_variance(this->report(k).input_variance, slope) +
               (1 - damping) * variance;
    this->conclude(k, detail::rounding_noise<S>);
  }

  /// The LMMSE fit of A x to the data and the new message, and the same extrinsic step on it.
  void update_beliefs() {
    const auto& active = this->active_columns();
    linear_.measure(active, this->message());
    for (const Index k : active) gains_(k) = solve_column(k).filter.gain;
    linear_.back_project(fit_);
    for (const Index k : active) {
      const double gain = gains_(k);
      fit_.col(k) = this->message().col(k) + static_cast<Real>(1 / gain) * fit_.col(k);
      op_.apply(fit_.col(k), this->belief().col(k));
      const double slope = std::min(detail::ratio(op_.cols(), op_.rows()) / gain, 1 - 1e-6);
      auto belief = detail::reals(this->belief().col(k).data(), op_.rows());
      belief = extrinsic_mean(belief, detail::reals(data_.col(k).data(), op_.rows()),
                              static_cast<Real>(slope));
      this->state(k).belief_variance = extrinsic_variance(data_variance_(k), slope);
    }
  }

  Operator<S> op_;
  detail::LinearStage<S> linear_;
  Matrix<S> data_;  // the channel's extrinsic estimate of A x
  Vector<double> data_variance_;
  Vector<double> gains_;  // of the de-correlation, which the fit undoes
  Matrix<S> fit_;
};

template <Measurement A, std::copy_constructible C, std::copy_constructible D>
GeneralisedOamp(A&&, C, D) -> GeneralisedOamp<ScalarOf<A>, C, D>;

}  // namespace oamp
