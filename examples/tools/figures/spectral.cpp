// The second paper: what the spectral start finds, and what GAMP needs to go on from it.
#include <array>
#include <complex>
#include <oamp/denoisers/gaussian.hpp>
#include <oamp/evolution/gamp_evolution.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/solvers/gamp.hpp>
#include <oamp/spectral_init/global_phase.hpp>
#include <oamp/spectral_init/rescale.hpp>

#include "figures/experiment.hpp"

namespace oamp::tools::figures {
namespace {

/// A complex IID matrix, a signal of exactly unit power, and its magnitudes.
struct PhaseProblem {
  using Complex = std::complex<double>;

  PhaseProblem(Index rows, Index cols, Random& random)
      : a(gaussian_matrix<Complex>(rows, cols, random)),
        x(random.normal<Complex>(cols, 1).normalized() * std::sqrt(static_cast<double>(cols))),
        magnitudes(measure(a, x, 0, random).cwiseAbs()) {}

  Matrix<Complex> a;
  Vector<Complex> x;
  Vector<double> magnitudes;
};

}  // namespace

Chart spectral_overlap(const Effort& effort) {
  constexpr std::array kinds{std::pair{Preprocessing::optimal, "optimal"},
                             std::pair{Preprocessing::mondelli_montanari, "Mondelli-Montanari"},
                             std::pair{Preprocessing::trimming, "trimming"}};
  const Index cols = effort.size(500);
  const auto ratios = evenly_spaced(1.5, 0.5, 10);
  const MonteCarloOptions sampling = effort.sampling(20, 20);
  const auto curves = simulate(effort, sampling, [&](Random& random) {
    const auto rows_at = [&](double ratio) { return std::lround(ratio * double(cols)); };
    const PhaseProblem problem(rows_at(ratios.back()), cols, random);
    Curves overlaps;
    for (const auto& kind : kinds) {
      overlaps.push_back(tabulate(ratios, [&](double ratio) {
        const auto a = problem.a.topRows(rows_at(ratio));
        const auto guess =
            spectral_estimate(a, problem.magnitudes.head(a.rows()), {.preprocessing = kind.first});
        return std::norm(guess.direction.dot(problem.x) / static_cast<double>(cols));
      }));
    }
    return overlaps;
  });

  Chart chart(
      {.title = title("The spectral start, complex", cols, sampling),
       .x = {.label = "M/N"},
       .y = {.label = "squared overlap (markers: simulated; lines: predicted)", .min = 0, .max = 1},
       .legend = Legend::top_left});
  const auto fine = evenly_spaced(1.1, 0.1, 50);
  auto curve = curves.begin();
  for (const auto& kind : kinds) {
    chart.curve(kind.second)
        .simulated(ratios, *curve++)
        .predicted(fine, tabulate(fine, [&](double ratio) {
                     return predict_spectral(ratio, Field::complex, kind.first).overlap;
                   }));
  }
  return chart;
}

Chart spectral_corrections(const Effort& effort) {
  struct Variant {
    const char* name;
    bool rescaled;
    bool onsager;
  };
  constexpr std::array variants{Variant{"both corrections", true, true},
                                Variant{"no Onsager term", true, false},
                                Variant{"no rescaling", false, true}};
  constexpr Index oversampling = 3;
  const Index cols = effort.size(500);
  const auto steps = evenly_spaced(1, 1, 5);
  const MonteCarloOptions sampling = effort.sampling(100, 40);
  const auto curves = simulate(effort, sampling, [&](Random& random) {
    const PhaseProblem problem(oversampling * cols, cols, random);
    const auto guess = spectral_estimate(problem.a, problem.magnitudes);
    Gamp gamp{problem.a, Magnitude{}, Gaussian{}};
    Curves errors;
    for (const Variant& variant : variants) {
      auto start = rescale_for_gamp(guess);
      if (!variant.rescaled && guess.alpha > 0) {
        start.estimate /= guess.alpha;
        start.prediction /= guess.alpha;
      }
      if (!variant.onsager) start.prediction.resize(0);
      gamp.reset(problem.magnitudes, start, GampOptions::textbook());
      errors.push_back(tabulate(steps, [&](double /*step*/) {
        gamp.step();
        return nmse_up_to_phase(gamp.estimate(), problem.x);
      }));
    }
    return errors;
  });

  Chart chart(
      {.title = title("Textbook GAMP from the spectral start, M/N = 3", cols, sampling),
       .x = {.label = "iteration", .min = 0.5, .max = 5.5},
       .y = {.label = "median MSE (markers: simulated; line: predicted)", .scale = Scale::log},
       .legend = Legend::outside});
  GampEvolution evolution{Spectrum::marchenko_pastur(oversampling * cols, cols, Field::complex),
                          Magnitude{}, Gaussian{}};
  evolution.reset(predict_spectral(oversampling, Field::complex).overlap);
  auto curve = curves.begin();
  for (const Variant& variant : variants) {
    chart.curve(variant.name).simulated(steps, *curve++, Statistic::median);
  }
  chart.curve("state evolution").predicted(steps, tabulate(steps, [&](double /*step*/) {
                                             evolution.step();
                                             return evolution.mse();
                                           }));
  return chart;
}

}  // namespace oamp::tools::figures
