// What the experiments behind the figures share.
#pragma once

#include <atomic>
#include <oamp/core/run.hpp>
#include <oamp/evolution/fixed_points.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/solvers/options.hpp>
#include <string>
#include <utility>
#include <vector>

#include "figures/figures.hpp"
#include "report/progress.hpp"

namespace oamp::tools::figures {

/// One trial's signal and measurements.
struct Problem {
  Vector<double> x;
  Vector<double> y;
  double noise_variance = 0;

  template <Measurement A>
  Problem(const A& a, Vector<double> signal, double noise, Random& random)
      : x(std::move(signal)), y(measure(a, x, noise, random)), noise_variance(noise) {}

  /// The true MSE after each iteration. OAMP estimates v^2 as the paper does, by (30).
  template <Iteration Solver>
  std::vector<double> errors(Solver solver, int iterations, double damping = 1) const {
    solver.reset(y, {.noise_variance = noise_variance,
                     .damping = damping,
                     .variance_rule = VarianceRule::residual});
    std::vector<double> mse;
    for (int t = 0; t < iterations; ++t) {
      solver.step();
      mse.push_back(mean_squared_error(solver.estimate(), x));
    }
    return mse;
  }
};

/// The predicted MSE after each iteration.
template <StateEvolution E>
std::vector<double> predicted_errors(E evolution, const SignalLaw& law, double noise_variance,
                                     int iterations) {
  evolution.reset(law, {.noise_variance = noise_variance});
  std::vector<double> mse;
  for (int t = 0; t < iterations; ++t) {
    evolution.step();
    mse.push_back(evolution.mse());
  }
  return mse;
}

/// What a trial returns: its curves, all of one length.
using Curves = std::vector<std::vector<double>>;

/// Runs the trials behind a progress bar, and sums up each curve.
inline std::vector<std::vector<TrialSummary>> simulate(const Effort& effort,
                                                       const MonteCarloOptions& sampling,
                                                       FunctionRef<Curves(Random&)> trial) {
  ProgressBar bar(effort.label, static_cast<double>(sampling.trials));
  std::atomic<std::ptrdiff_t> length = 0;
  const std::vector<TrialSummary> all = monte_carlo(
      [&](Random& random) {
        std::vector<double> values;
        for (const std::vector<double>& curve : trial(random)) {
          values.insert(values.end(), curve.begin(), curve.end());
          length = std::ssize(curve);
        }
        bar.advance();
        return values;
      },
      sampling);
  std::vector<std::vector<TrialSummary>> curves;
  for (auto first = all.begin(); first != all.end(); first += length) {
    curves.emplace_back(first, first + length);
  }
  return curves;
}

/// `count` values from `first` on.
inline std::vector<double> evenly_spaced(double first, double step, int count) {
  std::vector<double> values(static_cast<std::size_t>(count));
  double index = 0;
  for (double& value : values) value = first + step * index++;
  return values;
}

/// The function at each point.
template <std::invocable<double> F>
std::vector<double> tabulate(std::vector<double> points, const F& function) {
  for (double& point : points) point = function(point);
  return points;
}

/// "`subject` (N = 8192, 100 trials)".
inline std::string title(const std::string& subject, Index cols,
                         const MonteCarloOptions& sampling) {
  return subject + " (N = " + std::to_string(cols) + ", " + std::to_string(sampling.trials) +
         (sampling.trials == 1 ? " trial)" : " trials)");
}

}  // namespace oamp::tools::figures
