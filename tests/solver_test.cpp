#include <cmath>
#include <complex>
#include <thread>

#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/pointwise.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/linear/complexify.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/solvers/amp.hpp>
#include <oamp/solvers/oamp.hpp>

#include "support/allocations.hpp"
#include "support/catch.hpp"
#include "support/plain.hpp"
#include "support/problems.hpp"

namespace oamp::solver_test {

using Complex = std::complex<double>;
using test::relative_error;
using test::sparse_problem;

const BernoulliGaussian prior{0.15};

template <Iteration Solver, Dense Y>
auto solve(Solver solver, const Y& y, const SolverOptions& options,
           const RunOptions& stopping = {}) {
  solver.reset(y, options);
  return run(solver, stopping);
}

TEMPLATE_TEST_CASE("OAMP and AMP equal their plain implementations", "", double, Complex) {
  using S = TestType;
  const auto [rows, cols] = GENERATE(table<Index, Index>({{45, 83}, {75, 70}}));
  auto problem = sparse_problem<S>(rows, cols, 0.15, 1e-8);
  problem.a *= std::sqrt(static_cast<double>(cols) / problem.a.squaredNorm());
  const Matrix<S>& a = problem.a;
  const Vector<S>& y = problem.y;
  const System<S> system = prepare(a, {.many_solves = GENERATE(false, true)});
  const int steps =
      rows < cols ? 5 : 1;  // A tall system reaches the noise at once, and (30) fails.

  const auto check = [&](auto estimator) {
    const auto filter = [&](double v2) {
      return test::ridge_inverse(a, estimator.shift(v2, 1e-8));
    };
    const auto result =
        solve(Oamp{system, estimator, prior}, y,
              {.noise_variance = 1e-8, .variance_rule = VarianceRule::residual}, {steps, 0});
    CHECK(relative_error(result.estimate, test::plain_oamp(a, y, 1e-8, prior, filter, steps)) <
          1e-10);
  };
  check(MatchedFilter{});
  check(PseudoInverse{});
  check(Lmmse{});
  CHECK(relative_error(solve(Amp{a, prior}, y, {}, {6, 0}).estimate,
                       test::plain_amp(a, y, prior, 6)) < 1e-10);
}

TEST_CASE("A fast transform gives the answer of its matrix") {
  const auto dct = PartialDct<>::random(100, 256, 1);
  Matrix<double> a(100, 256);
  as_operator(dct).apply(Matrix<double>::Identity(256, 256), a);
  Random random(1);
  const Vector<double> y = measure(a, draw_signal(prior.law(), 256, random), 1e-4, random);
  const SolverOptions options{.noise_variance = 1e-4, .damping = 0.8};
  CHECK(relative_error(solve(Oamp{dct, Lmmse{}, prior}, y, options, {12, 0}).estimate,
                       solve(Oamp{a, Lmmse{}, prior}, y, options, {12, 0}).estimate) < 1e-10);
}

TEST_CASE("Single-precision products are invisible, at any scale") {
  const auto problem = sparse_problem(520, 2048, 0.05, 1e-6);
  const BernoulliGaussian sparse{0.05};
  const Matrix<double> tiny = 1e-40 * problem.a;
  const Vector<double> exact = test::times<double>(tiny, problem.x);
  const auto error = [&](const auto& result) {
    return decibels(mean_squared_error(result.estimate, problem.x));
  };

  const auto full = prepare(problem.a, {.many_solves = false, .mixed_precision = false});
  const double expected =
      error(solve(Oamp{full, Lmmse{}, sparse}, problem.y, {.noise_variance = 1e-6}));
  for (const bool many : {false, true}) {
    const Oamp solver{prepare(tiny, {.many_solves = many}), Lmmse{}, sparse};
    CHECK_THAT(error(solve(solver, 1e-40 * problem.y, {.noise_variance = 1e-86})),
               WithinAbs(expected, 0.01));
    CHECK(error(solve(solver, exact, {})) < -290);
  }
  const Amp amp{tiny, sparse};
  CHECK_THAT(
      error(solve(amp, 1e-40 * problem.y, {})),
      WithinAbs(error(solve(Amp{problem.a, sparse, {.mixed_precision = false}}, problem.y, {})),
                0.01));
  CHECK(error(solve(amp, exact, {})) < -290);
}

TEST_CASE("Each column of a batch is solved as if alone") {
  const auto problem = sparse_problem(90, 150, 0.15, 1e-4);
  Random random(2);
  Matrix<double> y = measure(problem.a, draw_signals(prior.law(), 150, 6, random), 1e-4, random);
  y.col(2).setZero();
  const auto check = [&](const auto& solver) {
    const auto together = solve(solver, y, {.noise_variance = 1e-4, .damping = 0.9});
    CHECK(together.status == Status::converged);
    CHECK(together.estimate.col(2).isZero(0));
    for (const Index k : {0, 3, 5}) {
      const auto alone = solve(solver, y.col(k), {.noise_variance = 1e-4, .damping = 0.9});
      CHECK(together.columns[static_cast<std::size_t>(k)].iterations == alone.iterations);
      CHECK(relative_error(together.estimate.col(k), alone.estimate) < 1e-9);
    }
  };
  check(Oamp{prepare(problem.a, {.many_solves = false}), Lmmse{}, prior});
  check(Amp{problem.a, prior});
}

TEST_CASE("A step does not allocate") {
  if (!test::counts_allocations()) return;
  const auto problem = sparse_problem(60, 100, 0.15, 1e-4);
  const auto check = [](auto solver, const auto& y) {
    solver.reset(y, {.noise_variance = 1e-4});
    CHECK(test::allocations_in([&] {
            for (int t = 0; t < 3; ++t) solver.step();
          }) == 0);
  };
  const Matrix<double> tall = problem.a.transpose();
  check(Oamp{problem.a, Lmmse{}, prior}, problem.y);
  check(Oamp{prepare(problem.a, {.many_solves = false}), Lmmse{}, prior}, problem.y);
  check(Oamp{tall, PseudoInverse{}, DivergenceFree{SoftThreshold{}, FixedScale{2}}}, problem.x);
  check(Oamp{PartialDct<>::random(60, 128, 1), Lmmse{}, prior}, problem.y);
  check(Oamp{complexify(prepare(problem.a, {.many_solves = false})), Lmmse{}, prior}, problem.y);
  check(Oamp{problem.a.cast<float>(), Lmmse{}, prior}, problem.y);
  check(Amp{problem.a, prior}, problem.y);
}

TEST_CASE("Threads share one prepared system") {
  const auto problem = sparse_problem(90, 150, 0.15, 1e-4);
  const System<double> system = prepare(problem.a, {.many_solves = false});
  const auto estimate = [&] {
    return solve(Oamp{system, Lmmse{}, prior}, problem.y, {.noise_variance = 1e-4}).estimate;
  };
  Matrix<double> theirs;
  std::thread other([&] { theirs = estimate(); });
  const Matrix<double> ours = estimate();
  other.join();
  CHECK(ours == theirs);
}

TEST_CASE("The default variance rule survives a matrix with a large mean") {
  auto problem = sparse_problem(250, 500, 0.15, 0);
  Random random(3);
  problem.a.array() += 10 / std::sqrt(250.0);
  problem.y = measure(problem.a, problem.x, 1e-4, random);
  const auto check = [&](auto denoiser, double most) {
    const auto result =
        solve(Oamp{problem.a, Lmmse{}, denoiser}, problem.y, {.noise_variance = 1e-4});
    CHECK(result.status == Status::converged);
    CHECK(mean_squared_error(result.estimate, problem.x) < most);
  };
  // The bound with a known support is near 2e-5; thresholding pays for its bias.
  check(prior, 1e-4);
  check(SoftThreshold{}, 1e-3);
}

TEST_CASE("Divergence and odd denoisers end in a status, with a finite estimate") {
  const auto problem = sparse_problem(60, 100, 0.15, 1e-4);
  const Matrix<double> offset = problem.a.array() + 1;
  // A posterior mean is bounded by its prior, so it oscillates where a threshold blows up.
  CHECK_FALSE(solve(Amp{offset, prior}, problem.y, {}).trustworthy());
  const auto skewed = solve(Amp{offset, SoftThreshold{}}, problem.y, {});
  CHECK(skewed.status == Status::diverged);
  CHECK(skewed.estimate.allFinite());

  const double gain = GENERATE(-2.0, 1.0, 3.0, 1e200, double(NAN));
  const auto odd = pointwise([gain](double r, double) -> Denoised<double> {
    return {gain * (r + std::sin(r) / 10), gain * (1 + std::cos(r) / 10)};
  });
  const auto result = solve(Oamp{problem.a, Lmmse{}, odd}, problem.y, {.noise_variance = 1e-4});
  CHECK(result.estimate.allFinite());
  CHECK((result.status == Status::diverged) == !(gain < 1e100));
}

TEST_CASE("The driver counts, observes and stops") {
  const auto problem = sparse_problem(60, 100, 0.15, 1e-4);
  Oamp solver{problem.a, Lmmse{}, prior};
  CHECK_THROWS_AS(solver.step(), std::logic_error);
  solver.reset(problem.y, {.noise_variance = 1e-4});
  int seen = 0;
  CHECK(run(solver, {.max_iterations = 2}, [&](const auto&) { ++seen; }).status ==
        Status::iteration_limit);
  const auto stopped = run(solver, {}, [](const auto& at) {
    return at.progress().iteration < 4 ? Decision::proceed : Decision::stop;
  });
  CHECK((seen == 2 && stopped.status == Status::stopped && stopped.iterations == 4));
  CHECK(run(solver).trustworthy());

  CHECK_THROWS_WITH(run(solver, {.max_iterations = 0}), StartsWith("max_iterations"));
  CHECK_THROWS_WITH(solver.reset(problem.x), "y must have 60 rows, as A has, but is 100 x 1");
  CHECK_THROWS_WITH(solver.reset(problem.y, {.damping = 1.5}),
                    "damping must be in (0, 1], but is 1.5");
  Oamp thresholding{problem.a, Lmmse{}, SoftThreshold{}};
  CHECK_THROWS_WITH(thresholding.reset(problem.y, {.variance_rule = VarianceRule::propagated}),
                    StartsWith("variance_rule"));
}

}  // namespace oamp::solver_test
