#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/recovery/linear_route.hpp>
#include <oamp/solvers/generalised_oamp.hpp>

// The way of y = channel(A x) through `recover`, for a channel that sees more than magnitudes.
namespace oamp::detail {

/// The posterior of one z, from its y and a Gaussian belief. It stands for any channel.
template <Number S, Number Z = WithPrecision<S, double>>
using ChannelRule = FunctionRef<ChannelPosterior<Z>(Z y, Z mean, double variance)>;

/// Factors that give the rows of A one norm, or else ones; and zero for a row that sees nothing.
/// The generalised solvers keep one variance for all rows.
template <Number S>
Vector<double> row_equaliser(const Design<S>& design, bool may_scale) {
  const Selection seen = Selection::by(line_norms(design.op(), Lines::rows));
  Vector<double> factors = Vector<double>::Ones(seen.size());
  if (may_scale && spread_of(seen.factors.cwiseAbs2()) > threshold::uneven_spread) {
    factors = seen.factors.cwiseInverse() * (seen.factors.norm() / std::sqrt(double(seen.size())));
  }
  return Selection{seen.kept, factors}.scatter<double>(Vector<double>::Ones(seen.size()),
                                                       design.rows());
}

/// The power of a centred Gaussian z that explains y, by expectation maximisation.
template <Number S>
double input_power(ChannelRule<S> rule, ConstVectorRef<S> y) {
  double power = energy<S>(y) > 0 ? energy<S>(y) * ratio(1, y.size()) : 1;
  for (int step = 0; step < threshold::refits; ++step) {
    double sum = 0;
    for (Index i = 0; i < y.size(); ++i) {
      const auto posterior = rule(y(i), 0, power);
      sum += std::norm(posterior.mean) + posterior.variance;
    }
    if (!(sum > 0)) break;
    power = sum * ratio(1, y.size());
  }
  return power;
}

/// Expectation propagation on the rows. Each y is replaced by the Gaussian measurement that would
/// move the belief about its z as far, and those are linear data with weights. So covariates, units
/// and coherent columns are met as they are there.
template <Number S>
Answer<S> solve_by_rows(const Given<S>& given, ConstVectorRef<S> y, ChannelRule<S> rule,
                        double first_variance, const StatedPrior<S>* prior,
                        RecoverOptions options) {
  using Wide = WithPrecision<S, double>;
  const Index rows = y.size();
  options.noise_variance = 1;
  options.intercept = given.intercept;
  options.outliers = false;
  if (options.stated == StatedModel::refined) options.stated = StatedModel::checked;
  Vector<Wide> belief = Vector<Wide>::Zero(rows);
  Vector<Wide> fit = belief;
  Vector<Wide> pull = belief;  // weight times measurement
  Vector<double> weights = Vector<double>::Zero(rows);
  double variance = first_variance;
  int iterations = 0;
  // The units of the columns are those before weighting, which changes with the fit.
  Cleaning<S> cleaning{given.row_factors, Vector<S>::Ones(given.intercept ? rows : 0),
                       given.intercept};
  const Vector<double> norms =
      line_norms(Problem<S>(given, y, cleaning).design().whole(), Lines::columns);
  cleaning.units = (norms.array() > 0).select(norms, norms.maxCoeff());
  for (int round = 0;; ++round) {
    for (Index i = 0; i < rows; ++i) {
      const ChannelPosterior<Wide> seen = rule(y(i), belief(i), variance);
      const Wide score = (seen.mean - belief(i)) / variance;
      // Where the curvature vanishes, a little weight keeps the measurement within reach.
      const double weight = std::max(
          {1 / std::max(seen.variance, epsilon<S> * variance) - 1 / variance,
           std::norm(score) / square(threshold::chance_deviations), epsilon<S> / variance});
      weights(i) = weight * square(given.row_factors(i));
      pull(i) = square(given.row_factors(i)) * (weight * seen.mean + score);
    }
    const Vector<S> measured =
        (weights.array() > 0).select(pull.array() / weights.array(), Wide(0)).template cast<S>();
    cleaning.row_factors = weights.cwiseSqrt();
    const Problem<S> problem(given, measured, cleaning);
    if (problem.design().cols() == 0 || energy<S>(problem.y()) == 0)
      return problem.answer(without_solving(problem.design(), prior, options));

    Search<S> search(problem.design(), problem.y(), options);
    std::optional<Candidate<S>> own;
    if (prior != nullptr)
      own = prior->attempt(problem.design(), problem.y(), {search.guess()}, options).front();
    const bool kept = own && (own->trusted() || options.stated == StatedModel::fixed);
    Candidate<S> found = kept ? std::move(*own) : search.run();
    if (!kept) constrain(found, problem, prior, options);
    iterations += found.report.iterations;

    Vector<S> effects;
    const Vector<Wide> residual = problem.residual(found.mean, effects).template cast<Wide>();
    const Vector<Wide> next = measured.template cast<Wide>() - residual;
    const double freedom = std::max(double(problem.change().rows.size()) - found.spare_rows, 1.0);
    // The squared error of the weighted fit is about its degrees of freedom.
    if (options.signal_power && round > 0) fit *= next.norm() / fit.norm();  // a size that y hides
    const bool settled = weights.dot((next - fit).cwiseAbs2()) < freedom / 2 && round > 0;
    if (settled || round + 1 == threshold::refits) {
      // Data that scatter more than the channel allows leave that much more error.
      const double scatter = weights.dot(residual.cwiseAbs2()) / std::max(found.spare_rows, 1.0);
      found.widen(std::max(scatter, 1.0));
      if (!settled) found.distrust(Reason::still_moving);
      if (scatter > threshold::wrong_power) found.distrust(Reason::poor_fit);
      found.report.iterations = iterations;
      found.report.noise_variance = 0;
      return problem.answer(std::move(found));
    }
    fit = next;
    // The variance of a row's z given the other rows, which the degrees of freedom imply.
    for (int step = 0; step < 30; ++step) {
      variance = freedom / (weights.array() / (1 + variance * weights.array())).sum();
    }
    variance = std::min(variance, first_variance + fit.squaredNorm() / double(rows));
    belief = fit - variance * residual.cwiseProduct(weights);
    if (!options.signal_power || belief.isZero(0)) continue;
    // Signs say only that the rows near zero are near zero, and so would let x shrink away. Its
    // size is held, and the belief is kept wide enough for several rows to each degree of freedom.
    const double growth = first_variance / (belief.squaredNorm() / double(rows) + variance);
    const double width =
        std::min(threshold::resolved_ratio * (freedom + least_spare_rows) / double(rows), 0.5);
    variance = std::max(growth * variance, square(width) * first_variance);
    belief *= std::sqrt(growth);
  }
}

/// Generalised OAMP that learns its prior and its noise, with the checks that decide its status.
template <Number S, Channel<S> C>
class ChannelAttempt {
  using D = GaussianMixture;
  using Scaled = ScaledDenoiser<S, D>;

 public:
  ChannelAttempt(const Design<S>& design, const C& channel, const RecoverOptions& options,
                 LearningOptions learning)
      : design_(design),
        frame_(design, true, Units::given, options),
        channel_(channel),
        options_(options),
        learning_(learning) {}

  Candidate<S> solve(ConstVectorRef<S> y, const D& start) const {
    std::optional<D> prior = start;
    double stretch = 1;
    Candidate<S> found = iterate(y, channel_, prior, stretch, true);
    name_reason(found);
    if constexpr (SampledChannel<C, S>) {
      C noisy = channel_;
      if constexpr (std::derived_from<C, InputNoise>)
        noisy.set_noise_variance(found.report.noise_variance / square(stretch));
      const auto simulate = [&](Vector<S>& x, Random& random) {
        std::optional<D> learned = prior;
        double unused = 1;
        Candidate<S> solved =
            iterate(observe(noisy, frame_.image(x), random), noisy, learned, unused, false);
        if (ScaleBlind<C> && solved.power() > 0)
          x = x.stableNormalized() *
              RealOf<S>(std::sqrt(energy<S>(solved.mean) + solved.variance.sum()));
        return solved;
      };
      // With few non-zeros, A x need not be Gaussian, as the channel's step assumes.
      const bool few = found.recovered() && found.probability.sum() < threshold::small_support;
      if (found.trusted() && found.report.iterations > 0 && (design_.coherent() || few)) {
        const double excess = frame_.probe(*prior, found, simulate);
        if (excess < infinity) found.widen(std::max(excess, 1.0));
        if (excess == infinity || (design_.coherent() && excess > threshold::probe_excess))
          found.distrust(Reason::coherent_columns);
      }
    } else if (design_.coherent()) {
      found.distrust(Reason::coherent_columns);
    }
    frame_.to_signal(found);
    if (found.trusted()) count_bad_luck(found);
    return found;
  }

 private:
  /// Leaves the learned prior in `prior`, and the factor from its units to those of x in `stretch`.
  Candidate<S> iterate(ConstVectorRef<S> y, const C& channel, std::optional<D>& prior,
                       double& stretch, bool observed) const {
    Learning solver{GeneralisedOamp<S, C, Scaled>(frame_.system(), channel,
                                                  Scaled(*prior, frame_.adaptation())),
                    observed ? learning_ : LearningOptions{false, false}};
    solver.reset(y, {.damping = options_.damping.value_or(threshold::damping)});
    const RunOptions limits{options_.max_iterations.value_or(2000),
                            observed ? 10 * options_.tolerance : 100 * RunOptions{}.tolerance};
    const Result<Matrix<S>> result = run(solver, limits, [&](const auto& seen) {
      if (observed && options_.on_step) options_.on_step(seen.progress());
    });
    prior.emplace(solver.denoiser().inner());
    stretch = solver.stretch();
    Candidate<S> found = solver.denoiser().describe(result.input.col(0), result.estimate.col(0),
                                                    result, learning_.prior, stretch);
    if (observed && learning_.prior) count_hidden_power(found, result.input_variance);
    found.model.method = Method::generalised_oamp;
    return found;
  }

  const Design<S>& design_;
  Frame<S> frame_;
  const C& channel_;
  const RecoverOptions& options_;
  LearningOptions learning_;
};

/// Gives an estimate whose size y does not show the power that it is said to have.
template <Number S>
void set_power(Answer<S>& answer, double wanted) {
  const double power = answer.power();
  // An error along the estimate itself is lost with its size.
  if (power > answer.report.mse) {
    const Vector<double> along =
        answer.variance.cwiseProduct(row_energies<S>(answer.mean.stableNormalized()));
    answer.variance -= along;
    answer.report.mse *= std::max(1 - along.mean() / answer.report.mse, epsilon<S>);
  }
  const double unfound = answer.report.mse / (answer.report.mse + power);
  if (!(power > 0 && unfound > 0)) {
    answer.variance.setConstant(answer.report.mse = power > 0 ? 0 : wanted);
    return;
  }
  const auto gain = RealOf<S>(std::sqrt(wanted / power));
  answer.mean *= gain;
  answer.input *= gain;
  answer.intercept *= gain;
  answer.effects *= gain;
  answer.report.noise_variance *= square(gain);
  // Two vectors of this power, whose cosine is that of the estimate with x.
  answer.widen(2 * wanted * unfound / (1 + std::sqrt(1 - unfound)) / answer.report.mse);
}

/// Answers each column of y by generalised OAMP, and row by row where that does not hold.
template <Number S, Channel<S> C, std::copy_constructible P>
std::vector<Answer<S>> solve_channel(const Given<S>& given, ConstMatrixRef<S> y, const C& channel,
                                     const P& prior, const RecoverOptions& options) {
  constexpr bool blind = std::same_as<P, UnknownPrior>;
  // Generalised OAMP is compiled for mixtures only. The rows take any prior as linear data do.
  constexpr bool mixture = std::same_as<P, GaussianMixture> || PlainLaw<P, S>;
  using Wide = WithPrecision<S, double>;
  require_outputs<S>(channel, "y", y);
  std::optional<StatedPrior<S>> stated;
  if constexpr (!blind) stated = stated_prior<S>(prior, options);
  const StatedPrior<S>* known = stated ? &*stated : nullptr;
  bool open_noise = false;
  if constexpr (std::derived_from<C, InputNoise>) open_noise = !channel.states_noise();
  // Stated noise gives z a size, and would become uneven with the rows.
  bool sizeless = ScaleBlind<C>;
  if constexpr (std::derived_from<C, InputNoise>) sizeless &= channel.noise_variance() == 0;
  const double power = options.signal_power.value_or(
      known != nullptr && !known->guessing ? known->moments.power() : 1);

  const Design<S>& source = *given.design;
  const Cleaning<S> even{source.cols() > 0 && given.plain() ? row_equaliser(source, sizeless)
                                                            : given.row_factors};
  const Problem<S> rows(given, y.col(0), even);
  const Design<S>& design = rows.design();
  const Selection kept{rows.change().rows.kept, Vector<double>::Ones(rows.change().rows.size())};
  const double gain = Operator<S>(design.op()).squared_norm() * ratio(1, design.rows());

  std::vector<Answer<S>> answers;
  for (Index k = 0; k < y.cols(); ++k) {
    C noisy = channel;
    const auto rule = [&](Wide value, Wide mean, double variance) {
      return noisy.posterior(value, mean, variance);
    };
    const double z_power =
        ScaleBlind<C> && gain > 0 ? power * gain : input_power<S>(rule, y.col(k));
    std::optional<Answer<S>> answer;
    if (design.cols() == 0) {
      answer = rows.answer(without_solving(design, known, options));
    } else if (given.plain()) {
      [[maybe_unused]] const Guess guess{0.3, z_power / gain, 0};
      [[maybe_unused]] const auto solve = [&](const GaussianMixture& start, bool learning) {
        const ChannelAttempt<S, C> attempt(design, channel, options, {learning, open_noise});
        return rows.answer(attempt.solve(kept.gather<S>(y.col(k)), start));
      };
      if constexpr (blind) {
        answer = solve(GaussianMixture::sparse(guess.sparsity, guess.signal_power), true);
      } else if constexpr (mixture) {
        answer = solve(started(GaussianMixture(prior.law()), guess, options),
                       learns<S, GaussianMixture>(options));
      }
    }
    if (design.cols() > 0 && (!answer || !answer->trusted() || design.coherent())) {
      double noise = 0;
      if constexpr (std::derived_from<C, InputNoise>) {
        // Without some noise, too few rows would have any weight.
        const double least = z_power * square(ratio(10, design.rows() + 10));
        if (open_noise)
          noisy.set_noise_variance(
              std::max(least, answer && answer->trusted() ? answer->report.noise_variance : 0));
        noise = noisy.noise_variance();
      }
      RecoverOptions sized = options;
      sized.signal_power = sizeless ? std::optional(power) : std::nullopt;
      Answer<S> other = solve_by_rows<S>(given, y.col(k), rule, z_power, known, sized);
      other.report.noise_variance = noise;
      if (answer && answer->trusted() && other.trusted() && !sizeless) {
        // Two approximations to one posterior: neither is more accurate than they differ.
        other.widen(std::max(energy<S>(other.mean - answer->mean) / other.variance.sum(), 1.0));
      }
      if (!answer || other.trusted() || answer->report.mse == infinity) answer = std::move(other);
    }
    if (sizeless && design.cols() > 0) set_power(*answer, power);
    answers.push_back(std::move(*answer));
  }
  return answers;
}

}  // namespace oamp::detail
