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
  for (const Trial& trial : trials)
    CHECK((trial.status == Status::converged && trial.method == Method::oamp));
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
  const detail::NormalEquations<S> equations{test::times<S>(a.adjoint(), a),
                                             test::times<S>(a.adjoint(), y), y.squaredNorm(), 15};
  detail::SupportModel<S> model(equations, 12);
  model.rebuild({3, 1, 8, 5, 0}, 0.2);
  model.remove(1);
  model.add(10);
  model.remove(3);
  detail::SupportModel<S> fresh(equations, 12);
  fresh.rebuild({0, 5, 8, 10}, 0.2);

  Matrix<S> masked = Matrix<S>::Zero(15, 12);
  for (const Index j : {0, 5, 8, 10}) masked.col(j) = a.col(j);
  CHECK(test::relative_error(model.mean(), test::times<S>(test::ridge_inverse(masked, 0.2), y)) <
        1e-12);
  CHECK_THAT(model.log_evidence(0.1), WithinRel(fresh.log_evidence(0.1), 1e-12));

  // What the data say of an entry must not depend on whether it is a member.
  S inside{};
  S outside{};
  double inside_scale = 0;
  double outside_scale = 0;
  model.cavity(5, inside, inside_scale);
  model.remove(5);
  model.cavity(5, outside, outside_scale);
  CHECK(std::abs(inside - outside) < 1e-12);
  CHECK_THAT(inside_scale, WithinRel(outside_scale, 1e-12));
}

}  // namespace oamp::robustness
