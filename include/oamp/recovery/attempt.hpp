#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include <oamp/learning/learning.hpp>
#include <oamp/recovery/design.hpp>
#include <oamp/recovery/scaled_denoiser.hpp>
#include <oamp/solvers/memory_start.hpp>
#include <oamp/solvers/oamp.hpp>

namespace oamp::detail {

/// A denoiser and a noise variance to start one right-hand side from.
template <std::copy_constructible D>
struct Start {
  D denoiser;
  double noise_variance;
};

/// How far chance takes the mean square of this many Gaussian entries from one.
template <Number S>
double chance_spread(double count) {
  return threshold::chance_deviations * std::sqrt(2 / (axes<S> * count));
}

/// The system on which a denoiser is iterated, and the way back from its unknowns to x.
template <Number S>
class Frame {
 public:
  /// A denoiser that is not `scalable` must see all of x, as it is.
  Frame(const Design<S>& design, bool scalable, Units units, const RecoverOptions& options)
      : design_(design),
        system_(scalable ? design.balanced().system : design.whole_system()),
        norms_(units == Units::normalised ? design.norms() : Vector<double>()) {
    Vector<double> scales = scalable ? design.balanced().scales : Vector<double>();
    if (norms_.size() > 0) scales.array() /= norms_.array();
    adaptation_ = std::make_shared<const Adaptation>(
        Adaptation{std::move(scales), is_complex<S> && options.field == Field::real});
  }

  [[nodiscard]] const System<S>& system() const { return system_; }
  [[nodiscard]] const std::shared_ptr<const Adaptation>& adaptation() const { return adaptation_; }

  /// A x, for an x in the denoiser's units.
  [[nodiscard]] Vector<S> image(Vector<S> x) const {
    const Vector<double>& scales = adaptation_->scales;
    for (Index j = 0; j < scales.size(); ++j) x(j) *= RealOf<S>(scales(j));
    return image_of<S>(system_.op(), x);
  }

  /// The unknowns for these entries of x, the ones that A sees.
  [[nodiscard]] Vector<S> unknowns(Vector<S> x) const {
    if (system_.cols() > x.size()) return design_.seen().template scatter<S>(x, system_.cols());
    const Vector<double>& scales = adaptation_->scales;
    for (Index j = 0; j < scales.size(); ++j) x(j) *= RealOf<S>(design_.balanced().scales(j));
    return x;
  }

  /// From the denoiser's units to the entries of x that A sees.
  void to_signal(Candidate<S>& found) const {
    const Selection& seen = design_.seen();
    if (found.mean.size() > seen.size()) {
      for (Vector<S>* values : {&found.mean, &found.input}) *values = seen.gather<S>(*values);
      for (Vector<double>* values : {&found.variance, &found.probability})
        *values = seen.gather<double>(*values);
    }
    if (found.report.status != Status::diverged) found.unscale(norms_);
  }

  /// The most by which the true error exceeds the reported one, in simulated problems like this
  /// one. `found` is in the denoiser's units, and so is what `solve` returns for a true x.
  template <Denoiser<S> D>
  double probe(const D& denoiser, const Candidate<S>& found,
               FunctionRef<Candidate<S>(Vector<S>&, Random&)> solve) const {
    // Nothing is known of the signals that such a denoiser expects.
    if (!Prior<D, S> && !Separable<D>) return infinity;
    double excess = 0;
    Random random(0, 5);
    for (int count = 0; count < threshold::probes && excess <= threshold::probe_excess; ++count) {
      Candidate<S> truth = found;
      truth.mean = signal_like<S>(denoiser, found.mean, random);
      if (adaptation_->real) truth.mean = truth.mean.real().eval();
      Candidate<S> solved = solve(truth.mean, random);
      to_signal(truth);
      to_signal(solved);
      truth.mean -= solved.mean;
      if (solved.report.status == Status::diverged) return infinity;
      if (truth.power() > 0) excess = std::max(excess, truth.power() / solved.report.mse);
    }
    return excess;
  }

 private:
  const Design<S>& design_;
  const System<S>& system_;
  Vector<double> norms_;
  std::shared_ptr<const Adaptation> adaptation_;
};

/// Gives the status of an iteration its reason.
template <Number S>
void name_reason(Candidate<S>& found) {
  if (found.trusted()) return;
  const bool moving = found.report.status == Status::iteration_limit;
  found.distrust(moving ? Reason::still_moving : Reason::coherent_columns);
}

/// Damped, learning OAMP on linear data, with the checks that decide its status.
template <Number S, Denoiser<S> D>
class Attempt {
  using Scaled = ScaledDenoiser<S, D>;
  using Solver = Learning<Oamp<S, Lmmse, Scaled>>;

 public:
  Attempt(const Design<S>& design, const RecoverOptions& options, LearningOptions learning,
          Units units = Units::given)
      : design_(design),
        frame_(design, Scalable<D, S>, units, options),
        options_(options),
        learning_(learning) {}

  /// Solves all columns together; one that does not converge is tried again with more damping.
  std::vector<Candidate<S>> solve(ConstMatrixRef<S> y, const std::vector<Start<D>>& starts) const;

 private:
  struct Pace {
    double damping;
    double tolerance;
    LearningOptions learning;
    bool observed;
  };

  /// The candidates in the denoiser's units, and the denoisers as they ended.
  std::vector<std::pair<Candidate<S>, D>> iterate(ConstMatrixRef<S> y,
                                                  const std::vector<Start<D>>& starts,
                                                  const Pace& pace) const;
  bool contradicted(const Solver& solver, Index k) const;
  void add_likelihood(ConstVectorRef<S> y, double slope, Candidate<S>& found) const;

  const Design<S>& design_;
  Frame<S> frame_;
  const RecoverOptions& options_;
  LearningOptions learning_;
};

template <Number S, Denoiser<S> D>
std::vector<Candidate<S>> Attempt<S, D>::solve(ConstMatrixRef<S> y,
                                               const std::vector<Start<D>>& starts) const {
  // A known model on a large random matrix follows state evolution, and needs no damping.
  const bool steady =
      !design_.coherent() && !learning_.prior && !learning_.noise &&
      chance_spread<double>(double(design_.cols())) < 2 * threshold::harmless_misfit;
  // A learned prior goes on drifting between mixtures that fit equally well.
  const Pace first{options_.damping.value_or(steady ? 1 : threshold::damping),
                   (learning_.prior ? 10 : 1) * options_.tolerance, learning_, true};
  const bool users_pace = options_.damping || options_.max_iterations || options_.tolerance == 0;
  std::vector<Candidate<S>> all;
  for (auto& tried : iterate(y, starts, first)) {
    const std::size_t k = all.size();
    Pace pace = first;
    std::vector<std::pair<Candidate<S>, D>> again;
    if (!tried.first.trusted() && !users_pace) {
      pace.damping = threshold::damping / 2;
      again = iterate(y.col(Index(k)), {starts[k]}, pace);
      again.front().first.report.iterations += tried.first.report.iterations;
    }
    auto& outcome = again.empty() ? tried : again.front();
    Candidate<S>& found = outcome.first;
    const double noise = found.report.noise_variance;
    const auto simulate = [&](const Vector<S>& x, Random& random) {
      const Vector<S> measured =
          frame_.image(x) + RealOf<S>(std::sqrt(noise)) * random.normal<S>(y.rows(), 1);
      const Pace rough{pace.damping, 100 * RunOptions{}.tolerance, {false, false}, false};
      return iterate(measured, {{outcome.second, noise}}, rough).front().first;
    };
    name_reason(found);
    if (found.model.contradicted) {
      found.distrust(Reason::contradicted_model);
    } else if (found.trusted() && found.report.iterations > 0 && design_.coherent() &&
               frame_.probe(outcome.second, found, simulate) > threshold::probe_excess) {
      found.distrust(Reason::coherent_columns);
    }
    frame_.to_signal(found);
    // It would give the effect of twins to one, or half to each, and claim to know that.
    const auto& twins = design_.twins();
    const bool exceptional = 2 * std::ssize(twins) < design_.cols();
    if (exceptional && found.trusted() &&
        std::any_of(twins.begin(), twins.end(), [&](const auto& pair) {
          return found.probability(pair.first) + found.probability(pair.second) > 0.5;
        })) {
      found.distrust(Reason::coherent_columns);
    }
    all.push_back(std::move(found));
  }
  return all;
}

template <Number S, Denoiser<S> D>
auto Attempt<S, D>::iterate(ConstMatrixRef<S> y, const std::vector<Start<D>>& starts,
                            const Pace& pace) const -> std::vector<std::pair<Candidate<S>, D>> {
  const auto adapt = [&](std::size_t k) { return Scaled(starts[k].denoiser, frame_.adaptation()); };
  Solver solver({frame_.system(), Lmmse{}, adapt(0)}, pace.learning);
  solver.reset(y, {.noise_variance = starts.front().noise_variance, .damping = pace.damping});
  for (std::size_t k = 1; k < starts.size(); ++k) {
    solver.set_denoiser(Index(k), adapt(k));
    solver.set_noise_variance(Index(k), starts[k].noise_variance);
  }
  if constexpr (Bayesian<D> && Separable<D>) {
    if (pace.damping == 1 && y.cols() == 1 && !learning_.prior && !learning_.noise) {
      const auto start = memory_start<S>(
          frame_.system(), y.col(0), starts.front().noise_variance,
          [&](Index /*column*/, ConstVectorRef<S> r, double variance, VectorRef<S> out,
              Index offset) { return solver.denoiser().denoise(r, variance, out, offset); });
      if (start) solver.set_message(0, start->values, start->variance);
    }
  }
  const RunOptions limits{options_.max_iterations.value_or(RunOptions{}.max_iterations),
                          pace.tolerance};
  const Result<Matrix<S>> result = run(solver, limits, [&](const Solver& seen) {
    if (pace.observed && options_.on_step) options_.on_step(seen.progress());
  });

  std::vector<std::pair<Candidate<S>, D>> outcomes;
  for (Index k = 0; k < y.cols(); ++k) {
    const Report& report = result.columns[std::size_t(k)];
    Candidate<S> found = solver.denoiser(k).describe(result.input.col(k), result.estimate.col(k),
                                                     report, learning_.prior);
    if (pace.observed && report.iterations > 0 && report.status != Status::diverged) {
      found.model.contradicted = contradicted(solver, k);
      add_likelihood(y.col(k), report.mse / report.input_variance, found);
      if (learning_.prior || !Bayesian<D>) count_hidden_power(found, report.input_variance);
    }
    outcomes.emplace_back(std::move(found), solver.denoiser(k).inner());
  }
  return outcomes;
}

/// Whether the residual or r is far from what the model, where it is not learned, predicts.
template <Number S, Denoiser<S> D>
bool Attempt<S, D>::contradicted(const Solver& solver, Index k) const {
  // A learned prior has an evidence, by which `Search` judges a stated noise variance.
  if (learning_.prior && std::same_as<D, GaussianMixture>) return false;
  const double allowed = threshold::harmless_misfit + chance_spread<S>(double(design_.rows()));
  if (!learning_.noise && std::abs(std::log(solver.misfit(k))) > allowed) return true;
  if (!Bayesian<D> || learning_.prior) return false;
  // The true posterior mean moves r by no more than its noise, and r has the power of x and noise.
  const double noise = solver.report(k).input_variance;
  const auto size = double(solver.input().rows());
  const double moved = energy<S>(solver.estimate().col(k) - solver.input().col(k)) / size;
  const double expected = prior_of(solver.denoiser(k)).power() + noise;
  return moved > (2 + chance_spread<S>(size)) * noise ||
         std::abs(std::log(energy<S>(solver.input().col(k)) / size / expected)) >
             std::log(threshold::wrong_power);
}

/// Completes the Bethe evidence with the terms of the measurements, and charges for what was
/// learned: half the log of the observations behind each parameter.
template <Number S, Denoiser<S> D>
void Attempt<S, D>::add_likelihood(ConstVectorRef<S> y, double slope, Candidate<S>& found) const {
  const Spectrum& spectrum = frame_.system().spectrum();
  const auto rows = double(spectrum.rows());
  const auto cols = double(spectrum.cols());
  const double noise =
      std::max(found.report.noise_variance, rounding_noise<S> * energy<S>(y) / rows);
  slope = std::clamp(slope, epsilon<double>, 1 - 1 / (cols + 1));
  found.shift = noise / extrinsic_variance(found.report.input_variance, slope);
  found.spare_rows = spectrum.spare_rows(found.shift);
  if constexpr (std::same_as<D, GaussianMixture>) {
    // What is left of the iteration's movement would fill the residual where A is very strong. So
    // the estimate may move by a hundredth of the error of s.
    LinearStage<S> stage(frame_.system());
    stage.load(y - frame_.image(found.mean), 1, false);
    const auto& solve = stage.solve(100 * found.shift, {});
    const double misfit = solve.shift * stage.whitened_energy(solve, 0) / noise;
    found.evidence -= 0.5 * axes<S> *
                      (rows * std::log(noise) + misfit + spectrum.log_determinant(found.shift) +
                       cols * (std::log1p(-slope) + slope));
    found.evidence -= std::log(found.spare_rows + 1) / 2 + threshold::decisive_evidence / 2;
    // A component counts as far as r resolves it, and not at all if it repeats the one before.
    double before = 0;
    for (const SignalLaw::Component& part : found.model.law->components()) {
      const double power = part.variance + std::norm(part.mean);
      const bool repeats = part.mean == 0.0 && power < threshold::resolved_ratio * before;
      const double resolved = square(power / (power + found.report.input_variance));
      const int parameters = repeats ? 0 : part.mean == 0.0 ? 2 : 2 + axes<S>;
      found.evidence -= parameters * std::log(1 + part.weight * cols * resolved / 2) / 2;
      before = power;
    }
  }
}

}  // namespace oamp::detail
