#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <oamp/denoisers/divergence_free.hpp>
#include <oamp/linear/estimators.hpp>
#include <oamp/linear/prepare.hpp>
#include <oamp/solvers/linear_stage.hpp>
#include <oamp/solvers/solver_base.hpp>

namespace oamp {

/// Orthogonal AMP, equations (19) and (20): a de-correlated linear estimator and a divergence-free
/// denoiser in turn. It owns its policies and buffers; use one for each thread. For one right-hand
/// side, `step` does not allocate.
template <Number S, LinearEstimator E, std::copy_constructible D>
requires Denoiser<detail::InnerOf<D>, S>
class Oamp : public detail::SolverBase<S> {
  using Message = detail::AsDivergenceFree<D>;
  using Inner = detail::InnerOf<D>;
  using Solve = typename detail::LinearStage<S>::Solve;

 public:
  /// `a` is a prepared system, or anything that `prepare` takes. A plain denoiser is made
  /// `DivergenceFree` with the optimal scale.
  template <Measurement A>
  Oamp(A&& a, E estimator, D denoiser)
      : detail::SolverBase<S>(Separable<Inner>, !Bayesian<Inner>),
        linear_(prepare(std::forward<A>(a))),
        estimator_(std::move(estimator)),
        message_(std::move(denoiser)) {}

  /// Starts from the prior mean, on one right-hand side for each column of y.
  template <detail::MeasurementsFor<S> Y>
  void reset(const Y& y, const SolverOptions& options = {}) {
    start(y.template cast<S>(), options);
  }

  /// One iteration: r from s, the estimate from r, and the next s.
  void step() {
    detail::SignalStage<S>& signal = this->signal();
    if (!signal.begin_step()) return;
    measure();
    bool tolerant = plan_columns();
    if (linear_.coarse() && !tolerant) {
      // The error has fallen too far for the single-precision residual.
      linear_.allow_coarse(false);
      linear_.measure(signal.active(), signal.message());
      tolerant = plan_columns();
    }
    signal.retire();
    if (signal.active().empty()) return;

    linear_.allow_coarse(tolerant);
    const bool fused = linear_.pass(
        signal, [&](Index k, ConstVectorRef<S> r, double variance, VectorRef<S> out, Index offset) {
          return detail::denoise_block<S>(denoiser(k), r, variance, out, offset);
        });
    signal.for_each_column(signal.workers(), [&](Index k, int) { send_message(k, fused); });
    residual_is_stale_ = !fused;
    signal.retire();
  }

  /// One right-hand side's own copy of the denoiser. It may be changed between steps.
  [[nodiscard]] Inner& denoiser(Index column = 0) { return state(column).message.inner(); }
  [[nodiscard]] const Inner& denoiser(Index column = 0) const {
    return state(column).message.inner();
  }

  /// Replaces one right-hand side's denoiser. Before the first step, v^2 starts from its prior.
  void set_denoiser(Index column, Inner replacement) {
    if (Message::extrinsic && this->report(column).iterations == 0) {
      state(column).propagated = detail::prior_of(replacement).variance;
    }
    if constexpr (std::is_move_assignable_v<Inner>) {
      denoiser(column) = std::move(replacement);
    } else {  // as for a lambda that captures
      Inner* place = &denoiser(column);
      [&]() noexcept {
        std::destroy_at(place);
        std::construct_at(place, std::move(replacement));
      }();
    }
  }

  /// After `reset`, starts one right-hand side from a divergence-free s with this error variance.
  void set_message(Index column, ConstVectorRef<S> message, double variance) {
    detail::require_size("the length of message", message.size(), linear_.cols());
    detail::require_finite<S>("message", message);
    this->signal().message().col(column) = message;
    state(column).first_variance = state(column).propagated;
    state(column).propagated = detail::require_non_negative("variance", variance);
    residual_is_stale_ = true;
  }

  /// Changes the noise variance that the next steps assume.
  void set_noise_variance(Index column, double variance) {
    state(column).noise_variance = detail::require_non_negative("noise_variance", variance);
  }

  /// The noise variance that the last step's residual suggests, but none so low that the fit would
  /// leave almost no rows to show it. It needs the `robust` rule.
  [[nodiscard]] double fitted_noise_variance(Index column) const {
    const Solve& solve = expected_solve(column);
    const double wanted = std::min(detail::least_spare_rows, double(linear_.rows()) / 4);
    const double shortfall = std::min(wanted / linear_.spectrum().spare_rows(solve.shift), 2.0);
    return std::max(linear_.inferred_noise(solve, column),
                    shortfall * state(column).noise_variance);
  }

  /// The whitened energy of the last step's residual, over what the model predicts: near 1 if the
  /// prior and the noise variance are right. It needs the `robust` rule.
  [[nodiscard]] double misfit(Index column = 0) const {
    const Column& seen = state(column);
    const double expected = seen.expected_variance * static_cast<double>(linear_.rows());
    const double ratio = linear_.whitened_energy(expected_solve(column), column) / expected;
    // The allowance for rounding is generous, so exact data may fall short of it.
    return seen.noise_variance > seen.rounding_noise ? ratio : std::max(ratio, 1.0);
  }

  /// The v^2 that the last step used.
  [[nodiscard]] double error_variance(Index column = 0) const { return state(column).variance; }

 private:
  struct Column {
    Message message;
    double noise_variance = 0;
    double rounding_noise = 0;  // the least noise that the precision allows
    double propagated = 0;      // v^2 by (39b), or else the last v^2
    double variance = 0;        // v^2
    double first_variance = 0;

    double noise_gain = 0;
    detail::Settling settling = {};
    double expected_variance = 0;  // v^2 before the residual was seen, and the solve for it
    Solve expected_solve = {};
  };

  [[nodiscard]] Column& state(Index k) { return detail::column_of(columns_, k); }
  [[nodiscard]] const Column& state(Index k) const { return detail::column_of(columns_, k); }

  [[nodiscard]] const Solve& expected_solve(Index k) const {
    if (state(k).expected_solve.shift < 0) {
      detail::reject("variance_rule must be robust, and a step taken, to fit the noise");
    }
    return state(k).expected_solve;
  }

  void start(ConstMatrixRef<S> y, const SolverOptions& options) {
    detail::require_valid(options);
    if (options.variance_rule == VarianceRule::propagated && !Message::extrinsic) {
      detail::reject(
          "variance_rule must not be propagated unless the denoiser is a posterior mean ",
          "with the optimal scale");
    }
    linear_.load(y, detail::available_workers(), !ShiftedEstimator<E>);
    options_ = options;
    const detail::PriorMoments prior = detail::prior_of(message_.inner());
    detail::SignalStage<S>& signal = this->signal();
    signal.reset(linear_.cols(), y.cols(), prior);
    residual_is_stale_ = prior.mean != 0.0;

    const double gain = linear_.spectrum().mean();
    const double per_signal = gain * detail::ratio(linear_.cols(), linear_.rows());
    signal.expect_symbols(detail::FiniteAlphabet<Inner>);
    columns_.clear();
    for (Index k = 0; k < y.cols(); ++k) {
      const double power = linear_.power(k);
      columns_.push_back({
          .message = message_,
          .noise_variance = options.noise_variance,
          .rounding_noise =
              detail::rounding_noise<S> * (power + per_signal * std::norm(prior.mean)),
          .propagated = Message::extrinsic ? prior.variance : power / per_signal,
      });
      Report& report = signal.column(k).report;
      report.noise_variance = options.noise_variance;
      if (const auto mse =
              detail::error_without_solving(prior, gain, power, options.noise_variance)) {
        report.mse = *mse;
        signal.freeze(k, Status::converged);
      }
    }
    signal.retire();
  }

  void measure() {
    if (residual_is_stale_) linear_.measure(this->active_columns(), this->message());
    residual_is_stale_ = false;
  }

  /// Plans every column; true if all of them tolerate single-precision products.
  bool plan_columns() {
    this->signal().for_each_column(linear_.workers(), [&](Index k, int worker) {
      plan({k, worker});
    });
    return std::all_of(this->active_columns().begin(), this->active_columns().end(), [&](Index k) {
      return detail::tolerates_single_precision(state(k).noise_gain * linear_.power(k),
                                                this->report(k).input_variance);
    });
  }

  /// Estimates v^2, filters the residual, and predicts tau^2 by (31).
  void plan(detail::Slot slot) {
    Column& column = state(slot.column);
    const double noise = std::max(column.noise_variance, column.rounding_noise);
    const double variance = estimate_variance(slot, noise);
    if (column.first_variance == 0) {
      column.first_variance = std::max(variance, noise / linear_.spectrum().mean());
    }
    if (!(variance <= detail::divergent_growth * column.first_variance)) {
      return this->signal().freeze(slot.column, Status::diverged);
    }

    Decorrelation filter;
    double inexact = 0;
    if constexpr (ShiftedEstimator<E>) {
      const auto& solve = linear_.solve(estimator_.shift(variance, noise), slot);
      filter = solve.filter;
      inexact = linear_.solve_noise(solve);
    } else {
      filter = decorrelate(estimator_, linear_.spectrum(), variance, noise);
      linear_.filter(
          [&](double value) { return filter.gain * estimator_.response(value, variance, noise); },
          slot);
    }
    const double input_variance = filter.input_variance(variance, noise + inexact);
    if (!(input_variance > 0 && input_variance < detail::infinity)) {
      return this->signal().freeze(slot.column, Status::diverged);
    }

    Report& report = this->signal().column(slot.column).report;
    column.noise_gain = filter.noise_gain;
    column.settling = detail::settling(report.input_variance, input_variance,
                                       filter.noise_gain * column.rounding_noise);
    column.variance = variance;
    report.input_variance = input_variance;
    report.noise_variance = column.noise_variance;
  }

  double estimate_variance(detail::Slot slot, double noise) {
    Column& column = state(slot.column);
    // An error far below the noise cannot be seen in the residual, and no longer matters.
    const double least = 1e-6 * noise / linear_.spectrum().mean();
    const double propagated = std::max(column.propagated, least);
    if (options_.variance_rule == VarianceRule::propagated) return propagated;
    if (options_.variance_rule == VarianceRule::residual) {
      return std::max(linear_.residual_variance(slot.column, noise), least);
    }
    const double floor = Message::extrinsic ? propagated : least;
    double variance = column.expected_variance = propagated;
    column.expected_solve = linear_.solve(noise / variance, slot);
    for (int pass = 0; pass < 3; ++pass) {
      const double fitted = linear_.whitened_variance(linear_.solve(noise / variance, slot), noise);
      if (std::isnan(fitted)) return fitted;
      const double last = std::exchange(variance, std::max({fitted, 0.03 * variance, floor}));
      if (std::abs(variance - last) < 0.1 * last) break;
    }
    return variance;
  }

  /// The divergence-free step (25), once the mean slope is known.
  void send_message(Index k, bool fused) {
    detail::SignalStage<S>& signal = this->signal();
    Column& column = state(k);
    const auto& means = signal.column(k).means;
    const double slope = Message::usable_slope(means.slope);
    const MessageWeights weights = column.message.weights(slope, means.moments);
    // There is no earlier message to damp towards in the first step.
    const double damping = signal.column(k).report.iterations == 0 ? 1 : options_.damping;
    signal.update_message(k, weights, damping);
    if (fused) linear_.measure_from_images(weights, damping);

    column.propagated = column.variance;
    if constexpr (Message::extrinsic) {
      const double fresh = extrinsic_variance(this->report(k).input_variance, std::max(slope, 0.0));
      column.propagated =
          detail::square(damping * std::sqrt(fresh) + (1 - damping) * std::sqrt(column.variance));
    }
    const double coarse_jitter =
        linear_.coarse() ? detail::coarse_noise * column.noise_gain * linear_.power(k) : 0;
    signal.conclude(k, signal.estimated_mse(k, Bayesian<Inner>),
                    column.settling.jitter + coarse_jitter, column.settling.settled);
  }

  detail::LinearStage<S> linear_;
  E estimator_;
  Message message_;
  SolverOptions options_;
  std::vector<Column> columns_;
  bool residual_is_stale_ = false;
};

namespace detail {
/// `E` itself. A failed constraint on a deduction guide would not name the missing member.
template <class E>
struct CheckedEstimator {
  static_assert(LinearEstimator<E>);
  using Type = E;
};
}  // namespace detail

template <Measurement A, std::copy_constructible E, std::copy_constructible D>
Oamp(A&&, E, D) -> Oamp<ScalarOf<A>, typename detail::CheckedEstimator<E>::Type, D>;

}  // namespace oamp
