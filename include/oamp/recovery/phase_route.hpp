#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/denoisers/gaussian.hpp>
#include <oamp/recovery/channel_route.hpp>
#include <oamp/recovery/phase_starts.hpp>
#include <oamp/solvers/gamp.hpp>
#include <oamp/spectral_init/global_phase.hpp>

// The way of magnitudes through `recover`: starts until they fit, and more to see if only one x
// does.
namespace oamp::detail {

/// The attempts on one y, and the checks that decide its status.
template <Number S, Denoiser<S> D>
class PhaseSearch {
  using Scaled = ScaledDenoiser<S, D>;
  /// With no prior, all unknowns count and their units do not matter.
  static constexpr bool plain = std::same_as<D, Gaussian>;

 public:
  PhaseSearch(const Design<S>& design, Vector<double> magnitudes, const D& prior,
              const RecoverOptions& options)
      : design_(design),
        op_(design.op()),
        magnitudes_(std::move(magnitudes)),
        prior_(prior),
        options_(options),
        noise_(options.noise_variance.value_or(0)),
        power_(magnitudes_.squaredNorm() * ratio(1, op_.rows())),
        real_(is_complex<S> && options.field == Field::real) {}

  /// `start` is the user's, or empty.
  Candidate<S> solve(const Vector<S>& start);

 private:
  [[nodiscard]] int unknowns_per_entry() const { return real_ ? 1 : axes<S>; }
  /// Rows beyond one for each real unknown.
  [[nodiscard]] double spare_rows(double entries) const {
    return double(op_.rows()) - unknowns_per_entry() * entries;
  }
  [[nodiscard]] bool fitted() const { return best_ && best_->trusted(); }

  [[nodiscard]] SpectralOptions spectral(bool first) const {
    // An eigensolver that stops early leaves a new mix of the leading eigenvectors for each seed.
    return {.seed = Random(options_.seed, std::uint64_t(attempts_)).bits(),
            .noise_variance = noise_,
            .max_iterations = first ? 100 : 1 + std::ilogb(op_.cols()),
            .tolerance = 1e-2};
  }

  Scaled denoiser(const Frame<S>* frame) const;
  bool try_gamp(int attempts);
  void try_generalised_oamp(const Vector<S>& start, int attempts);
  GampStart<S> from_spectral(SpectralEstimate<S> guess) const;
  template <Iteration Solver>
  Candidate<S> attempt(Solver& solver, const Vector<double>& y, GampStart<S> start, double damping,
                       const Frame<S>* frame);
  void judge(Candidate<S>& found, double inverse_gain);
  [[nodiscard]] bool confirms(const Candidate<S>& found) const;
  /// Whether its misfit is near the target or the rounding, below which fits cannot be ranked.
  [[nodiscard]] bool exact(const Candidate<S>& found) const {
    const double least = std::max(options_.target_nmse, 1e3 * rounding_noise<S>) * power_;
    return found.trusted() && found.report.noise_variance <= 100 * least;
  }
  /// Whether the likelihood decides between them.
  [[nodiscard]] bool fits_better(const Candidate<S>& one, const Candidate<S>& other) const {
    const double rows = std::max(spare_rows(double(op_.cols())), 1.0);
    const double lead =
        rows / 2 * std::log(other.report.noise_variance / one.report.noise_variance);
    return !exact(other) && lead > threshold::decisive_evidence;
  }
  void keep_if_best(Candidate<S> found);

  const Design<S>& design_;
  Operator<S> op_;
  Vector<double> magnitudes_;
  D prior_;
  const RecoverOptions& options_;
  double noise_;
  double power_;  // of the magnitudes
  bool real_;
  bool conjugate_fits_ = false;
  std::optional<Candidate<S>> best_;
  int attempts_ = 0;
  int iterations_ = 0;
};

template <Number S, Denoiser<S> D>
Candidate<S> PhaseSearch<S, D>::solve(const Vector<S>& start) {
  if (power_ <= noise_) {
    return Candidate<S>::constant(op_.cols(), 0, power_ * double(op_.rows()) / op_.squared_norm());
  }
  if constexpr (is_complex<S>) {
    // Through a real matrix, x and its conjugate have the same magnitudes, and count as one.
    const Vector<S> image =
        image_of<S>(op_, Random(0).normal<RealOf<S>>(op_.cols(), 1).template cast<S>());
    conjugate_fits_ = image.imag().squaredNorm() <= rounding_noise<S> * image.real().squaredNorm();
  }
  // Magnitudes that are too few fit a wrong x as well as the true one, from any start.
  const int attempts = !plain || spare_rows(double(op_.cols())) > 0 ? options_.max_attempts : 1;
  const bool generic = start.size() == 0 && try_gamp((3 * attempts + 4) / 5);
  if (!generic) {
    try_generalised_oamp(start, attempts);
    if (plain && lacks_rank(design_.system())) best_->distrust(Reason::not_unique);
  }
  best_->report.iterations = iterations_;
  return std::move(*best_);
}

template <Number S, Denoiser<S> D>
auto PhaseSearch<S, D>::denoiser(const Frame<S>* frame) const -> Scaled {
  const double power = (power_ - noise_) * double(op_.rows()) / Operator<S>(op_).squared_norm();
  return {started(prior_, {ratio(std::min(op_.rows(), op_.cols()), 10 * op_.cols()), power, 0},
                  options_),
          frame != nullptr ? frame->adaptation()
                           : std::make_shared<const Adaptation>(Adaptation{{}, real_})};
}

/// GAMP needs no factorisation, so it goes first where it can work. True if it found a fit through
/// a matrix so like a random one that no other x has it.
template <Number S, Denoiser<S> D>
bool PhaseSearch<S, D>::try_gamp(int attempts) {
  if (design_.irregular() || design_.cols() < design_.whole().cols()) return false;
  std::optional<Operator<S>> coarse = op_.coarse();
  Operator<S>& fast = coarse ? *coarse : op_;
  if (conjugate_fits_ || !looks_iid(fast)) return false;
  // A large problem far from the threshold needs no damping.
  const auto size = double(op_.cols());
  const bool roomy = plain && size >= 500 && 5 * spare_rows(size) >= 2 * axes<S> * size;
  Learning solver{Gamp<S, Magnitude, Scaled>(op_, coarse, Magnitude{noise_}, denoiser(nullptr)),
                  {learns<S, D>(options_), false}};
  for (bool first = true; !fitted() && attempts_ < attempts; first = false, ++attempts_) {
    const GampStart<S> start = from_spectral(spectral_estimate(fast, magnitudes_, spectral(first)));
    Candidate<S> found = attempt(solver, magnitudes_, start,
                                 !first  ? 0.5
                                 : roomy ? 1
                                         : GampOptions{}.damping,
                                 nullptr);
    judge(found, size / op_.squared_norm());
    keep_if_best(std::move(found));
  }
  return fitted() && (op_.rows() <= op_.cols() || surely_full_rank(fast));
}

/// A structured matrix may give other signals the same magnitudes, so a fit is sought again. A
/// hidden phase shows at once, but a hidden sign only every other time.
template <Number S, Denoiser<S> D>
void PhaseSearch<S, D>::try_generalised_oamp(const Vector<S>& start, int attempts) {
  const Frame<S> frame(design_, Scalable<D, S>,
                       plain && design_.uneven() ? Units::normalised : Units::given, options_);
  const System<S>& system = frame.system();
  const Spectrum& spectrum = system.spectrum();
  const double inverse_gain = (spectrum.weights().array() / spectrum.eigenvalues().array()).sum() *
                              std::max(1 - ratio(op_.cols(), op_.rows()), 0.0);
  Learning solver{
      GeneralisedOamp<S, Magnitude, Scaled>(system, Magnitude{noise_}, denoiser(&frame)),
      {learns<S, D>(options_), false}};
  const auto from = [&](GampStart<S> first, double damping) {
    Candidate<S> found = attempt(solver, magnitudes_, std::move(first), damping, &frame);
    judge(found, design_.uneven() || !plain ? 0 : inverse_gain);
    return found;
  };
  const double power = power_ * ratio(op_.rows(), system.cols()) / spectrum.mean();
  const auto close_to = [&](Vector<S> x, double share) {
    return GampStart<S>{std::move(x), share * power, {}, power};
  };
  const auto try_once = [&](bool first, bool spectral_start) {
    std::optional<Candidate<S>> found;
    if (first && start.size() > 0) {
      found = from(close_to(frame.unknowns(start), 0.1), threshold::damping);
    } else if (spectral_start) {
      found = from(from_spectral(whitened_spectral_estimate(system, magnitudes_, spectral(first))),
                   first ? threshold::damping : 0.5);
    }
    if (found && (spare_rows(double(op_.cols())) <= 0 || exact(*found) || confirms(*found)))
      return std::pair(std::move(*found), true);
    Random random(options_.seed, std::uint64_t(attempts_));
    const Vector<S> x = reflect_magnitudes<S>(system, magnitudes_, real_, options_, random);
    Candidate<S> other = from(close_to(x, 1e-3), 0.5);
    if (found && !fits_better(other, *found)) return std::pair(std::move(*found), true);
    return std::pair(std::move(other), false);
  };

  const int wanted = unknowns_per_entry() == 2 ? 1 : 4;
  int confirmations = 0;
  bool rivalled = false;  // whether any other x has fitted
  bool spectral_start = true;
  for (bool first = true; confirmations < wanted && attempts_ < attempts + (fitted() ? wanted : 0);
       first = false, ++attempts_) {
    auto [found, by_spectrum] = try_once(first, spectral_start);
    spectral_start = by_spectrum || !found.trusted();
    if (!fitted() || (found.trusted() && fits_better(found, *best_))) {
      confirmations = 0;
      rivalled = fitted();
      keep_if_best(std::move(found));
      if (!fitted() || exact(*best_)) continue;
      // The error that noise of this size causes, if the best were the truth.
      Random random(0, 7);
      const Vector<S> noisy =
          image_of<S>(op_, best_->mean) +
          RealOf<S>(std::sqrt(best_->report.noise_variance)) * random.normal<S>(op_.rows(), 1);
      const Candidate<S> again = attempt(solver, noisy.cwiseAbs().template cast<double>(),
                                         close_to(frame.unknowns(best_->mean), 1e-3), 0.5, &frame);
      const double error = nmse_up_to_phase(again.mean, best_->mean) * best_->power();
      if (error > best_->report.mse) best_->variance.setConstant(best_->report.mse = error);
    } else if (confirms(found)) {
      ++confirmations;
    } else if (found.trusted()) {
      if (!fits_better(*best_, found)) return best_->distrust(Reason::not_unique);
      rivalled = true;
    }
  }
  // Among many poor fits that noise could excuse, one that was found only once may be another.
  if (rivalled && confirmations == 0 && !exact(*best_)) best_->distrust(Reason::not_unique);
}

template <Number S, Denoiser<S> D>
GampStart<S> PhaseSearch<S, D>::from_spectral(SpectralEstimate<S> guess) const {
  // The iteration can grow an overlap that the prediction misses, but not from zero.
  constexpr double least_overlap = 0.1;
  guess.alpha = std::max(guess.alpha, std::sqrt(least_overlap));
  guess.noise_variance = 1 - square(guess.alpha);
  return rescale_for_gamp(guess);
}

template <Number S, Denoiser<S> D>
template <Iteration Solver>
Candidate<S> PhaseSearch<S, D>::attempt(Solver& solver, const Vector<double>& y, GampStart<S> start,
                                        double damping, const Frame<S>* frame) {
  turn_towards(prior_of(denoiser(frame)), real_, attempts_ == 0, start);
  solver.reset(y, start,
               {.damping = options_.damping.value_or(damping), .learn_noise = frame != nullptr});
  const double wanted = options_.target_nmse;
  Operator<S> op = frame != nullptr ? frame->system().op() : op_;
  Record record;
  const auto result = run(solver, {limit(options_), options_.tolerance}, [&](const Solver& seen) {
    const Progress progress = seen.progress();
    if (options_.on_step && &y == &magnitudes_) options_.on_step(progress);
    const bool accurate = progress.mse <= wanted * start.signal_power &&
                          magnitude_misfit<S>(op, seen.estimate().col(0), y) <= wanted * power_;
    return accurate || record.stalled(progress.mse) ? Decision::stop : Decision::proceed;
  });
  iterations_ += result.iterations;
  Candidate<S> found = solver.denoiser().describe(result.input.col(0), result.estimate.col(0),
                                                  result, learns<S, D>(options_), solver.stretch());
  if (frame != nullptr) frame->to_signal(found);
  found.model.method = Method::phase_retrieval;
  return found;
}

/// Decides whether the magnitudes fit. `inverse_gain` is the error of x for each unit of noise.
template <Number S, Denoiser<S> D>
void PhaseSearch<S, D>::judge(Candidate<S>& found, double inverse_gain) {
  const double spare = spare_rows(plain ? double(op_.cols()) : found.probability.sum());
  const double residue = magnitude_misfit<S>(op_, found.mean, magnitudes_);
  // The noise that would leave this misfit, once x has absorbed all that it can.
  const double freedom = double(op_.rows()) / std::max(spare, 1.0);
  const double noise = found.report.noise_variance = residue * axes<S> * freedom;
  // A large mean in A adds power that no wrong x would miss, so only the varying part counts.
  const double varying =
      (power_ - square(magnitudes_.mean())) / (1 - (is_complex<S> ? 0.7854 : 0.6366));
  const double unstated = spare >= threshold::rows_to_show_noise
                              ? threshold::unstated_noise * std::min(power_, varying)
                              : 0;
  const bool accurate = residue <= std::max(options_.target_nmse, 1e3 * rounding_noise<S>) * power_;
  const bool noisy = noise <= 2 * noise_ + unstated && found.report.mse < found.power();
  const bool moving = found.report.status == Status::iteration_limit;
  found.report.status = Status::converged;
  if (spare <= 0) {
    found.distrust(Reason::too_few_rows);
  } else if (!accurate && !noisy) {
    found.distrust(Reason::poor_fit);
  } else if (moving) {
    found.distrust(Reason::still_moving);
  }
  const double linearised =
      noise * unknowns_per_entry() * freedom * inverse_gain * found.probability.mean();
  const bool levels = found.model.law && !found.model.law->centred();
  if (linearised > found.report.mse && !levels)
    found.variance.setConstant(found.report.mse = linearised);
}

/// Whether this is the best fit again, but for what magnitudes always hide.
template <Number S, Denoiser<S> D>
bool PhaseSearch<S, D>::confirms(const Candidate<S>& found) const {
  if (!fitted()) return false;
  double distance = nmse_up_to_phase(found.mean, best_->mean);
  if (conjugate_fits_)
    distance = std::min(distance, nmse_up_to_phase(found.mean.conjugate(), best_->mean));
  return distance <= std::sqrt(std::max(options_.target_nmse, rounding_noise<S>)) +
                         2 * threshold::probe_excess * best_->report.mse / best_->power();
}

template <Number S, Denoiser<S> D>
void PhaseSearch<S, D>::keep_if_best(Candidate<S> found) {
  if (!best_ || found.trusted() || found.report.noise_variance < best_->report.noise_variance)
    best_ = std::move(found);
}

/// Answers each column of y, and again with rows of one norm if that fails.
template <Number S, std::copy_constructible P>
std::vector<Answer<S>> solve_magnitudes(const Given<S>& given, ConstMatrixRef<S> y, const P& prior,
                                        const RecoverOptions& options) {
  if constexpr (std::same_as<P, UnknownPrior>) {
    return solve_magnitudes<S>(given, y, Gaussian{}, options);
  } else {
    if (!given.plain()) reject("intercept, covariates and weights do not go with magnitudes");
    require_non_negative("target_nmse", options.target_nmse);
    require_count("max_attempts", options.max_attempts);
    const Design<S>& design = *given.design;
    const Matrix<S> starts = options.start.checked<S>("start", design.whole().cols());
    if (options.start) require_size("the number of columns of start", starts.cols(), y.cols());

    std::optional<Problem<S>> even;
    std::vector<Answer<S>> answers;
    for (Index k = 0; k < y.cols(); ++k) {
      const Vector<double> magnitudes = checked_magnitudes<S>(y.col(k));
      if (design.cols() == 0) {
        answers.push_back(with_unseen(without_solving<S>(design, nullptr, options), design));
        continue;
      }
      const auto solve = [&](const Design<S>& on, const Vector<double>& values) {
        const Vector<S> start =
            options.start ? on.seen().template gather<S>(starts.col(k)) : Vector<S>();
        return with_unseen(PhaseSearch<S, P>(on, values, prior, options).solve(start), on);
      };
      answers.push_back(solve(design, magnitudes));
      if (answers.back().trusted() || answers.back().model.reason == Reason::not_unique) continue;
      // Scaling the rows would make stated noise uneven.
      const bool may_scale = options.noise_variance.value_or(0) == 0;
      if (!even) even.emplace(given, y.col(k), Cleaning<S>{row_equaliser(design, may_scale)});
      if (&even->design() == &design) continue;
      Answer<S> other =
          solve(even->design(), even->change().rows.template gather<double>(magnitudes));
      if (other.trusted()) answers.back() = std::move(other);
    }
    return answers;
  }
}

}  // namespace oamp::detail
