#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <oamp/core/run.hpp>
#include <oamp/solvers/options.hpp>
#include <oamp/solvers/solver_base.hpp>

namespace oamp {

/// A solver whose model can be changed between steps, as that of each of the four can.
template <class I>
concept AdaptableSolver = BatchIteration<I> && requires(I solver, Index column, double variance) {
  solver.denoiser(column);
  { solver.fitted_noise_variance(column) } -> std::convertible_to<double>;
  solver.set_noise_variance(column, variance);
};

/// What `Learning` learns. The rest stays as it was given.
struct LearningOptions {
  bool prior = true;  ///< If the denoiser is `Learnable`.
  bool noise = true;
};

/// A solver that refits its prior and its noise variance after every step, by expectation
/// maximisation and for each right-hand side apart. The values given are the starting point.
template <AdaptableSolver Solver>
class Learning : public Solver {
  using S = typename Solver::Scalar;

 public:
  /// Takes over the solver, which is then reset and run as usual.
  explicit Learning(Solver solver, const LearningOptions& options = {})
      : Solver(std::move(solver)), options_(options) {}

  /// The solver's step, and then the model's.
  void step() {
    Solver::step();
    auto& signal = this->signal();
    signal.for_each_column(signal.workers(), [&](Index k, int /*worker*/) {
      if (options_.noise) {
        const double noise = this->fitted_noise_variance(k);
        // A noise variance that is far too low grows for many steps before the estimate feels it.
        if (!generalised && noise > 1.02 * this->report(k).noise_variance)
          signal.column(k).change = detail::infinity;
        this->set_noise_variance(k, noise);
      }
      if constexpr (Learnable<std::remove_cvref_t<decltype(this->denoiser(k))>, S>) {
        if (options_.prior) refit_prior(k);
      }
    });
    signal.retire();
  }

 private:
  static constexpr bool generalised = requires(const Solver& solver) { solver.stretch(); };

  void refit_prior(Index k) {
    const auto refit = [&](ConstVectorRef<S> r, double variance) {
      // Passes over r are cheap beside the products, except for fast transforms at large N.
      const int passes = r.size() > Index{1} << 13U ? 1 : 3;
      for (int pass = 0; pass < passes; ++pass) this->denoiser(k).learn(r, variance);
    };
    const double variance = this->report(k).input_variance;
    if constexpr (generalised) {
      const double stretch = this->stretch(k);
      refit(this->input().col(k) / static_cast<RealOf<S>>(stretch),
            variance / detail::square(stretch));
      this->hold_power(k);
    } else {
      refit(this->input().col(k), variance);
    }
  }

  LearningOptions options_;
};

}  // namespace oamp
