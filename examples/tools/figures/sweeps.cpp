// Figures 1, 4 and 5: where the iteration ends, against one parameter of the problem.
#include <algorithm>
#include <array>
#include <cmath>
#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/evolution/amp_evolution.hpp>
#include <oamp/evolution/oamp_evolution.hpp>
#include <oamp/evolution/thresholds.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/simulate/genie.hpp>
#include <oamp/simulate/lazy_haar.hpp>
#include <oamp/solvers/amp.hpp>
#include <oamp/solvers/oamp.hpp>
#include <tuple>

#include "cli/chosen_estimator.hpp"
#include "figures/experiment.hpp"

namespace oamp::tools::figures {
namespace {

/// The soft threshold at 1, whatever the variance.
SoftThreshold unit_threshold(double variance) { return SoftThreshold(1 / std::sqrt(variance)); }

/// The family (9), which keeps the share `beta` of the soft threshold's divergence.
struct BetaFamily {
  double beta;

  double denoise(ConstVectorRef<double> r, double variance, VectorRef<double> out) const {
    const double slopes = unit_threshold(variance).denoise(r, variance, out);
    out -= (1 - beta) * slopes / static_cast<double>(r.size()) * r;
    return beta * slopes;
  }

  /// The next v^2, by (5b). In the limit the mean slope is a constant, so (9) is separable.
  [[nodiscard]] double mse(const SignalLaw& law, double variance) const {
    const SoftThreshold soft = unit_threshold(variance);
    const auto [error, slope, error_signal] = denoiser_moments(soft, law, variance);
    // The square of (soft - X) - removed R, with Stein's lemma for the cross term.
    const double removed = (1 - beta) * slope;
    return error - 2 * removed * (error_signal + slope * variance) +
           detail::square(removed) * (law.power() + variance);
  }
};

/// One of Figure 5's algorithms.
struct Contestant {
  const char* name;
  bool orthogonal;
  int iterations;
};

constexpr double success_mse = 1e-6;

template <Iteration Solver>
bool recovers(Solver solver, const Problem& problem, int iterations) {
  solver.reset(problem.y, {.variance_rule = VarianceRule::residual});
  const auto succeeded = [&] {
    return mean_squared_error(solver.estimate(), problem.x) <= success_mse;
  };
  // A run that has stopped moving to eight digits is stuck, not in a bottleneck.
  std::ignore = run(solver, {.max_iterations = iterations, .tolerance = 1e-8}, [&](const Solver&) {
    return succeeded() ? Decision::stop : Decision::proceed;
  });
  return succeeded();
}

/// The K/M at which one trial turns from success to failure. Its signal keeps its entries and gains
/// new ones as K grows, so the median over trials is where half of them succeed.
double turning_point(const System<double>& a, const Contestant& contestant, Random random) {
  const Vector<double> values = random.normal(a.cols(), 1);
  Vector<double> ranks(a.cols());
  for (double& rank : ranks) rank = random.uniform();
  const auto succeeds = [&](double load) {
    const BernoulliGaussian prior(load * detail::ratio(a.rows(), a.cols()));
    const Problem problem(
        a, (ranks.array() < prior.sparsity()).select(values / std::sqrt(prior.sparsity()), 0), 0,
        random);
    return contestant.orthogonal
               ? recovers(Oamp(a, ChosenEstimator{}, prior), problem, contestant.iterations)
               : recovers(Amp(a, prior), problem, contestant.iterations);
  };
  constexpr double resolution = 1.0 / 256;
  return detail::bisect(succeeds, 0, 1, resolution) + resolution / 2;
}

/// The same by state evolution, which for AMP has to assume an IID matrix.
double predicted_turning_point(Index rows, Index cols, bool orthogonal, const Goal& goal) {
  const auto threshold_of = [&](const auto& make) {
    const auto family = [&](double load) {
      const BernoulliGaussian prior(load * detail::ratio(rows, cols));
      auto evolution = make(prior);
      evolution.reset(prior.law());
      return evolution;
    };
    return threshold(family, 1e-3, 1, goal).value_or(0);
  };
  const Spectrum spectrum = Spectrum::partial_orthogonal(rows, cols);
  const auto oamp = [&](const BernoulliGaussian& prior) {
    return OampEvolution(spectrum, ChosenEstimator{}, prior);
  };
  const auto amp = [&](const BernoulliGaussian& prior) { return AmpEvolution(spectrum, prior); };
  return orthogonal ? threshold_of(oamp) : threshold_of(amp);
}

}  // namespace

Chart amp_prediction_error(const Effort& effort) {
  constexpr int iterations = 50;
  const Index cols = effort.size(8192);
  const Index rows = cols * 7 / 10;
  const SignalLaw law = BernoulliGaussian(0.4).law();
  const double noise = noise_variance_at(53, rows, cols);
  const auto betas = evenly_spaced(0, 0.1, 11);
  const MonteCarloOptions sampling = effort.sampling(100, 40);
  const auto curves = simulate(effort, sampling, [&](Random& random) {
    // At |x|^2 = N exactly, the signal's own power adds no scatter to a gap of a few thousandths.
    const Vector<double> x =
        draw_signal(law, cols, random).normalized() * std::sqrt(static_cast<double>(cols));
    const auto final_error = [&](const System<double>& a, double beta) {
      return Problem(a, x, noise, random).errors(Amp(a, BetaFamily{beta}), iterations).back();
    };
    const Vector<double> singular_values = gaussian_singular_values(rows, cols, random);
    const auto dct =
        prepare(PartialDct<>::random(rows, cols, random.bits(), {.flip_signs = false}));
    return Curves{tabulate(betas,
                           [&](double beta) {
                             return final_error(
                                 lazy_haar_system(singular_values, rows, cols, random), beta);
                           }),
                  tabulate(betas, [&](double beta) { return final_error(dct, beta); })};
  });

  Chart chart(
      {.title = title("Figure 1: how far AMP is from state evolution", cols, sampling),
       .x = {.label = "β"},
       .y = {.label = "E = |simulated - predicted MSE| / simulated MSE", .scale = Scale::log},
       .legend = Legend::outside});
  // tau^2 = interference v^2 + noise is (5a) or (11).
  const auto add = [&](const char* name, const std::vector<TrialSummary>& simulated,
                       double interference) {
    auto trials = simulated.begin();
    chart.curve(name).values(betas, tabulate(betas, [&](double beta) {
                               double mse = law.power();
                               for (int t = 0; t < iterations; ++t) {
                                 mse = BetaFamily{beta}.mse(law, interference * mse + noise);
                               }
                               return std::abs(1 - mse / trials++->mean);
                             }));
  };
  add("IID, (5a)", curves[0], detail::ratio(cols, rows));
  add("DCT, (5a)", curves[1], detail::ratio(cols, rows));
  add("DCT, (11)", curves[1], detail::ratio(cols - rows, rows));
  return chart;
}

Chart condition_sweep(const Effort& effort) {
  constexpr Index rows = 250;
  constexpr Index cols = 500;
  constexpr int oamp_iterations = 50;
  constexpr int amp_iterations = 1000;
  constexpr double damping = 0.3;
  const BernoulliGaussian prior(0.2);
  const double noise = noise_variance_at(60, rows, cols);
  const auto power_of_ten = [](double exponent) { return std::pow(10, exponent); };
  const auto conditions = tabulate(evenly_spaced(0, 0.5, 13), power_of_ten);
  const MonteCarloOptions sampling = effort.sampling(100, 10);
  const auto curves = simulate(effort, sampling, [&](Random& random) {
    Curves errors(5);
    for (const double condition : conditions) {
      const Matrix<double> a = geometric_matrix(condition, rows, cols, random);
      const auto system = prepare(a);
      const Problem problem(a, draw_signal(prior.law(), cols, random), noise, random);
      auto curve = errors.begin();
      for (const double mse :
           {problem.errors(Amp(a, prior), amp_iterations).back(),
            problem.errors(Amp(a, prior), amp_iterations, damping).back(),
            problem.errors(Oamp(system, ChosenEstimator::named("pinv"), prior), oamp_iterations)
                .back(),
            problem.errors(Oamp(system, ChosenEstimator{}, prior), oamp_iterations).back(),
            genie_mse(a, problem.x, prior, noise)}) {
        curve++->push_back(std::min(mse, 1.0));
      }
    }
    return errors;
  });

  Chart chart({.title = title("Figure 4: ill-conditioned matrices", cols, sampling),
               .x = {.label = "condition number", .scale = Scale::log},
               .y = {.label = "MSE, at most 1 (markers: simulated; lines: predicted)",
                     .scale = Scale::log,
                     .max = 3},
               .legend = Legend::bottom_right});
  const auto fine = tabulate(evenly_spaced(0, 0.1, 61), power_of_ten);
  const auto predict = [&](const char* estimator) {
    return tabulate(fine, [&](double condition) {
      const OampEvolution evolution(geometric_spectrum(condition, rows, cols),
                                    ChosenEstimator::named(estimator), prior);
      return predicted_errors(evolution, prior.law(), noise, oamp_iterations).back();
    });
  };
  chart.curve("AMP").simulated(conditions, curves[0]);
  chart.curve("AMP, our fixed damping").simulated(conditions, curves[1]);
  chart.curve("OAMP-PINV").simulated(conditions, curves[2]).predicted(fine, predict("pinv"));
  chart.curve("OAMP-LMMSE").simulated(conditions, curves[3]).predicted(fine, predict("lmmse"));
  chart.curve("genie")
      .simulated(conditions, curves[4])
      .predicted(fine, tabulate(fine, [&](double condition) {
                   return genie_mse(geometric_spectrum(condition, rows, cols), prior, noise);
                 }));
  return chart;
}

Chart phase_transitions(const Effort& effort) {
  constexpr std::array contestants{Contestant{"OAMP, 50 iterations", true, 50},
                                   Contestant{"AMP, 50 iterations", false, 50},
                                   Contestant{"AMP, 500 iterations", false, 500}};
  const Index cols = effort.size(8192);
  const auto rows_at = [&](double aspect) -> Index {
    return std::lround(aspect * static_cast<double>(cols));
  };
  const auto aspects = evenly_spaced(0.1, 0.1, 9);
  const MonteCarloOptions sampling = effort.sampling(100, 20);
  const auto curves = simulate(effort, sampling, [&](Random& random) {
    Curves loads(contestants.size());
    for (const double aspect : aspects) {
      const auto a = prepare(
          PartialDct<>::random(rows_at(aspect), cols, random.bits(), {.flip_signs = false}));
      const Random signal(random.bits());
      auto curve = loads.begin();
      for (const Contestant& contestant : contestants) {
        curve++->push_back(turning_point(a, contestant, signal));
      }
    }
    return loads;
  });

  Chart chart({.title = title("Figure 5: phase transitions, partial DCT", cols, sampling),
               .x = {.label = "M/N", .min = 0, .max = 1},
               .y = {.label = "K/M (markers: simulated; lines: predicted)"},
               .legend = Legend::top_left});
  const auto fine = evenly_spaced(0.05, 0.05, 19);
  const auto predict = [&](bool orthogonal, std::optional<int> iterations) {
    return tabulate(fine, [&](double aspect) {
      return predicted_turning_point(rows_at(aspect), cols, orthogonal, {success_mse, iterations});
    });
  };
  auto curve = curves.begin();
  for (const Contestant& contestant : contestants) {
    chart.curve(contestant.name)
        .simulated(aspects, *curve++, Statistic::median)
        .predicted(fine, predict(contestant.orthogonal, contestant.iterations));
  }
  chart.curve("unlimited iterations")
      .predicted(fine, predict(true, std::nullopt), Style::dashed_line);
  return chart;
}

}  // namespace oamp::tools::figures
