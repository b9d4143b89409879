// Steps OAMP on a partial DCT beside its state evolution, which predicts the error without a
// matrix.
#include <iomanip>
#include <iostream>

#include <oamp/oamp.hpp>

int main() {
  using namespace oamp;
  const Index cols = 65536;
  const Index rows = 35 * cols / 100;
  const BernoulliGaussian prior{0.1};
  const double noise_variance = noise_variance_at(50, rows, cols);  // 50 dB

  Random random(1);
  const auto system = prepare(PartialDct<>::random(rows, cols, 1));
  const Eigen::VectorXd x = draw_signal(prior.law(), cols, random);

  // The solver and the prediction take the same policies.
  Oamp solver{system, Lmmse{}, DivergenceFree{prior}};
  OampEvolution prediction{system.spectrum(), Lmmse{}, DivergenceFree{prior}};
  solver.reset(measure(system, x, noise_variance, random), {.noise_variance = noise_variance});
  prediction.reset(prior.law(), {.noise_variance = noise_variance});

  std::cout << "iteration  simulated  predicted (MSE, dB)\n" << std::fixed << std::setprecision(1);
  for (int t = 1; t <= 16; ++t) {
    solver.step();
    prediction.step();
    std::cout << std::setw(9) << t << std::setw(11)
              << decibels(mean_squared_error(solver.estimate(), x)) << std::setw(11)
              << decibels(prediction.mse()) << '\n';
  }
  return 0;
}
