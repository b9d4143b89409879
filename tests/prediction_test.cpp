// Simulation beside state evolution, at N = 1000. The tolerances, in dB, are about 1.3 times the
// 99.9% quantile of the gap for a mean of 20 trials of an independent implementation.
#include <algorithm>
#include <complex>
#include <vector>

#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/evolution/amp_evolution.hpp>
#include <oamp/evolution/oamp_evolution.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/solvers/amp.hpp>
#include <oamp/solvers/oamp.hpp>

#include "support/catch.hpp"
#include "support/problems.hpp"

namespace oamp::prediction_test {

constexpr Index trials = 20;

struct Tolerance {
  double early;  // on the mean MSE of the first three iterations
  double last;
  bool last_by_input = false;  // compare the median error of r, where rare errors make up the MSE
};

template <Number S>
class Experiment {
 public:
  template <Measurement A>
  Experiment(const A& a, SignalLaw law, double snr_db, int iterations, Random& random)
      : law_(std::move(law)),
        noise_(noise_variance_at(snr_db, a.rows(), a.cols())),
        iterations_(iterations),
        x_(draw_signals<S>(law_, a.cols(), trials, random)),
        y_(measure(a, x_, noise_, random)) {}

  template <Iteration Solver, Iteration Evolution>
  void compare(Solver solver, Evolution evolution, Tolerance tolerance) const {
    solver.reset(y_, {.noise_variance = noise_});
    evolution.reset(law_, {.noise_variance = noise_});
    const auto gap = [&] {
      return decibels(mean_squared_error(solver.estimate(), x_) / evolution.mse());
    };
    for (int t = 0; t < iterations_; ++t) {
      solver.step();
      evolution.step();
      if (t <= 2) CHECK_THAT(gap(), WithinAbs(0, tolerance.early));
    }
    std::vector<double> errors;
    for (Index k = 0; k < trials; ++k)
      errors.push_back(mean_squared_error(solver.input().col(k), x_.col(k)));
    std::sort(errors.begin(), errors.end());
    const double input_gap = decibels(errors[trials / 2] / evolution.state().input_variance);
    CHECK_THAT(tolerance.last_by_input ? input_gap : gap(), WithinAbs(0, tolerance.last));
  }

  template <LinearEstimator E, std::copy_constructible D>
  void compare(const System<S>& system, E estimator, D denoiser, Tolerance tolerance) const {
    compare(Oamp{system, estimator, denoiser},
            OampEvolution{system.spectrum(), estimator, denoiser}, tolerance);
  }

 private:
  SignalLaw law_;
  double noise_;
  int iterations_;
  Matrix<S> x_;
  Matrix<S> y_;
};

TEST_CASE("BPSK through an IID matrix follows state evolution, as in Figure 2") {
  Random random(1);
  const System<double> system = prepare(gaussian_matrix(650, 1000, random));
  const Experiment<double> experiment(system, Bpsk{}.law(), 14, 20, random);
  experiment.compare(Amp{system, Bpsk{}}, AmpEvolution{system.spectrum(), Bpsk{}},
                     {0.4, 0.45, true});
  experiment.compare(system, MatchedFilter{}, Bpsk{}, {0.2, 0.25});
  experiment.compare(system, PseudoInverse{}, Bpsk{}, {1.1, 0.8, true});
  experiment.compare(system, Lmmse{}, Bpsk{}, {1.4, 0.45, true});
}

TEMPLATE_TEST_CASE("Sparse signals follow state evolution, as in Figure 3", "", double,
                   std::complex<double>) {
  using S = TestType;
  Random random(2);
  const BernoulliGaussian prior{0.2};
  const System<S> system = prepare(geometric_matrix<S>(5, 500, 1000, random));
  const Experiment<S> experiment(system, prior.law(), 60, 30, random);
  experiment.compare(system, MatchedFilter{}, prior, {0.8, 1.2});
  experiment.compare(system, PseudoInverse{}, prior, {1.4, 0.75});
  experiment.compare(system, Lmmse{}, prior, {1.4, 0.75});

  const Matrix<S> iid = gaussian_matrix<S>(500, 1000, random);
  Experiment<S>(iid, prior.law(), 30, 30, random)
      .compare(Amp{iid, prior},
               AmpEvolution{Spectrum::marchenko_pastur(500, 1000, field_of<S>), prior},
               {1.4, 0.75});
}

TEST_CASE("A partial DCT follows state evolution, as in Figures 6 and 7") {
  Random random(3);
  const BernoulliGaussian prior{0.1};
  const System<double> system = prepare(PartialDct<>::random(2867, 8192, 3));
  Experiment<double>(system, prior.law(), 50, 25, random)
      .compare(system, Lmmse{}, prior, {0.85, 0.35});
  const Experiment<double> experiment(system, prior.law(), 50, 50, random);
  experiment.compare(system, Lmmse{}, SoftThreshold{}, {0.45, 0.4});
  experiment.compare(system, Lmmse{}, DivergenceFree{SoftThreshold{}, FixedScale{3}}, {0.45, 0.4});
}

}  // namespace oamp::prediction_test
