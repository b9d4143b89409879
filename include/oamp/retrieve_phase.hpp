#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include <oamp/denoisers/gaussian.hpp>
#include <oamp/learning/row_scaling.hpp>
#include <oamp/solvers/gamp.hpp>
#include <oamp/solvers/generalised_oamp.hpp>
#include <oamp/spectral_init/global_phase.hpp>
#include <oamp/spectral_init/rescale.hpp>
#include <oamp/spectral_init/whitened_estimate.hpp>

namespace oamp {

/// What `retrieve_phase` may be told.
struct PhaseOptions {
  /// E|n|^2 in y = |A x + n|. Noise at least 20 dB below A x need not be stated.
  double noise_variance = 0;
  /// Stops once the MSE is below this share of E|x|^2. Zero goes on to rounding level.
  double target_nmse = 1e-10;
  int max_attempts = 5;       ///< Starts that are tried while the magnitudes do not fit.
  int max_iterations = 2000;  ///< Of each attempt.
  std::uint64_t seed = 0;     ///< Of the spectral starts.
};

namespace detail {

/// Whether the eigenvalues of A^H A spread as those of an IID matrix do, by N / M, on one probe.
template <Number S>
bool looks_iid(Operator<S>& op) {
  constexpr std::uint64_t stream = 0x70726f6265U;  // unrelated to the draws that made A
  Vector<S> probe = Random(0, stream).normal<S>(op.cols(), 1);
  Vector<S> image(op.rows());
  const double zeroth = energy<S>(probe);
  op.apply(probe, image);
  const double first = energy<S>(image);
  image *= static_cast<RealOf<S>>(1 / std::sqrt(first));
  op.apply_adjoint(image, probe);
  const double spread = energy<S>(probe) * zeroth / first - 1;
  return std::abs(spread * ratio(op.rows(), op.cols()) - 1) < 0.3;
}

/// True if a matrix that `looks_iid` has no null space. The heavy-ball iteration for an IID
/// spectrum then shrinks any vector by sqrt(N / M) in each step, while a null vector's share would
/// stay.
template <Number S>
bool surely_full_rank(Operator<S>& op) {
  using Real = RealOf<S>;
  const double momentum = ratio(op.cols(), op.rows());
  const double wanted = 1e-4 * ratio(1, op.cols());
  Vector<S> now = Random(0, 3).normal<S>(op.cols(), 1).normalized();
  Vector<S> before = now;
  Vector<S> base(op.cols());
  Vector<S> image(op.rows());
  Vector<S> weights(op.rows());
  op.apply(now, image);
  const auto gain = Real(static_cast<double>(op.cols()) / op.squared_norm());
  for (double bound = 1; bound > 1e-4 * wanted && momentum < 0.95; bound *= momentum) {
    weights = -gain * image;
    base = now + Real(momentum) * (now - before);
    before.swap(now);
    adjoint_then_apply<S>(op, weights, base, now, image);
    if (energy<S>(now) < wanted) return true;
  }
  return false;
}

/// The attempts of one `retrieve_phase`, and the checks that decide its status.
template <Number S>
class PhaseSearch {
 public:
  using Answer = Result<Vector<S>>;

  PhaseSearch(Operator<S> op, ConstMatrixRef<double> magnitudes, const PhaseOptions& options)
      : op_(std::move(op)),
        options_(options),
        channel_(options.noise_variance),
        power_(magnitude_power(magnitudes, op_.rows())),
        magnitudes_(magnitudes),
        image_(op_.rows()) {
    require_non_negative("target_nmse", options.target_nmse);
    require_count("max_attempts", options.max_attempts);
    require_count("max_iterations", options.max_iterations);
  }

  Answer solve(FunctionRef<System<S>()> prepared) {
    if (power_ <= options_.noise_variance || op_.squared_norm() == 0) return nothing();
    // Magnitudes that are too few fit a wrong x as well as the true one, from any start.
    const int attempts = spare_rows() > 0 ? options_.max_attempts : 1;
    try_gamp((3 * attempts + 4) / 5);
    if (fitted_ && full_rank_) return answer();
    const System<S> system = prepared();
    if (!fitted_ && attempts_ < attempts) try_generalised_oamp(system, attempts);
    if (lacks_rank(system)) best_.status = Status::unreliable;
    return answer();
  }

 private:
  /// Rows beyond one for each real unknown.
  [[nodiscard]] Index spare_rows() const { return op_.rows() - axes<S> * op_.cols(); }

  /// An eigensolver that stops early leaves a new mix of the leading eigenvectors for each seed.
  [[nodiscard]] SpectralOptions spectral(bool first) const {
    return {.seed = Random(options_.seed, static_cast<std::uint64_t>(attempts_)).bits(),
            .noise_variance = options_.noise_variance,
            .max_iterations = first ? 100 : 1 + std::ilogb(op_.cols()),
            .tolerance = 1e-2};
  }

  /// Zero, which is the answer if the magnitudes show no signal through a matrix that would.
  Answer nothing() {
    const bool seen = op_.squared_norm() > 0;
    const Report report{.status = seen ? Status::converged : Status::unreliable,
                        .mse = seen ? power_ * double(op_.rows()) / op_.squared_norm() : infinity,
                        .noise_variance = options_.noise_variance};
    return {report, Vector<S>::Zero(op_.cols()), Vector<S>::Zero(op_.cols()), {report}};
  }

  /// GAMP needs no factorisation, so it goes first where it can work.
  void try_gamp(int attempts) {
    std::optional<Operator<S>> coarse = op_.coarse();
    Operator<S>& fast = coarse ? *coarse : op_;
    if (!looks_iid(fast)) return;
    // A large problem far from the threshold needs no damping.
    const bool roomy = op_.cols() >= 500 && 5 * spare_rows() >= 2 * axes<S> * op_.cols();
    Gamp<S, Magnitude, Gaussian> solver(op_, coarse, channel_, Gaussian{});
    for (bool first = true; !fitted_ && attempts_ < attempts; first = false) {
      keep_if_best(attempt(solver, spectral_estimate(fast, magnitudes_, spectral(first)),
                           {.damping = !first  ? 0.5
                                       : roomy ? 1
                                               : GampOptions{}.damping}));
    }
    full_rank_ = fitted_ && surely_full_rank(fast);
  }

  /// A structured matrix may give other signals the same magnitudes, so a fit is sought twice.
  void try_generalised_oamp(const System<S>& system, int attempts) {
    GeneralisedOamp solver{system, channel_, Gaussian{}};
    for (bool first = true; attempts_ < attempts; first = false) {
      Answer found =
          attempt(solver, whitened_spectral_estimate(system, magnitudes_, spectral(first)),
                  {.damping = first ? 0.7 : 0.5, .learn_noise = true});
      if (!fitted_) {
        keep_if_best(std::move(found));
      } else if (agrees(found.estimate, found.mse)) {
        return;
      } else if (found.trustworthy()) {
        best_.status = Status::unreliable;
        return;
      }
    }
  }

  template <Iteration Solver>
  Answer attempt(Solver& solver, SpectralEstimate<S> guess, const GampOptions& stepping) {
    ++attempts_;
    // The iteration can grow an overlap that the prediction misses, but not from zero.
    constexpr double least_overlap = 0.1;
    guess.alpha = std::max(guess.alpha, std::sqrt(least_overlap));
    guess.noise_variance = 1 - square(guess.alpha);
    solver.reset(magnitudes_, rescale_for_gamp(guess), stepping);
    const double signal_power = square(guess.scale);
    constexpr int patience = 150;
    double record = infinity;
    int record_at = 0;
    const auto result = run(solver, {options_.max_iterations}, [&](const Solver& seen) {
      const Progress progress = seen.progress();
      if (progress.mse < 0.8 * record) {
        record = progress.mse;
        record_at = progress.iteration;
      }
      const auto estimate = seen.estimate().col(0);
      const bool accurate = progress.mse <= options_.target_nmse * signal_power &&
                            misfit(estimate) <= options_.target_nmse * power_;
      const bool stalled = progress.iteration - record_at > patience;
      const bool confirms = fitted_ && agrees(estimate, 0);
      return accurate || stalled || confirms ? Decision::stop : Decision::proceed;
    });
    iterations_ += result.iterations;

    Answer found{result, result.estimate, result.input, {}};
    const double residue = misfit(found.estimate);
    // The noise that would leave this misfit, once x has absorbed all that it can.
    found.noise_variance = residue * axes<S> * ratio(op_.rows(), std::max<Index>(spare_rows(), 1));
    // Wrong fixed points imply noise of 6 % or more, if there are enough spare rows to show it.
    const double unstated = spare_rows() >= 40 ? 0.015 * power_ : 0;
    const bool exact = residue <= std::max(options_.target_nmse, 1e3 * rounding_noise<S>) * power_;
    const bool noisy = found.noise_variance <= 2 * options_.noise_variance + unstated &&
                       found.mse < signal_power / 2;
    const bool fits = spare_rows() > 0 && (exact || noisy);
    if (found.status != Status::iteration_limit || !fits) {
      found.status = fits ? Status::converged : Status::unreliable;
    }
    return found;
  }

  /// The mean of (|A x| - y)^2.
  double misfit(ConstVectorRef<S> x) {
    op_.apply(x, image_);
    const auto fitted = image_.template cast<WithPrecision<S, double>>().array().abs2().sqrt();
    return (fitted - magnitudes_.array()).square().mean();
  }

  /// Whether an estimate with this error is the best one again, up to a global phase.
  [[nodiscard]] bool agrees(ConstVectorRef<S> x, double mse) const {
    const double power = energy<S>(best_.estimate) * ratio(1, x.size());
    return nmse_up_to_phase(x, best_.estimate) <= 1e-3 + 2 * std::min(mse, best_.mse) / power;
  }

  void keep_if_best(Answer found) {
    fitted_ = found.trustworthy();
    if (fitted_ || attempts_ == 1 || found.noise_variance < best_.noise_variance) {
      best_ = std::move(found);
    }
  }

  Answer answer() {
    if constexpr (is_complex<S>) {
      // Through a real matrix, x and its conjugate have the same magnitudes.
      const Vector<S> twin = best_.estimate.conjugate();
      if (best_.trustworthy() && !agrees(twin, best_.mse) && misfit(twin) <= best_.noise_variance) {
        best_.status = Status::unreliable;
      }
    }
    best_.iterations = iterations_;
    best_.columns.assign(1, best_);
    return std::move(best_);
  }

  Operator<S> op_;
  PhaseOptions options_;
  Magnitude channel_;
  double power_;  // of the magnitudes
  Vector<double> magnitudes_;
  Vector<S> image_;
  Answer best_;
  bool fitted_ = false;
  bool full_rank_ = false;
  int attempts_ = 0;
  int iterations_ = 0;
};

template <Number S>
Result<Vector<S>> search_phase(Operator<S> op, FunctionRef<System<S>()> prepared,
                               ConstMatrixRef<double> magnitudes, const PhaseOptions& options) {
  Result<Vector<S>> plain = PhaseSearch<S>(op, magnitudes, options).solve(prepared);
  // Scaling the rows would make stated noise uneven.
  if (plain.trustworthy() || options.noise_variance > 0) return plain;
  const std::optional<Vector<S>> factors = row_equaliser(op);
  if (!factors) return plain;
  const System<S> system = scale_rows(op, *factors);
  Vector<double> scaled = magnitudes;
  for (Index i = 0; i < scaled.size(); ++i) scaled(i) *= std::real((*factors)(i));
  Result<Vector<S>> even =
      PhaseSearch<S>(system.op(), scaled, options).solve([&] { return system; });
  return even.trustworthy() ? even : plain;
}

}  // namespace detail

/// Recovers x, up to a global sign or phase, from y = |A x| at any scale; x is real if A is. It
/// runs `Gamp` if A looks IID and `GeneralisedOamp` otherwise, from spectral starts, until the
/// magnitudes fit, and then with rows of equal norm. The status is `unreliable` if they never do,
/// if they are too few, or if another x is found to fit them too. `noise_variance` in the result is
/// what the misfit implies.
template <Measurement A, Magnitudes Y>
Result<Vector<ScalarOf<A>>> retrieve_phase(const A& a, const Y& magnitudes,
                                           const PhaseOptions& options = {}) {
  using S = ScalarOf<A>;
  detail::require_same_y(a, magnitudes);
  Operator<S> op = as_operator(a);
  if constexpr (LinearOperator<A>) detail::examine(op);
  return detail::search_phase<S>(
      std::move(op), [&] { return prepare(a, {.many_solves = false}); },
      magnitudes.template cast<double>(), options);
}

}  // namespace oamp
