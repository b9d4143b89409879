// Detects 1000 BPSK symbols from only 650 noisy mixtures of them, with AMP and with OAMP.
#include <iostream>

#include <oamp/oamp.hpp>

int main() {
  using namespace oamp;
  const Index rows = 650;
  const Index cols = 1000;
  const double noise_variance = noise_variance_at(16, rows, cols);  // 16 dB

  Random random(1);
  const Eigen::MatrixXd channel = gaussian_matrix(rows, cols, random);
  const Eigen::VectorXd sent = draw_signal(Bpsk{}.law(), cols, random);
  const Eigen::VectorXd received = measure(channel, sent, noise_variance, random);

  // Both solvers have the same members, so one piece of code drives either.
  const auto detect = [&](const char* name, auto solver) {
    solver.reset(received, {.noise_variance = noise_variance});
    const auto result = run(solver);
    const Index errors = (result.estimate.array() * sent.array() <= 0).count();
    std::cout << name << ": " << errors << " wrong symbols, " << to_string(result.status)
              << " after " << result.iterations << " iterations\n";
    return result.trustworthy();
  };
  const bool amp = detect("AMP ", Amp{channel, Bpsk{}});
  const bool oamp = detect("OAMP", Oamp{channel, Lmmse{}, DivergenceFree{Bpsk{}}});
  return amp && oamp ? 0 : 1;
}
