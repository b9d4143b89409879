// Figures 2, 3, 6 and 7: the MSE after each iteration, against state evolution.
#include <array>
#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/evolution/amp_evolution.hpp>
#include <oamp/evolution/oamp_evolution.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/simulate/lazy_haar.hpp>
#include <oamp/solvers/amp.hpp>
#include <oamp/solvers/oamp.hpp>

#include "cli/chosen_estimator.hpp"
#include "figures/experiment.hpp"

namespace oamp::tools::figures {
namespace {

Chart convergence_chart(std::string heading, Legend legend) {
  return Chart({.title = std::move(heading),
                .x = {.label = "iteration", .min = 0},
                .y = {.label = "MSE (markers: simulated; lines: predicted)", .scale = Scale::log},
                .legend = legend});
}

/// The setting of Figures 2 and 3.
struct Comparison {
  Spectrum spectrum;
  double snr_db;
  int iterations;
  bool amp_is_predictable;
};

/// AMP and the three forms of OAMP, on Haar matrices with the singular values that `draw` gives.
template <PosteriorMean D>
void compare_algorithms(Chart& chart, const Effort& effort, const MonteCarloOptions& sampling,
                        const Comparison& setting, const D& prior,
                        FunctionRef<Vector<double>(Random&)> draw) {
  const std::array estimators{std::pair{"mf", "OAMP-MF"}, std::pair{"pinv", "OAMP-PINV"},
                              std::pair{"lmmse", "OAMP-LMMSE"}};
  const Spectrum& spectrum = setting.spectrum;
  const double noise = noise_variance_at(setting.snr_db, spectrum);
  const int iterations = setting.iterations;
  const auto curves = simulate(effort, sampling, [&](Random& random) {
    const auto a = lazy_haar_system(draw(random), spectrum.rows(), spectrum.cols(), random);
    const Problem problem(a, draw_signal(prior.law(), a.cols(), random), noise, random);
    Curves errors{problem.errors(Amp(a, prior), iterations)};
    for (const auto& estimator : estimators) {
      errors.push_back(
          problem.errors(Oamp(a, ChosenEstimator::named(estimator.first), prior), iterations));
    }
    return errors;
  });

  const auto x = evenly_spaced(1, 1, iterations);
  auto curve = curves.begin();
  chart.curve("AMP").simulated(x, *curve);
  if (setting.amp_is_predictable) {
    chart.predicted(
        x, predicted_errors(AmpEvolution(spectrum, prior), prior.law(), noise, iterations));
  }
  for (const auto& [estimator, name] : estimators) {
    const OampEvolution evolution(spectrum, ChosenEstimator::named(estimator), prior);
    chart.curve(name)
        .simulated(x, *++curve)
        .predicted(x, predicted_errors(evolution, prior.law(), noise, iterations));
  }
}

/// The setting of Figures 6 and 7. The paper gives no SNR for Figure 7.
struct PartialOrthogonal {
  Index cols;
  Index rows = std::lround(0.35 * static_cast<double>(cols));
  BernoulliGaussian prior{0.1};
  double noise = noise_variance_at(50, rows, cols);

  [[nodiscard]] Problem draw(const System<double>& a, Random& random) const {
    return {a, draw_signal(prior.law(), cols, random), noise, random};
  }

  template <std::copy_constructible D>
  [[nodiscard]] std::vector<double> predict(const D& denoiser, int iterations) const {
    return predicted_errors(
        OampEvolution(Spectrum::partial_orthogonal(rows, cols), ChosenEstimator{}, denoiser),
        prior.law(), noise, iterations);
  }
};

}  // namespace

Chart iid_convergence(const Effort& effort) {
  const Index cols = effort.size(8192);
  const Index rows = cols * 65 / 100;
  const MonteCarloOptions sampling = effort.sampling(100, 100);
  Chart chart = convergence_chart(title("Figure 2: BPSK, IID Gaussian matrix", cols, sampling),
                                  Legend::bottom_left);
  compare_algorithms(chart, effort, sampling,
                     {Spectrum::marchenko_pastur(rows, cols), 14, 20, true}, Bpsk(),
                     [&](Random& random) { return gaussian_singular_values(rows, cols, random); });
  return chart;
}

Chart geometric_convergence(const Effort& effort) {
  const Index cols = effort.size(4000);
  const Index rows = cols / 2;
  const MonteCarloOptions sampling = effort.sampling(100, 100);
  Chart chart =
      convergence_chart(title("Figure 3: condition number 5", cols, sampling), Legend::bottom_left);
  compare_algorithms(chart, effort, sampling, {geometric_spectrum(5, rows, cols), 60, 30, false},
                     BernoulliGaussian(0.2),
                     [&](Random&) { return geometric_singular_values(5, rows, cols); });
  return chart;
}

Chart partial_orthogonal_convergence(const Effort& effort) {
  constexpr int iterations = 25;
  const PartialOrthogonal setting{effort.size(8192)};
  const Index rows = setting.rows;
  const Index cols = setting.cols;
  const MonteCarloOptions sampling = effort.sampling(2000, 500);
  const auto curves = simulate(effort, sampling, [&](Random& random) {
    Curves errors;
    for (const System<double>& a :
         {lazy_haar_system(geometric_singular_values(1, rows, cols), rows, cols, random),
          prepare(PartialDct<>::random(rows, cols, random.bits(), {.flip_signs = false})),
          prepare(PartialHadamard<>::random(rows, cols, random.bits(), {.flip_signs = false}))}) {
      errors.push_back(
          setting.draw(a, random).errors(Oamp(a, ChosenEstimator{}, setting.prior), iterations));
    }
    return errors;
  });

  Chart chart = convergence_chart(title("Figure 6: partial orthogonal matrices", cols, sampling),
                                  Legend::top_right);
  const auto x = evenly_spaced(1, 1, iterations);
  auto curve = curves.begin();
  for (const char* name : {"partial Haar", "partial DCT", "partial Hadamard"}) {
    chart.curve(name).simulated(x, *curve++);
  }
  chart.curve("state evolution").predicted(x, setting.predict(setting.prior, iterations));
  return chart;
}

Chart soft_threshold_convergence(const Effort& effort) {
  constexpr int iterations = 50;
  const PartialOrthogonal setting{effort.size(8192)};
  const auto for_each_denoiser = [](const auto& visit) {
    for (const int scale : {1, 2, 3}) {
      visit("C = " + std::to_string(scale), DivergenceFree(SoftThreshold(1), FixedScale(scale)));
    }
    visit("optimal C", SoftThreshold(1));
  };
  const MonteCarloOptions sampling = effort.sampling(1000, 500);
  const auto curves = simulate(effort, sampling, [&](Random& random) {
    const auto a = prepare(
        PartialDct<>::random(setting.rows, setting.cols, random.bits(), {.flip_signs = false}));
    const Problem problem = setting.draw(a, random);
    Curves errors;
    for_each_denoiser([&](const std::string&, const auto& denoiser) {
      errors.push_back(problem.errors(Oamp(a, ChosenEstimator{}, denoiser), iterations));
    });
    return errors;
  });

  Chart chart =
      convergence_chart(title("Figure 7: soft thresholding, partial DCT", setting.cols, sampling),
                        Legend::bottom_left);
  const auto x = evenly_spaced(1, 1, iterations);
  auto curve = curves.begin();
  for_each_denoiser([&](const std::string& name, const auto& denoiser) {
    chart.curve(name).simulated(x, *curve++).predicted(x, setting.predict(denoiser, iterations));
  });
  return chart;
}

}  // namespace oamp::tools::figures
