#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/recovery/rescue.hpp>

namespace oamp::detail {

/// The order in which `recover` tries things, for one system.
template <Number S>
class Strategy {
 public:
  Strategy(const System<S>& system, const RecoverOptions& options)
      : system_(system), options_(options) {}

  /// With no prior given.
  std::vector<Answer<S>> blind(ConstMatrixRef<S> y);

  /// With no prior given, and one learned for each group. A template, so that it is compiled only
  /// where it is used.
  template <std::same_as<Groups> G>
  std::vector<Answer<S>> blind(ConstMatrixRef<S> y, const G& groups) {
    using D = Grouped<GaussianMixture>;
    if (system_.spectrum().mean() == 0) return blind(y);
    std::vector<Start<D>> starts;
    for (const auto& start : guesses(system_, y)) {
      starts.push_back({D(groups, start.denoiser), start.noise_variance});
    }
    std::vector<Answer<S>> answers =
        Attempt<S, D>(system_, options_, {.noise = noise_is_open()}).solve(y, starts);
    for (Index k = 0; k < y.cols(); ++k)
      rescue(y.col(k), answers[static_cast<std::size_t>(k)], false);
    return answers;
  }

  /// With a denoiser given.
  template <Denoiser<S> D>
  std::vector<Answer<S>> stated(ConstMatrixRef<S> y, const D& denoiser) {
    if (system_.spectrum().mean() == 0) return nothing_measured(y.cols(), law_of(denoiser));
    const bool refine = options_.stated == StatedModel::refined;
    if constexpr (PosteriorMean<D> && Scalable<D, S>) {
      if (refine) return refined(y, denoiser.law());
    }
    // The noise can be told from the signal only with the help of a prior.
    const bool learn_noise = PosteriorMean<D> && noise_is_open();
    std::vector<Start<D>> starts;
    for (const double noise : starting_noise(y, PosteriorMean<D>))
      starts.push_back({denoiser, noise});
    std::vector<Answer<S>> answers =
        Attempt<S, D>(system_, options_, {.prior = refine, .noise = learn_noise}).solve(y, starts);
    for (Index k = 0; Scalable<D, S> && k < y.cols(); ++k) {
      reconsider(y.col(k), answers[static_cast<std::size_t>(k)]);
    }
    return answers;
  }

  // Parts of `stated` that do not depend on the denoiser, and so are compiled once.
  std::vector<Answer<S>> refined(ConstMatrixRef<S> y, const SignalLaw& law);
  std::vector<double> starting_noise(ConstMatrixRef<S> y, bool will_learn);
  void reconsider(ConstVectorRef<S> y, Answer<S>& answer);

 private:
  using MixtureStarts = std::vector<Start<GaussianMixture>>;

  /// Whether the options leave the noise variance to be learned.
  [[nodiscard]] bool noise_is_open() const {
    return !options_.noise_variance || options_.stated == StatedModel::refined;
  }

  template <Denoiser<S> D>
  static std::optional<SignalLaw> law_of([[maybe_unused]] const D& denoiser) {
    if constexpr (PosteriorMean<D>) return denoiser.law();
    return std::nullopt;
  }

  /// A = 0 leaves the prior as it was. Without one, nothing can be said.
  [[nodiscard]] std::vector<Answer<S>> nothing_measured(Index count,
                                                        const std::optional<SignalLaw>& law) const {
    const Index size = system_.cols();
    const double mse = law ? law->variance() : infinity;
    const Vector<S> mean = Vector<S>::Constant(size, law ? in_field<S>(law->mean()) : S(0));
    const Answer<S> answer{{law ? Status::converged : Status::unreliable, 0, mse, infinity,
                            options_.noise_variance.value_or(0)},
                           {Method::oamp, law},
                           {mean, Vector<RealOf<S>>::Constant(size, static_cast<RealOf<S>>(mse)),
                            Vector<RealOf<S>>::Zero(size)},
                           mean};
    return std::vector<Answer<S>>(static_cast<std::size_t>(count), answer);
  }

  /// A broad sparse prior and a high noise level, at the scale of each column of y.
  [[nodiscard]] MixtureStarts guesses(const System<S>& system, ConstMatrixRef<S> y) const {
    LinearFit<S> linear(system, y);
    const double per_signal = system.spectrum().mean() * ratio(system.cols(), system.rows());
    const double sparsity = std::min((1 - system.spectrum().null_fraction()) / 2, 0.5);
    MixtureStarts starts;
    for (Index k = 0; k < y.cols(); ++k) {
      const double power = energy<S>(y.col(k)) / static_cast<double>(y.rows());
      if (power == 0) {
        starts.push_back(
            {GaussianMixture(SignalLaw({{1, 0, 0}})), options_.noise_variance.value_or(0)});
        continue;
      }
      // The power of y understates x's when x avoids the few directions that dominate A.
      const double variance = std::max(power / per_signal, linear.fit(k, 10, 8).signal_variance);
      starts.push_back({GaussianMixture::sparse(sparsity, variance),
                        options_.noise_variance.value_or(power / 100)});
    }
    return starts;
  }

  /// A mixture with free means, for signals such as +-1 that centred components fit badly.
  static GaussianMixture clustered(const SignalLaw& learned) {
    double sparsity = 0;
    for (const SignalLaw::Component& component : learned.components()) {
      if (component.variance > 0.1 * learned.power()) sparsity += component.weight;
    }
    // A stalled run takes about twice as many entries for non-zero as there are.
    sparsity = std::clamp(sparsity / 2, 0.05, 0.9);
    const double active = learned.power() / sparsity;
    constexpr int clusters = 2 * axes<S>;
    std::vector<SignalLaw::Component> components{{1 - sparsity, 0, 0}};
    for (int k = 0; k < clusters; ++k) {
      const std::complex<double> direction =
          is_complex<S> ? std::polar(1.0, 0.4 + k * std::numbers::pi / 2) : 1.0 - 2 * k;
      components.push_back(
          {sparsity / clusters, direction * std::sqrt(0.9 * active), 0.1 * active});
    }
    return GaussianMixture(SignalLaw(components));
  }

  /// Takes `other` if it is trustworthy and `answer` is not, or if it is clearly more accurate.
  static void keep_better(Answer<S>& answer, Answer<S> other) {
    other.report.iterations += answer.report.iterations;
    const bool clearer = other.report.mse < 0.25 * answer.report.mse;
    if (other.report.trustworthy() && (clearer || !answer.report.trustworthy()))
      answer = std::move(other);
  }

  /// Learning from a sparse, centred start is slow to reach two kinds of prior: clusters away from
  /// zero, and a plain Gaussian.
  static void try_other_priors(const Attempt<S, GaussianMixture>& attempt, ConstVectorRef<S> y,
                               double first_noise, Answer<S>& answer) {
    if (!answer.recovered()) {
      Answer<S> other = attempt.solve(y, {{clustered(*answer.model.law), first_noise}}).front();
      // A cluster fitted to a handful of entries, or to a stalled run, only repeats their noise,
      // and claims too little error.
      const auto handful = [&](const SignalLaw::Component& component) {
        const double members = component.weight * static_cast<double>(other.input.size());
        return component.mean != 0.0 && members > 0.5 && members < 10;
      };
      const auto& components = other.model.law->components();
      if (other.recovered() && std::none_of(components.begin(), components.end(), handful))
        keep_better(answer, std::move(other));
    }
    if (const auto gaussian = attempt.gaussian_instead(answer)) {
      Answer<S> plain = attempt.solve(y, {{*gaussian, answer.report.noise_variance}}).front();
      plain.report.iterations += answer.report.iterations;
      if (plain.report.trustworthy()) answer = std::move(plain);
    }
  }

  /// Among many columns, a few fit much of a short y by chance. Unless the fit gains far more than
  /// naming them and their values costs, all of y may as well come from a dense x.
  void doubt_chance_fit(ConstVectorRef<S> y, Answer<S>& answer) const {
    if (4 * system_.rows() > system_.cols()) return;
    const auto rows = static_cast<double>(system_.rows());
    const auto cols = static_cast<double>(system_.cols());
    const double found = std::max<double>(
        1, double((answer.posterior.nonzero_probability.array() > RealOf<S>(0.5)).count()));
    const double snr = energy<S>(y) / (rows * answer.report.noise_variance);
    const double gain =
        0.5 * axes<S> * ((rows - found) * std::log(snr) - found * std::log(rows / found));
    if (gain - found * (1 + std::log(cols / found)) > 7) return;
    answer.admit_error(energy<S>(y) / (4 * cols * system_.spectrum().mean()));
  }

  /// Where OAMP cannot be trusted because of the matrix, or has diverged, turns to other methods.
  void rescue(ConstVectorRef<S> y, Answer<S>& answer, bool sparse_prior) {
    const bool fixed = options_.stated == StatedModel::fixed;
    if (sparse_prior && diagnosis_of(system_).doubtful && Rescue<S>::affordable(system_)) {
      if (!rescue_) rescue_.emplace(system_);
      answer = rescue_->solve(y, answer, fixed ? options_.noise_variance : std::nullopt);
    } else if (answer.report.status == Status::diverged) {
      answer = linear_answer(system_, y).first;
      answer.report.status = Status::unreliable;
    }
  }

  const System<S>& system_;
  RecoverOptions options_;
  std::optional<Rescue<S>> rescue_;
};

template <Number S>
std::vector<Answer<S>> Strategy<S>::blind(ConstMatrixRef<S> y) {
  if (system_.spectrum().mean() == 0) return nothing_measured(y.cols(), std::nullopt);
  const Attempt<S, GaussianMixture> attempt(system_, options_,
                                            {.prior = true, .noise = noise_is_open()});
  const MixtureStarts starts = guesses(attempt.system(), y);
  std::vector<Answer<S>> answers = attempt.solve(y, starts);
  for (Index k = 0; k < y.cols(); ++k) {
    Answer<S>& answer = answers[static_cast<std::size_t>(k)];
    if (answer.report.iterations == 0 && answer.report.trustworthy()) continue;
    if (answer.model.contradicted) {
      if (options_.stated == StatedModel::checked) reconsider(y.col(k), answer);
      if (options_.stated == StatedModel::checked || !diagnosis_of(system_).doubtful) continue;
    }
    // With few entries, a learned prior and large-system variances are both too rough.
    const bool few = system_.cols() < 100;
    if (failed(answer.report, options_) || few) {
      rescue(y.col(k), answer, true);
    } else if (answer.report.trustworthy()) {
      try_other_priors(attempt, y.col(k), starts[static_cast<std::size_t>(k)].noise_variance,
                       answer);
    }
    if (noise_is_open()) doubt_chance_fit(y.col(k), answer);
  }
  return answers;
}

template <Number S>
std::vector<Answer<S>> Strategy<S>::refined(ConstMatrixRef<S> y, const SignalLaw& law) {
  // The law lends its shape, and the data their scale.
  MixtureStarts starts = guesses(system_, y);
  for (Start<GaussianMixture>& start : starts) {
    const double gain = law.power() > 0 ? start.denoiser.law().power() / law.power() : 0;
    std::vector<SignalLaw::Component> components = law.components();
    if (!(gain > 0.25 && gain < 4)) {
      for (SignalLaw::Component& component : components) {
        component.mean *= std::sqrt(gain);
        component.variance *= gain;
      }
    }
    start.denoiser = GaussianMixture(SignalLaw(components));
  }
  std::vector<Answer<S>> answers =
      Attempt<S, GaussianMixture>(system_, options_, {}).solve(y, starts);
  for (Index k = 0; k < y.cols(); ++k) reconsider(y.col(k), answers[static_cast<std::size_t>(k)]);
  return answers;
}

template <Number S>
std::vector<double> Strategy<S>::starting_noise(ConstMatrixRef<S> y, bool will_learn) {
  std::vector<double> variances;
  if (options_.noise_variance || will_learn) {
    for (Index k = 0; k < y.cols(); ++k) {
      variances.push_back(options_.noise_variance.value_or(energy<S>(y.col(k)) /
                                                           static_cast<double>(100 * y.rows())));
    }
  } else {
    for (const Answer<S>& answer : blind(y)) variances.push_back(answer.report.noise_variance);
  }
  return variances;
}

template <Number S>
void Strategy<S>::reconsider(ConstVectorRef<S> y, Answer<S>& answer) {
  const bool contradicted = answer.model.contradicted;
  const bool sparse_prior = !answer.model.law || answer.model.law->centred();
  // A prior that is too dense stalls the iteration before the data can contradict it.
  const bool stalled = answer.model.law && sparse_prior && answer.report.iterations > 0 &&
                       answer.report.trustworthy() && !answer.recovered();
  if (options_.stated != StatedModel::fixed && (contradicted || stalled)) {
    RecoverOptions unstated = options_;
    unstated.noise_variance.reset();
    Answer<S> learned = Strategy(system_, unstated).blind(y).front();
    learned.model.contradicted = true;
    if (answer.report.trustworthy()) return keep_better(answer, std::move(learned));
    learned.report.iterations += answer.report.iterations;
    answer = std::move(learned);
  } else if (failed(answer.report, options_)) {
    rescue(y, answer, sparse_prior);
    answer.model.contradicted = contradicted;
    if (contradicted) answer.report.status = std::max(answer.report.status, Status::unreliable);
  }
}

}  // namespace oamp::detail
