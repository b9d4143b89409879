// Recovers a sparse vector from half as many noisy measurements as it has entries.
#include <iostream>

#include <oamp/oamp.hpp>

int main() {
  using namespace oamp;
  const Index rows = 1000;
  const Index cols = 2000;
  const BernoulliGaussian prior{0.1};  // one entry in ten is not zero
  const double noise_variance = 1e-4;

  Random random(1);
  const Eigen::MatrixXd a = gaussian_matrix(rows, cols, random);
  const Eigen::VectorXd x = draw_signal(prior.law(), cols, random);
  const Eigen::VectorXd y = measure(a, x, noise_variance, random);

  const auto show = [&](const char* title, const auto& result) {
    std::cout << title << ": " << to_string(result.status) << " after " << result.iterations
              << " iterations, estimated MSE " << decibels(result.mse) << " dB, true MSE "
              << decibels(mean_squared_error(result.estimate, x)) << " dB\n";
    return result.trustworthy();
  };
  std::cout.precision(3);

  // One factorisation serves every solve with this matrix.
  const auto system = prepare(a);
  const bool known =
      show("Model known  ", recover(system, y, prior, {.noise_variance = noise_variance}));
  const bool learned = show("Nothing known", recover(system, y));
  return known && learned ? 0 : 1;
}
