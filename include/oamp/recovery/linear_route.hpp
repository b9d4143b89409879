#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <oamp/recovery/variants.hpp>

// The way of linear data through `recover`, with or without a prior of the user's.
namespace oamp::detail {

/// Stands for a prior that is not given.
struct UnknownPrior {};

/// A prior that is no more than its law, so that a `GaussianMixture` can stand for it.
template <class D, class S>
concept PlainLaw = PosteriorMean<D> && Scalable<D, S> && !Learnable<D, S>;

/// A prior that leaves its scale to the data. `guess(sparsity, signal_power)` starts its learning.
template <class D>
concept Guessing = requires(D prior, double value) {
  prior.guess(value, value);
};

/// A prior that states a constraint. `project(x)` moves x to the nearest point that meets it.
template <class D, class S>
concept Constraining = requires(const D prior, VectorRef<S> x) {
  prior.project(x);
};

/// A prior of the user's, as the routes see it. They are compiled once for all priors.
template <Number S>
struct StatedPrior {
  PriorMoments moments;
  std::optional<SignalLaw> law;
  bool bayesian;  ///< Only with such a prior can noise be told from signal.
  bool guessing;
  bool may_stall;  ///< A prior that is too dense stalls before the data can contradict it.
  /// OAMP on each column of y.
  std::function<std::vector<Candidate<S>>(const Design<S>&, ConstMatrixRef<S>,
                                          const std::vector<Guess>&, const RecoverOptions&)>
      attempt;
  std::function<void(VectorRef<S>)> project;
};

/// Whether `recover` lets this prior learn. A `GaussianMixture` can, but stands for a stated law.
template <Number S, Denoiser<S> D>
bool learns(const RecoverOptions& options) {
  return Learnable<D, S> &&
         (Guessing<D> || options.stated == StatedModel::refined ||
          (options.stated == StatedModel::checked && !std::same_as<D, GaussianMixture>));
}

/// The prior from which to start, at this guess of the scale.
template <std::copy_constructible D>
D started(D prior, const Guess& guess, const RecoverOptions& options) {
  if constexpr (Guessing<D>) prior.guess(guess.sparsity, guess.signal_power);
  if constexpr (std::same_as<D, GaussianMixture>) {
    // A law that is to be refined lends its shape, and the data their scale if that is far off.
    const double gain = guess.signal_power / prior.law().power();
    if (options.stated != StatedModel::refined || !(std::abs(std::log(gain)) > std::log(4.0)) ||
        gain == infinity)
      return prior;
    std::vector<SignalLaw::Component> components = prior.components();
    for (SignalLaw::Component& component : components) {
      component.mean *= std::sqrt(gain);
      component.variance *= gain;
    }
    return GaussianMixture(SignalLaw(components));
  }
  return prior;
}

template <Number S, Denoiser<S> D>
StatedPrior<S> stated_prior(const D& prior, const RecoverOptions& given_options) {
  if constexpr (PlainLaw<D, S>) {
    if (given_options.stated == StatedModel::refined)
      return stated_prior<S>(GaussianMixture(prior.law()), given_options);
  }
  StatedPrior<S> stated{
      prior_of(prior), std::nullopt,
      Bayesian<D>,     Guessing<D> || given_options.stated == StatedModel::refined,
      Bayesian<D>,     nullptr,
      nullptr};
  if constexpr (PosteriorMean<D>) stated.may_stall = (stated.law = prior.law())->centred();
  if constexpr (Constraining<D, S>) stated.project = [prior](VectorRef<S> x) { prior.project(x); };
  stated.attempt = [prior](const Design<S>& design, ConstMatrixRef<S> y,
                           const std::vector<Guess>& guesses, const RecoverOptions& options) {
    std::vector<Start<D>> starts;
    for (const Guess& guess : guesses)
      starts.push_back({started(prior, guess, options), guess.noise_variance});
    const LearningOptions learning{learns<S, D>(options), Bayesian<D> && !held_noise(options)};
    return Attempt<S, D>(design, options, learning).solve(y, starts);
  };
  return stated;
}

/// The answer where A or y is zero, which needs no solve.
template <Number S>
Candidate<S> without_solving(const Design<S>& design, const StatedPrior<S>* prior,
                             const RecoverOptions& options) {
  const bool known = prior != nullptr && prior->bayesian && !prior->guessing;
  const double noise = options.noise_variance.value_or(0);
  const bool measured = design.cols() > 0;
  const double limit =
      measured ? noise * double(design.cols()) / Operator<S>(design.op()).squared_norm() : infinity;
  Candidate<S> answer =
      Candidate<S>::constant(measured ? design.cols() : design.whole().cols(),
                             known ? in_field<S>(prior->moments.mean) : S(0),
                             known ? std::min(prior->moments.variance, limit) : limit);
  answer.report.noise_variance = noise;
  if (known) answer.model.law = prior->law;
  if (!known && !measured) answer.distrust(Reason::nothing_measured);
  return answer;
}

/// Moves a candidate into the field and the constraint that the user stated. Projecting it spoils
/// the fit where its errors cancelled, so Douglas-Rachford splitting then restores that.
template <Number S>
void constrain(Candidate<S>& found, const Problem<S>& problem, const StatedPrior<S>* prior,
               const RecoverOptions& options) {
  const bool real = options.field == Field::real;
  if (!real && (prior == nullptr || !prior->project)) return;
  const auto projected = [&](Vector<S> x) {
    if (real) x = x.real().eval();
    if (prior != nullptr && prior->project) prior->project(x);
    return x;
  };
  const System<S>& system = problem.design().system();
  const auto residual = [&](const Vector<S>& x) -> Vector<S> {
    return problem.y() - image_of<S>(system.op(), x);
  };
  const double allowed = (1 + threshold::harmless_misfit) * energy<S>(residual(found.mean));
  const Vector<S> before = found.mean;
  Vector<S> message = found.mean;
  found.mean = projected(message);
  for (int step = 0;
       step < RunOptions{}.max_iterations && energy<S>(residual(found.mean)) > allowed; ++step) {
    const Vector<S> reflected = 2 * found.mean - message;
    const double shift = threshold::recovered_share * system.spectrum().mean();
    message = found.mean + ridge_estimate<S>(system, residual(reflected), shift);
    found.mean = projected(message);
  }
  // An estimate that had to move beyond its own error had a larger one.
  const double moved = energy<S>(found.mean - before) * ratio(1, before.size());
  if (moved > found.report.mse) found.variance.setConstant(found.report.mse = moved);
}

/// Keeps the answer of a stated prior, unless it failed or stalled and a learned one does better.
/// `own` is empty if the noise must be learned first.
template <Number S>
Answer<S> checked_answer(const Problem<S>& problem, const StatedPrior<S>& prior, Guess guess,
                         std::optional<Candidate<S>> own, const RecoverOptions& options) {
  const bool replaceable = options.stated != StatedModel::fixed;
  const auto in_doubt = [&](const Candidate<S>& found) {
    const bool cut_short = found.model.reason == Reason::still_moving &&
                           (options.max_iterations || options.tolerance == 0);
    return replaceable && !cut_short &&
           (!found.trusted() || (prior.may_stall && !found.recovered()));
  };
  if (own && !in_doubt(*own)) {
    const Suspicions<S> suspicions(problem, *own, options);
    if (!suspicions.offset(false) && suspicions.outliers(false).empty())
      return problem.answer(*own);
  }
  if (energy<S>(problem.y()) == 0) return problem.answer(*own);

  RecoverOptions unstated = options;
  if (!own || own->model.contradicted || !held_noise(options)) unstated.noise_variance.reset();
  Search<S> search(problem.design(), problem.y(), unstated);
  auto blind = Variants<S>(unstated).solve(problem, search, std::nullopt);
  const Problem<S>& variant = blind.problem;
  int iterations = blind.found.report.iterations + (own ? own->report.iterations : 0);
  if (!own || &variant.design() != &problem.design()) {
    guess = Search<S>(variant.design(), variant.y(), options).guess();
    if (!prior.bayesian)
      guess.noise_variance = options.noise_variance.value_or(blind.found.report.noise_variance);
    own = std::move(prior.attempt(variant.design(), variant.y(), {guess}, options).front());
    iterations += own->report.iterations;
  }
  const bool clearer = threshold::probe_excess * blind.found.report.mse < own->report.mse;
  // A prior that cannot express x takes it for noise, and then claims too little error.
  const double distance = energy<S>(blind.found.mean - own->mean) * ratio(1, own->mean.size());
  own->model.contradicted |= replaceable && blind.found.trusted() && blind.found.recovered() &&
                             !own->recovered() &&
                             distance > square(threshold::probe_excess) * own->report.mse;
  const bool broken = own->model.contradicted || own->report.mse == infinity;
  if (in_doubt(*own) && (broken || (blind.found.trusted() && (clearer || !own->trusted())))) {
    blind.found.model.contradicted |=
        own->model.contradicted || (own->trusted() && !prior.guessing);
    own = std::move(blind.found);
    constrain(*own, variant, &prior, options);
  }
  own->report.iterations = iterations;
  return variant.answer(std::move(*own));
}

/// Answers each column of y. Those that share the design of the first share the products of their
/// first run of OAMP too.
template <Number S>
std::vector<Answer<S>> solve_linear(const Given<S>& given, ConstMatrixRef<S> y,
                                    const StatedPrior<S>* prior, const RecoverOptions& options) {
  const auto count = std::size_t(y.cols());
  const auto clean = [&](std::size_t k, const Problem<S>* like) {
    return Problem<S>(given, y.col(Index(k)), first_cleaning<S>(given, y.col(Index(k))), like);
  };
  const auto trivial = [&](const Problem<S>& problem) {
    const bool centred = prior == nullptr || prior->moments.mean == 0.0 || prior->guessing;
    return problem.design().cols() == 0 || (energy<S>(problem.y()) == 0 && centred);
  };
  const bool runs_first = prior == nullptr || prior->bayesian || options.noise_variance;

  std::vector<Answer<S>> answers;
  while (answers.size() < count) {
    std::vector<Problem<S>> batch{clean(answers.size(), nullptr)};
    const Design<S>& design = batch.front().design();
    if (trivial(batch.front())) {
      answers.push_back(batch.front().answer(without_solving(design, prior, options)));
      continue;
    }
    while (answers.size() + batch.size() < count) {
      Problem<S> next = clean(answers.size() + batch.size(), &batch.front());
      if (&next.design() != &design || trivial(next)) break;
      batch.push_back(std::move(next));
    }

    Matrix<S> together(design.rows(), std::ssize(batch));
    std::vector<Search<S>> searches;
    std::vector<Start<GaussianMixture>> starts;
    std::vector<Guess> guesses;
    for (const Problem<S>& problem : batch) {
      together.col(std::ssize(guesses)) = problem.y();
      const double power = energy<S>(problem.y()) * ratio(1, design.rows());
      guesses.push_back({1, 1, options.noise_variance.value_or(power / 100)});
      if (prior != nullptr && !prior->guessing) continue;
      searches.emplace_back(design, problem.y(), options);
      guesses.back() = searches.back().guess();
      starts.push_back(searches.back().first_start());
    }
    std::vector<Candidate<S>> firsts;
    if (prior != nullptr && runs_first) {
      firsts = prior->attempt(design, together, guesses, options);
    } else if (prior == nullptr && !design.coherent()) {
      firsts = Attempt<S, GaussianMixture>(design, options, {true, !held_noise(options)})
                   .solve(together, starts);
    }

    for (std::size_t k = 0; k < batch.size(); ++k) {
      auto first = firsts.empty() ? std::nullopt : std::optional(std::move(firsts[k]));
      if (prior != nullptr) {
        answers.push_back(
            checked_answer<S>(batch[k], *prior, guesses[k], std::move(first), options));
        continue;
      }
      auto best = Variants<S>(options).solve(batch[k], searches[k], std::move(first));
      constrain<S>(best.found, best.problem, nullptr, options);
      answers.push_back(best.problem.answer(std::move(best.found)));
    }
  }
  return answers;
}

}  // namespace oamp::detail
