// Recovers a sparse signal from the signs of its measurements, and predicts the error.
#include <cmath>
#include <iostream>

#include <oamp/channels/sign.hpp>
#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/evolution/gamp_evolution.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/solvers/gamp.hpp>

int main() {
  using namespace oamp;
  constexpr Index rows = 4000;
  constexpr Index cols = 2000;
  const BernoulliGaussian prior{0.1};
  const Sign channel{1e-2};

  Random random(1);
  const Eigen::MatrixXd a = gaussian_matrix(rows, cols, random);
  const Eigen::VectorXd x = draw_signal(prior.law(), cols, random);
  const Eigen::VectorXd signs = observe(channel, a * x, random);

  Gamp gamp{a, channel, prior};
  gamp.reset(signs);
  const auto result = run(gamp);

  // Signs show the direction of x but hardly its size, so the error is taken at unit power.
  const Eigen::VectorXd unit = x.normalized() * std::sqrt(cols);
  GampEvolution evolution{Spectrum::marchenko_pastur(rows, cols), channel, prior};
  std::cout << to_string(result.status) << " after " << result.iterations << " iterations, MSE "
            << decibels(mean_squared_error(result.estimate, unit)) << " dB, predicted "
            << decibels(run(evolution).mse) << " dB\n";
  return result.trustworthy() ? 0 : 1;
}
