// The main job, from the headers alone. It prints the version if the answer is right.
#include <cstdio>
#include <oamp/oamp.hpp>

int main() {
  oamp::Random random(1);
  const Eigen::MatrixXd a = random.normal(60, 100);
  Eigen::VectorXd x = Eigen::VectorXd::Zero(100);
  x.head(10) = random.normal(10, 1);
  const Eigen::VectorXd y = a * x;
  const auto result = oamp::recover(a, y, oamp::BernoulliGaussian{0.1, 0.1}, {.noise_variance = 0});
  if (!result.trustworthy() || !result.estimate.isApprox(x, 1e-9)) return 1;
  std::puts(oamp::version);
}
