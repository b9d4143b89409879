#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/solvers/channel_stage.hpp>
#include <oamp/solvers/gamp_start.hpp>
#include <oamp/solvers/solver_base.hpp>

namespace oamp::detail {

/// What the solvers for y = channel(A x) share: both policies, and the belief about z = A x.
template <Number S, Channel<S> C, Denoiser<S> D>
class GeneralisedBase : public SolverBase<S> {
 public:
  /// One right-hand side's own copy of the denoiser. It may be changed between steps.
  [[nodiscard]] D& denoiser(Index column = 0) { return state(column).denoiser; }
  [[nodiscard]] const D& denoiser(Index column = 0) const { return state(column).denoiser; }

  /// The noise variance before the channel that the last step suggests: the likelihood of y is
  /// greatest at the total variance that leaves no surprise.
  [[nodiscard]] double fitted_noise_variance(Index k) const {
    const double used = this->report(k).noise_variance;
    const double step = std::clamp(state(k).innovation.surprise - 1, -1.0, 1.0) / 2;
    return std::max(used + step * (state(k).belief_variance + used), stated_noise());
  }

  /// Changes the noise variance that the next steps assume. The channel's own is the least.
  void set_noise_variance(Index k, double variance) {
    const double added = require_non_negative("noise_variance", variance) - stated_noise();
    state(k).learned_noise = std::max(added, 0.0);
    this->signal().column(k).report.noise_variance = stated_noise() + state(k).learned_noise;
  }

  /// The factor from the prior's units to those of x. See `GampStart::signal_power`.
  [[nodiscard]] double stretch(Index column = 0) const { return state(column).stretch; }

 protected:
  /// For `Learning`: where y cannot show the size of x, a refitted prior would drift in size.
  void hold_power(Index k) {
    if (!ScaleBlind<C>) return;
    const double stretch = state(k).stretch = stretch_to(denoiser(k), state(k).signal_power);
    if (std::min(stretch, 1 / stretch) < epsilon<S>) this->signal().freeze(k, Status::diverged);
  }

  struct Column {
    D denoiser;
    double signal_power = 0;
    double message_variance = 0;  // of the estimate of x that the next step starts from
    double belief_variance = 0;   // tau_p
    double stretch = 1;
    double learned_noise = 0;  // which the channel sees as part of the belief's error
    double first_variance = 0;
    Innovation innovation = {};
    Settling settling = {};
  };

  GeneralisedBase(C channel, D denoiser)
      : SolverBase<S>(Separable<D>, !Bayesian<D>),
        channel_(std::move(channel)),
        denoiser_(std::move(denoiser)) {}

  [[nodiscard]] Column& state(Index k) { return column_of(columns_, k); }
  [[nodiscard]] const Column& state(Index k) const { return column_of(columns_, k); }
  [[nodiscard]] Matrix<S>& belief() { return belief_; }
  [[nodiscard]] const Matrix<S>& innovations() const { return innovations_; }
  /// The mean squared norm of a row of A: the variance of z for each unit of variance in x.
  [[nodiscard]] double row_gain() const { return row_gain_; }

  /// Column k's damping. There is nothing to damp towards in the first step.
  [[nodiscard]] double damping(Index k) const {
    return this->report(k).iterations == 0 ? 1 : options_.damping;
  }

  /// Checks the input, and puts every column at the prior, with the belief A times its mean.
  void begin(Operator<S>& op, double squared_norm, ConstMatrixRef<S> y, const GampStart<S>* start,
             const GampOptions& options) {
    require_same_y(op, y);
    require_fraction("damping", options.damping);
    channel_.load(y, op.rows());
    if (start != nullptr) {
      require_size("the number of columns of y, with a start,", y.cols(), 1);
      require_valid(*start, op.rows(), op.cols());
    }
    options_ = options;
    row_gain_ = squared_norm * ratio(1, op.rows());
    const double stretch = start != nullptr ? stretch_to(denoiser_, start->signal_power) : 1;
    if (stretch != 1 || ScaleBlind<C>) stretched_.resize(op.cols(), y.cols());
    PriorMoments prior = prior_of(denoiser_);
    prior.variance *= square(stretch);

    SignalStage<S>& signal = this->signal();
    signal.reset(op.cols(), y.cols(), prior);
    innovations_.setZero(y.rows(), y.cols());
    belief_.setZero(y.rows(), y.cols());
    signal.expect_symbols(FiniteAlphabet<D>);
    if (prior.mean != 0.0) op.apply(signal.message(), belief_);
    columns_.clear();
    for (Index k = 0; k < y.cols(); ++k) {
      // A denoiser without a law says nothing of the size of x, so y must.
      const double variance = Bayesian<D>        ? prior.variance
                              : start != nullptr ? start->signal_power
                                                 : channel_.power(k) / row_gain_;
      const double power = variance + std::norm(prior.mean);
      columns_.push_back({denoiser_, power, variance, variance * row_gain_, stretch});
      signal.column(k).report.noise_variance = stated_noise();
      if (row_gain_ == 0 || power == 0) signal.freeze(k, Status::converged);
    }
    signal.retire();
  }

  /// Asks the channel about column k's belief. False if that has ended the column.
  bool consult(Index k) {
    Column& column = state(k);
    column.belief_variance =
        std::max({column.belief_variance, channel_.least_variance(column.innovation),
                  rounding_noise<S> * column.signal_power * row_gain_});
    if (options_.learn_noise) set_noise_variance(k, fitted_noise_variance(k));
    column.innovation =
        channel_.consult(k, belief_.col(k), column.belief_variance + column.learned_noise,
                         options_.calibrate, innovations_.col(k));
    if (column.innovation.silent) {
      // Either y agrees exactly, or the belief is too symmetric to learn from, as zero is for
      // magnitudes. Only in the second case does the channel leave the variance where it was.
      const bool unbelieving = this->report(k).iterations == 0 && belief_.col(k).isZero(0);
      const bool blind = unbelieving && channel_.power(k) > 0;
      if (!blind) this->signal().column(k).report.mse *= 1 - column.innovation.information;
      this->signal().freeze(k, blind ? Status::unreliable : Status::converged);
      return false;
    }
    const double variance = column.innovation.variance;
    if (column.first_variance == 0) {
      column.first_variance = std::max(variance, column.signal_power * row_gain_);
    }
    if (variance > 0 && variance <= divergent_growth * column.first_variance) return true;
    this->signal().freeze(k, Status::diverged);
    return false;
  }

  /// Sets tau^2 for column k's next pass.
  void set_input_variance(Index k, double variance) {
    double& current = this->signal().column(k).report.input_variance;
    state(k).settling = settling(current, variance, rounding_noise<S> * state(k).signal_power);
    current = variance;
  }

  /// The callable for `SignalStage::pass`.
  auto denoise() {
    return [this](Index k, ConstVectorRef<S> r, double variance, VectorRef<S> out, Index offset) {
      const double factor = stretch(k);
      if (factor == 1) return denoise_block<S>(denoiser(k), r, variance, out, offset);
      auto input = stretched_.col(k).segment(offset, r.size());
      reals(input.data(), r.size()) = reals(r.data(), r.size()) / static_cast<RealOf<S>>(factor);
      const double slopes =
          denoise_block<S>(denoiser(k), input, variance / square(factor), out, offset);
      reals(out.data(), out.size()) *= static_cast<RealOf<S>>(factor);
      return slopes;
    };
  }

  /// Records column k's step. `rounding` is the relative variance that the products add.
  void conclude(Index k, double rounding) {
    this->signal().conclude(k, this->signal().estimated_mse(k, Bayesian<D>),
                            std::max(state(k).settling.jitter, rounding * state(k).signal_power),
                            state(k).settling.settled);
  }

 private:
  [[nodiscard]] double stated_noise() const {
    if constexpr (std::derived_from<C, InputNoise>) return channel_.channel().noise_variance();
    return 0;
  }

  /// The factor on x that gives the prior this power. A prior with levels or a mean keeps them.
  static double stretch_to(const D& denoiser, double signal_power) {
    if constexpr (PosteriorMean<D>) {
      if (!denoiser.law().centred()) return 1;
    }
    const PriorMoments prior = prior_of(denoiser);
    return prior.mean == 0.0 && prior.variance > 0 ? std::sqrt(signal_power / prior.variance) : 1;
  }

  ChannelStage<S, C> channel_;
  D denoiser_;
  GampOptions options_;
  double row_gain_ = 0;
  std::vector<Column> columns_;
  Matrix<S> belief_;       // p
  Matrix<S> innovations_;  // u
  Matrix<S> stretched_;    // r in the denoiser's units
};

}  // namespace oamp::detail
