// A denoiser of your own is one scalar function. It then runs in the solver, and can be predicted.
#include <iostream>

#include <oamp/oamp.hpp>

/// The non-negative garrote: it zeroes small entries, and shrinks large ones less and less.
struct Garrote {
  double k = 2;  // the threshold, in standard deviations of the noise

  oamp::Denoised<double> operator()(double r, double variance) const {
    const double t2 = k * k * variance;
    if (r * r <= t2) return {.value = 0, .slope = 0};
    return {.value = r - t2 / r, .slope = 1 + t2 / (r * r)};
  }
};

int main() {
  using namespace oamp;
  const Index rows = 4096;
  const Index cols = 8192;
  const SignalLaw law = BernoulliGaussian{0.1}.law();
  const double noise_variance = 1e-4;

  Random random(1);
  const auto system = prepare(PartialHadamard<>::random(rows, cols, 1));
  const Eigen::VectorXd x = draw_signal(law, cols, random);
  const Eigen::VectorXd y = measure(system, x, noise_variance, random);

  const auto denoiser = pointwise(Garrote{});
  const auto result = recover(system, y, denoiser, {.noise_variance = noise_variance});

  OampEvolution prediction{system.spectrum(), Lmmse{}, denoiser};
  prediction.reset(law, {.noise_variance = noise_variance});

  std::cout.precision(3);
  std::cout << to_string(result.status) << ": true MSE "
            << decibels(mean_squared_error(result.estimate, x)) << " dB, predicted "
            << decibels(run(prediction).mse) << " dB\n";
  return result.trustworthy() ? 0 : 1;
}
