#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/denoisers/grouped.hpp>
#include <oamp/recovery/diagnosis.hpp>
#include <oamp/recovery/recovery.hpp>
#include <oamp/solvers/memory_start.hpp>
#include <oamp/solvers/oamp.hpp>

namespace oamp::detail {

/// Everything that is known about one right-hand side, in the units of x.
template <Number S>
struct Answer {
  Report report;
  Model model;
  Posterior<S> posterior;
  Vector<S> input;

  /// Whether most of the signal's power was found.
  [[nodiscard]] bool recovered() const {
    return report.mse * static_cast<double>(input.size()) < 0.03 * energy<S>(posterior.mean);
  }

  /// Raises the reported error to `mse`, if it is less.
  void admit_error(double mse) {
    if (!(mse > report.mse)) return;
    posterior.variance.array() += static_cast<RealOf<S>>(mse - report.mse);
    report.mse = mse;
  }

  /// Whether the estimate is smaller than its own error.
  [[nodiscard]] bool found_nothing() const {
    return report.mse * static_cast<double>(input.size()) >= energy<S>(posterior.mean);
  }
};

/// Whether a run went wrong. A low iteration limit or a zero tolerance is the caller's own choice.
inline bool failed(const Report& report, const RecoverOptions& options) {
  const bool cut_short = options.max_iterations < 100 || options.tolerance == 0;
  return !report.trustworthy() && !(report.status == Status::iteration_limit && cut_short);
}

/// A denoiser and a noise variance to start one right-hand side from.
template <std::copy_constructible D>
struct Start {
  D denoiser;
  double noise_variance;
};

/// Damped, learning OAMP on the scaled system, with the checks that decide its status.
template <Number S, Denoiser<S> D>
class Attempt {
  using Scaled = ScaledDenoiser<S, D>;
  using Solver = Learning<Oamp<S, Lmmse, Scaled>>;
  using Real = RealOf<S>;

 public:
  Attempt(const System<S>& system, const RecoverOptions& options, LearningOptions learning)
      : diagnosis_(diagnosis_of(system)),
        scaling_(Scalable<D, S> ? diagnosis_.scaling : nullptr),
        system_(scaling_ ? *diagnosis_.scaled : system),
        size_(system.cols()),
        options_(options),
        learning_(learning) {}

  /// The system that is iterated.
  [[nodiscard]] const System<S>& system() const { return system_; }

  /// Solves all columns together; one that does not converge is tried again with more damping.
  std::vector<Answer<S>> solve(ConstMatrixRef<S> y, const std::vector<Start<D>>& starts) const {
    const bool steady =
        !diagnosis_.doubtful && !learning_.prior && !learning_.noise && size_ >= 1000;
    std::vector<Answer<S>> answers =
        run_damped(y, starts, options_.damping.value_or(steady ? 1 : 0.7));
    if (options_.damping) return answers;
    for (std::size_t k = 0; k < answers.size(); ++k) {
      const Report& report = answers[k].report;
      if (report.status == Status::unreliable || !failed(report, options_)) continue;
      Answer<S> again = run_damped(y.col(static_cast<Index>(k)), {starts[k]}, 0.3).front();
      again.report.iterations += report.iterations;
      if (again.report.status <= report.status) answers[k] = std::move(again);
    }
    return answers;
  }

  /// The Gaussian prior for r, if a learned law explains r no better than its freedom accounts for.
  [[nodiscard]] std::optional<GaussianMixture> gaussian_instead(const Answer<S>& answer) const {
    if (system_.cols() < size_) return std::nullopt;
    GaussianMixture gaussian(SignalLaw({{1, 0, answer.model.law->power()}}));
    const EntryNoise noise = noise_of(answer.report);
    const double learned = GaussianMixture(*answer.model.law).learn(answer.input, noise);
    gaussian.learn(answer.input, noise);
    return gaussian.learn(answer.input, noise) > learned - 6 ? std::optional(gaussian)
                                                             : std::nullopt;
  }

 private:
  Solver started(ConstMatrixRef<S> y, const std::vector<Start<D>>& starts, double damping,
                 LearningOptions learning) const {
    Solver solver({system_, Lmmse{}, Scaled(starts.front().denoiser, scaling_)}, learning);
    solver.reset(y, {.noise_variance = starts.front().noise_variance, .damping = damping});
    for (std::size_t k = 1; k < starts.size(); ++k) {
      solver.set_denoiser(static_cast<Index>(k), Scaled(starts[k].denoiser, scaling_));
      solver.set_noise_variance(static_cast<Index>(k), starts[k].noise_variance);
    }
    return solver;
  }

  std::vector<Answer<S>> run_damped(ConstMatrixRef<S> y, const std::vector<Start<D>>& starts,
                                    double damping) const {
    Solver solver = started(y, starts, damping, learning_);
    if constexpr (PosteriorMean<D> && Separable<D>) {
      if (damping == 1 && y.cols() == 1 && !learning_.prior && !learning_.noise) {
        const auto start =
            memory_start<S>(system_, y.col(0), starts.front().noise_variance,
                            [&](Index /*column*/, ConstVectorRef<S> r, double variance,
                                VectorRef<S> out, Index offset) {
                              return denoise_block<S>(solver.denoiser(), r, variance, out, offset);
                            });
        if (start) solver.set_message(0, start->values, start->variance);
      }
    }
    // A learned prior goes on drifting between mixtures that fit equally well.
    const double tolerance = (learning_.prior ? 10 : 1) * options_.tolerance;
    const Result<Matrix<S>> result =
        run(solver, {options_.max_iterations, tolerance}, [&](const Solver& seen) {
          if (options_.on_step) options_.on_step(seen.progress());
        });
    std::vector<Answer<S>> answers;
    for (Index k = 0; k < y.cols(); ++k) {
      Answer<S> answer{
          result.columns[static_cast<std::size_t>(k)], {}, {}, unscaled(result.input.col(k))};
      const D& denoiser = solver.denoiser(k).inner();
      const bool solved = answer.report.iterations > 0 && answer.report.status != Status::diverged;
      answer.model.contradicted = solved && contradicted(solver, k, answer);
      const bool doubtful = diagnosis_.doubtful && solved && answer.report.trustworthy();
      if (answer.report.trustworthy() &&
          (answer.model.contradicted || (doubtful && !passes_probes(denoiser, answer, damping)))) {
        answer.report.status = Status::unreliable;
      }
      describe(denoiser, unscaled(result.estimate.col(k)), solved, answer);
      if (learning_.prior && solved && answer.found_nothing()) doubt_emptiness(answer);
      answers.push_back(restored(std::move(answer)));
    }
    return answers;
  }

  /// A learned prior can shrink to nothing, and then claims no error at all. But r hides any signal
  /// within the chance spread of its own power; and coherent columns can hide a strong one.
  void doubt_emptiness(Answer<S>& answer) const {
    answer.admit_error(answer.report.input_variance * std::sqrt(ratio(2, axes<S> * size_)));
    if (diagnosis_.doubtful)
      answer.report.status = std::max(answer.report.status, Status::unreliable);
  }

  [[nodiscard]] EntryNoise noise_of(const Report& report) const {
    return {report.input_variance, scaling_ ? scaling_->scales.data() : nullptr};
  }

  [[nodiscard]] Vector<S> unscaled(Vector<S> values) const {
    for (Index i = 0; scaling_ && i < values.size(); ++i)
      values(i) /= static_cast<Real>(scaling_->scales(i));
    return values;
  }

  /// Fills in the law, the posterior of each entry, and the MSE in the units of x.
  void describe(const D& denoiser, Vector<S> estimate, bool solved, Answer<S>& answer) const {
    Posterior<S>& posterior = answer.posterior;
    if constexpr (PosteriorMean<D>) answer.model.law = denoiser.law();
    if (Scalable<D, S> && answer.model.law && solved) {
      posterior =
          GaussianMixture(*answer.model.law).posterior(answer.input, noise_of(answer.report));
      // Variances can be too small for float, where the estimate is not.
      if (const double mse = posterior.variance.mean(); mse > 0) answer.report.mse = mse;
    } else {
      if (scaling_ && solved)
        answer.report.mse *= scaling_->scales.array().square().inverse().mean();
      posterior.variance.setConstant(estimate.size(), static_cast<Real>(answer.report.mse));
      posterior.nonzero_probability.resize(estimate.size());
      for (Index i = 0; i < estimate.size(); ++i)
        posterior.nonzero_probability(i) = estimate(i) != S(0) ? 1 : 0;
    }
    if constexpr (std::same_as<D, Grouped<GaussianMixture>>) {
      if (solved) posterior = denoiser.posterior(answer.input, answer.report.input_variance);
    }
    posterior.mean = std::move(estimate);
  }

  /// Puts back the entries of the zero columns, of which only the prior is known.
  [[nodiscard]] Answer<S> restored(Answer<S> answer) const {
    const Index kept = answer.input.size();
    if (kept == size_) return answer;
    const double power = energy<S>(answer.posterior.mean) / static_cast<double>(kept);
    const SignalLaw law = answer.model.law.value_or(SignalLaw({{1, 0, power}}));
    const S mean = in_field<S>(law.mean());
    Answer<S> whole{answer.report,
                    answer.model,
                    {Vector<S>::Constant(size_, mean),
                     Vector<Real>::Constant(size_, static_cast<Real>(law.variance())),
                     Vector<Real>::Constant(size_, answer.posterior.nonzero_probability.mean())},
                    Vector<S>::Constant(size_, mean)};
    for (Index i = 0; i < kept; ++i) {
      const Index j = scaling_->kept[static_cast<std::size_t>(i)];
      whole.posterior.mean(j) = answer.posterior.mean(i);
      whole.posterior.variance(j) = answer.posterior.variance(i);
      whole.posterior.nonzero_probability(j) = answer.posterior.nonzero_probability(i);
      whole.input(j) = answer.input(i);
    }
    whole.report.mse += ratio(size_ - kept, size_) * (law.variance() - answer.report.mse);
    return whole;
  }

  /// Whether the residual or r is far from what the model, where it is not learned, predicts.
  bool contradicted(const Solver& solver, Index k, const Answer<S>& answer) const {
    const auto chance = [](Index count) { return 4 * std::sqrt(ratio(2, axes<S> * count)); };
    if (!learning_.noise && std::abs(std::log(solver.misfit(k))) > 0.1 + chance(system_.rows()))
      return true;
    if constexpr (PosteriorMean<D> && Scalable<D, S>) {
      if (learning_.prior) return false;
      // A prior that fits gains only a few nats from being fitted to r, and is not far from r.
      const Index count = std::min<Index>(answer.input.size(), 2048);
      const Vector<S> sample = answer.input.head(count);
      GaussianMixture fitted(solver.denoiser(k).law());
      const double before = fitted.learn(sample, noise_of(answer.report));
      fitted.learn(sample, noise_of(answer.report));
      const double gain = fitted.learn(sample, noise_of(answer.report)) - before;
      const double correction =
          sum_of_squares(reals(&solver.estimate().coeffRef(0, k), answer.input.size()) -
                         reals(&solver.input().coeffRef(0, k), answer.input.size()));
      return gain > 10 + static_cast<double>(fitted.components().size()) +
                        0.03 * static_cast<double>(count) ||
             correction / static_cast<double>(answer.input.size()) >
                 (2 + chance(count)) * answer.report.input_variance;
    }
    return false;
  }

  /// One probe misses a single pair of equal columns about once in ten times.
  bool passes_probes(const D& denoiser, const Answer<S>& answer, double damping) const {
    Random random(0);
    for (int probe = 0; probe < 3; ++probe) {
      if (!passes_probe(denoiser, answer, damping, random)) return false;
    }
    return true;
  }

  /// Solves a simulated problem like this one, where the true error can be set against the
  /// reported.
  bool passes_probe(const D& denoiser, const Answer<S>& answer, double damping,
                    Random& random) const {
    if constexpr (Separable<D>) {
      Vector<S> x = simulated_signal(denoiser, answer, random);
      for (Index i = 0; scaling_ && i < x.size(); ++i)
        x(i) *= static_cast<Real>(scaling_->scales(i));
      Vector<S> y(system_.rows());
      Operator<S>(system_.op()).apply(x, y);
      y += static_cast<Real>(std::sqrt(answer.report.noise_variance)) *
           random.normal<S>(y.size(), 1);
      Solver solver =
          started(y, {{denoiser, answer.report.noise_variance}}, damping, {false, false});
      const Result<Matrix<S>> result =
          run(solver, {options_.max_iterations, std::max(options_.tolerance, 1e-3)});
      x -= result.estimate.col(0);
      return result.status != Status::diverged &&
             energy<S>(x) <= 4 * static_cast<double>(x.size()) * result.mse;
    } else {
      return false;  // Nothing is known of the signals that such a denoiser expects.
    }
  }

  /// A draw from the posterior, changed so that it no longer agrees with this solver's mistakes,
  /// such as equal shares for equal columns. The values move within the support and change sign and
  /// size; if the prior may not be symmetric, all entries are shuffled instead.
  Vector<S> simulated_signal(D denoiser, const Answer<S>& answer, Random& random) const {
    Vector<S> x(answer.input.size());
    bool symmetric = PhaseEquivariant<D> || !Scalable<D, S>;
    if constexpr (PosteriorMean<D> && Scalable<D, S>) {
      x = GaussianMixture(denoiser.law()).sample(answer.input, noise_of(answer.report), random);
      symmetric = denoiser.law().centred();
    } else {
      for (Index i = 0; i < x.size(); ++i) {
        denoise_block<S>(denoiser, answer.input.segment(i, 1), noise_of(answer.report).at(i),
                         x.segment(i, 1), i);
      }
    }
    std::vector<Index> seen;
    for (Index i = 0; i < x.size(); ++i) {
      if (symmetric && x(i) == S(0)) continue;
      if (symmetric) x(i) *= static_cast<Real>(random.sign() * (0.8 + 0.4 * random.uniform()));
      seen.push_back(i);
      std::swap(x(i), x(seen[static_cast<std::size_t>(random.below(std::ssize(seen)))]));
    }
    return x;
  }

  const Diagnosis<S>& diagnosis_;
  std::shared_ptr<const ColumnScaling> scaling_;
  const System<S>& system_;
  Index size_;  // of x
  RecoverOptions options_;
  LearningOptions learning_;
};

}  // namespace oamp::detail
