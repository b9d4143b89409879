// Finds the few measurements, among many in different units, that predict a yes-or-no outcome.
#include <cmath>
#include <iostream>

#include <oamp/channels/logistic.hpp>
#include <oamp/recover.hpp>

int main() {
  using namespace oamp;
  constexpr Index patients = 800;
  constexpr Index markers = 200;
  Random random(1);
  Eigen::MatrixXd a = random.normal(patients, markers);
  const Eigen::VectorXd age = 55 + 10 * random.normal(patients, 1).array();
  const Eigen::VectorXd log_odds = (1.5 * a.col(7) - a.col(90) + 0.05 * age).array() - 3;
  const Eigen::VectorXd ill = observe(Logistic{}, log_odds, random);
  a.col(90) *= 1000;  // in milligrams

  // Age is known to matter, so its effect is not shrunk.
  const auto result = recover(a, ill, Logistic{}, {.intercept = true, .covariates = &age});

  std::cout.precision(2);
  std::cout << to_string(result.status) << ", intercept " << result.intercept << ", age "
            << result.effects(0) << '\n';
  for (Index j = 0; j < markers; ++j) {
    if (result.nonzero_probability(j) < 0.5) continue;
    std::cout << "marker " << j << ": " << result.estimate(j) << " +- "
              << std::sqrt(result.variance(j)) << '\n';
  }
  return result.trustworthy() ? 0 : 1;
}
