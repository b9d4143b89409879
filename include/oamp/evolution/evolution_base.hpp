#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include <oamp/core/run.hpp>
#include <oamp/core/spectrum.hpp>
#include <oamp/denoisers/prior.hpp>
#include <oamp/evolution/scalar_channel.hpp>

namespace oamp {

/// What state evolution needs to know besides the law of x.
struct EvolutionOptions {
  double noise_variance = 0;  ///< E|n|^2 of one measurement.
  /// Real or complex signals. By default the spectrum's, or complex if the law's means are.
  std::optional<Field> field = std::nullopt;
};

/// The predicted errors of one iteration.
struct EvolutionStep {
  double error_variance = 0;  ///< v^2, of the message s that the iteration starts from.
  double input_variance = 0;  ///< tau^2, of the denoiser's input r.
  double mse = 0;             ///< Of the estimate made from r.
};

/// The result of running a state evolution. The inherited fields are those of the last step.
struct [[nodiscard]] Prediction : EvolutionStep {
  Status status = Status::iteration_limit;
  int iterations = 0;
  std::vector<EvolutionStep> history;  ///< One entry for each step.
};

/// A prior that is no mixture, whose errors state evolution takes from a sample.
template <class D>
concept SampledPrior = !PosteriorMean<D> && Prior<D, double> && Prior<D, std::complex<double>>;

/// A denoiser that state evolution can follow.
template <class D>
concept Predictable = Integrable<D> || SampledPrior<D>;

namespace detail {

/// The members that every state evolution offers.
class EvolutionBase {
 public:
  /// Starts from the prior mean, when x follows `law`. That need not be the denoiser's prior.
  void reset(const SignalLaw& law, const EvolutionOptions& options = {}) {
    require_non_negative("noise_variance", options.noise_variance);
    power_ = require_positive("the power of the law", law.power());
    const bool complex_law = std::any_of(law.components().begin(), law.components().end(),
                                         [](const auto& term) { return term.mean.imag() != 0; });
    channel_.emplace(law, options.field.value_or(complex_law ? Field::complex : spectrum_.field()));
    noise_variance_ = options.noise_variance;
    next_error_variance_ = law.variance() + std::norm(law.mean() - start_);
    history_.clear();
    signals_.resize(0, 0);
  }

  /// The same when x is drawn from a prior that is no mixture. Expectations are then means over one
  /// seeded sample, which holds them to a few percent.
  template <Prior<double> P>
  requires Prior<P, std::complex<double>>
  void reset(const P& prior, const EvolutionOptions& options = {}) {
    const PriorMoments own = prior_of(prior);
    reset(SignalLaw({{1, own.mean, own.variance}}), options);
    constexpr Index entries = Index{5040} * 32;  // a multiple of any usual size of groups
    Index length = entries;
    if constexpr (requires { prior.size(); }) length = prior.size() > 0 ? prior.size() : entries;
    complex_ = options.field.value_or(spectrum_.field()) == Field::complex;
    signals_.resize(length, (entries + length - 1) / length);
    Random random(0);
    Vector<double> real(length);
    for (Index k = 0; k < signals_.cols(); ++k) {
      if (complex_) draw_from<std::complex<double>>(prior, signals_.col(k), random);
      if (!complex_) draw_from<double>(prior, real, random);
      if (!complex_) signals_.col(k) = real;
    }
  }

  /// Forgets the steps so far, and goes on from a message with this v^2.
  void restart(double error_variance) {
    next_error_variance_ = require_positive("error_variance", error_variance);
    history_.clear();
  }

  /// The v^2 that the next step starts from.
  [[nodiscard]] double next_error_variance() const { return next_error_variance_; }
  /// E|x|^2.
  [[nodiscard]] double power() const { return power_; }

  /// The last step. Before the first, every error is that of the start.
  [[nodiscard]] EvolutionStep state() const {
    return history_.empty() ? EvolutionStep{next_error_variance_, infinity, next_error_variance_}
                            : history_.back();
  }
  [[nodiscard]] double mse() const { return state().mse; }

  /// See `Iteration`. `change` is the square root of the relative change in tau^2, so that the
  /// default tolerance settles ten digits.
  [[nodiscard]] Progress progress() const {
    Progress progress{.iteration = static_cast<int>(history_.size()), .mse = mse()};
    if (history_.size() > 1) {
      progress.change =
          std::sqrt(std::abs(history_.end()[-2].input_variance / state().input_variance - 1));
    }
    progress.diverged = diverged();
    return progress;
  }

  [[nodiscard]] Prediction result(Status status) const {
    return {state(), status, static_cast<int>(history_.size()), history_};
  }

 protected:
  /// `start` is the s that the solver starts from.
  EvolutionBase(Spectrum spectrum, std::complex<double> start)
      : spectrum_(std::move(spectrum)), start_(start) {
    require_positive("the mean eigenvalue of the spectrum", spectrum_.mean());
  }

  [[nodiscard]] const Spectrum& spectrum() const { return spectrum_; }
  [[nodiscard]] double noise_variance() const { return noise_variance_; }

  /// False once there is nothing left to predict.
  [[nodiscard]] bool begin_step() const {
    if (!channel_) throw std::logic_error("reset(law) must be called before step()");
    return !diverged();
  }

  /// tau^2, kept above the rounding error of a signal in double.
  [[nodiscard]] double resolvable(double input_variance) const {
    return std::max(input_variance, square(10 * epsilon<double>) * power_);
  }

  template <Predictable D>
  DenoiserMoments moments(D& denoiser, double input_variance) {
    if constexpr (SampledPrior<D>) {
      if (signals_.size() > 0) {
        return complex_ ? simulate<std::complex<double>>(denoiser, input_variance)
                        : simulate<double>(denoiser, input_variance);
      }
    }
    if constexpr (Integrable<D>) {
      if (signals_.size() == 0) return channel_->moments(denoiser, input_variance);
    }
    reject("reset must be given a ", signals_.size() > 0 ? "SignalLaw" : "prior",
           " for this denoiser");
  }

  void record(double input_variance, double mse, double next_error_variance) {
    history_.push_back({next_error_variance_, input_variance, mse});
    next_error_variance_ = std::max(next_error_variance, 0.0);
  }

 private:
  template <Number S, Denoiser<S> D>
  DenoiserMoments simulate(D& denoiser, double variance) const {
    Random random(1);
    DenoiserMoments sums;
    const double share = ratio(1, signals_.size());
    for (Index k = 0; k < signals_.cols(); ++k) {
      const Vector<S> x = signals_.col(k).unaryExpr([](auto value) { return in_field<S>(value); });
      const Vector<S> r = x + std::sqrt(variance) * random.normal<S>(x.size(), 1);
      Vector<S> error(x.size());
      sums.slope += share * denoiser.denoise(r, variance, error);
      error -= x;
      sums.mse += share * error.squaredNorm();
      sums.error_signal += share * std::real(error.dot(x));
    }
    return sums;
  }

  [[nodiscard]] bool diverged() const {
    if (history_.empty()) return false;
    return !(next_error_variance_ <= 1e12 * (power_ + history_.front().input_variance));
  }

  Spectrum spectrum_;
  std::complex<double> start_;
  std::optional<ScalarChannel> channel_;
  Matrix<std::complex<double>> signals_;  // a sample of x, if its law is no mixture
  bool complex_ = false;
  double noise_variance_ = 0;
  double power_ = 0;
  double next_error_variance_ = 0;
  std::vector<EvolutionStep> history_;
};

}  // namespace detail
}  // namespace oamp
