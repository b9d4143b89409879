// A quick subset of oamp-robustness, and the sampler's algebra against a direct solve.
#include <algorithm>
#include <complex>
#include <string>

#include "../bench/robustness/trials.hpp"
#include "support/catch.hpp"
#include "support/plain.hpp"
#include "support/problems.hpp"

namespace oamp::robustness {

std::vector<Trial> quick_trials(const std::string& name, int signals) {
  const std::vector<Case<double>> cases = all_cases<double>();
  const auto row =
      std::find_if(cases.begin(), cases.end(), [&](const auto& one) { return one.name == name; });
  REQUIRE(row != cases.end());
  std::vector<Trial> trials;
  run_trials(*row, 1, signals, trials);
  for (const Trial& trial : trials) CHECK(!trial.silently_wrong());
  return trials;
}

TEST_CASE("Uneven matrices and signals end near the genie, by OAMP") {
  const std::string name =
      GENERATE("condition 100", "mean 100, zero-sum x", "rank-one spike", "correlated 0.9",
               "column scales 10", "rank 250", "50 zero columns", "Student t(2)", "signs");
  CAPTURE(name);
  const std::vector<Trial> trials = quick_trials(name, 3);
  // The long-run gap is below 1 dB; one run's has a standard deviation near 0.7 dB.
  CHECK(decibels(median(trials, &Trial::mse) / median(trials, &Trial::genie)) < 2.5);
  for (const Trial& trial : trials) {
    CHECK(trial.status == Status::converged);
    // Where OAMP stalls, another candidate may explain y as well.
    CHECK((trial.method == Method::oamp || trial.mse > 10 * trial.genie));
  }
}

TEST_CASE("Coherent matrices are rescued") {
  const auto [name, most] = GENERATE(table<std::string, double>(
      {{"low-pass, sparsity 0.05", -55}, {"blur 2, sparsity 0.05, 40 dB", -37}}));
  const Trial trial = quick_trials(name, 1).front();
  CHECK(trial.method == Method::support_sampling);
  CHECK(decibels(trial.mse) < most);
}

TEST_CASE("One repeated column among many is found, and its doubt reported") {
  auto problem = test::sparse_problem(100, 200, 0.05, 0);
  problem.a.col(77) = problem.a.col(150);
  problem.x(77) = 4;
  problem.x(150) = 0;
  Random random(1);
  const auto result = recover(problem.a, measure(problem.a, problem.x, 1e-4, random));
  CHECK_THAT(result.estimate(77) + result.estimate(150), WithinAbs(4, 0.05));
  CHECK(mean_squared_error(result.estimate, problem.x) < 10 * result.mse);
}

TEMPLATE_TEST_CASE("Joining and leaving a support equals a direct solve", "", double,
                   std::complex<double>) {
  using S = TestType;
  const auto [a, x, y, noise] = test::sparse_problem<S>(15, 12, 0.5, 0.1);
  detail::Pool<S> pool(as_operator(a), detail::Selection::all(15), detail::Selection::all(12), 0);
  detail::SupportModel<S> model;
  model.load(pool, y);
  model.rebuild({3, 1, 8, 5, 0}, Vector<double>::Constant(12, 0.2));
  model.remove(1);
  model.add(10);
  model.remove(3);

  Matrix<S> masked = Matrix<S>::Zero(15, 12);
  for (const Index j : {0, 5, 8, 10}) masked.col(j) = a.col(j);
  const Vector<S> mean = test::times<S>(test::ridge_inverse(masked, 0.2), y);
  for (const Index j : {0, 5, 8, 10}) CHECK(std::abs(model.mean(j) - mean(j)) < 1e-12);
  Matrix<S> covariance = test::times<S>(masked, masked.adjoint()) / 0.2;
  covariance.diagonal().array() += 1;
  CHECK_THAT(model.log_determinant(),
             WithinRel(covariance.ldlt().vectorD().real().array().log().sum(), 1e-12));
  CHECK_THAT(model.misfit(),
             WithinRel(std::real(y.dot(y - test::times<S>(masked, mean).col(0))), 1e-12));

  // What the data say of an entry must not depend on whether it is a member, nor on whether the
  // member that it could replace has left yet.
  using Factors = typename detail::SupportModel<S>::Factors;
  Factors inside{Eigen::ArrayXd(12), Eigen::ArrayXd(12)};
  Factors instead = inside;
  Factors outside = inside;
  model.weigh(0, 12, inside);
  model.weigh_without(5, instead);
  model.remove(5);
  model.weigh(0, 12, outside);
  CHECK_THAT(inside.gain(5), WithinRel(outside.gain(5), 1e-10));
  CHECK_THAT(inside.narrowing(5), WithinRel(outside.narrowing(5), 1e-10));
  CHECK_THAT(instead.gain(2), WithinRel(outside.gain(2), 1e-10));
  CHECK_THAT(instead.narrowing(2), WithinRel(outside.narrowing(2), 1e-10));
}

}  // namespace oamp::robustness
