#include <Eigen/LU>
#include <complex>

#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/genie.hpp>
#include <oamp/simulate/lazy_haar.hpp>
#include <oamp/simulate/monte_carlo.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/solvers/oamp.hpp>

#include "support/catch.hpp"
#include "support/threads.hpp"

namespace simulate_test {

using namespace oamp;
using Complex = std::complex<double>;

TEMPLATE_TEST_CASE("A Haar matrix has the singular values it was given", "[simulate]", double,
                   Complex) {
  Random random(1);
  for (const auto& [rows, cols] : {std::pair<Index, Index>{70, 150}, {150, 70}, {70, 70}}) {
    const Vector<double> values = geometric_singular_values(100, rows, cols);
    CHECK_THAT(values(0) / values(1), WithinRel(std::pow(100, 1.0 / 70), 1e-12));
    const Matrix<TestType> a = geometric_matrix<TestType>(100, rows, cols, random);
    CHECK_THAT(a.squaredNorm(), WithinRel(static_cast<double>(cols), 1e-12));
    Vector<double> found = prepare(a).spectrum().eigenvalues().cwiseSqrt();
    std::sort(found.begin(), found.end(), std::greater());
    CHECK((found - values).norm() < 1e-10);
  }
  const Matrix<TestType> a = partial_haar_matrix<TestType>(70, 140, random);
  CHECK((a.lazyProduct(a.adjoint()) - 2 * Matrix<TestType>::Identity(70, 70)).norm() < 1e-12);
}

TEMPLATE_TEST_CASE("The trace of a Haar matrix has mean 0 and variance 1", "[simulate]", double,
                   Complex) {
  // A QR factorisation without the sign correction fails both.
  Random random(2);
  constexpr int draws = 4000;
  TestType mean = 0;
  double variance = 0;
  for (int i = 0; i < draws; ++i) {
    const TestType trace = partial_haar_matrix<TestType>(5, 5, random).trace();
    mean += trace / double{draws};
    variance += std::norm(trace) / draws;
  }
  CHECK(std::abs(mean) < 4 / std::sqrt(draws));
  CHECK_THAT(variance, WithinAbs(1, 4 * std::sqrt(2.0 / draws)));
}

TEST_CASE("Signals follow their law", "[simulate]") {
  Random random(3);
  const SignalLaw law({{0.7, 0, 0}, {0.2, {1, -2}, 0}, {0.1, 3, 4}});
  const Vector<Complex> x = draw_signal<Complex>(law, 100000, random);
  CHECK(std::abs(x.mean() - law.mean()) < 0.02);
  CHECK_THAT(x.cwiseAbs2().mean(), WithinRel(law.power(), 0.03));
  CHECK_THAT(detail::ratio((x.array() == Complex(0)).count(), x.size()), WithinAbs(0.7, 0.006));
  CHECK_THROWS_WITH(draw_signal<double>(law, 4, random), ContainsSubstring("complex"));
}

TEST_CASE("Measurements have the paper's SNR", "[simulate]") {
  CHECK_THAT(noise_variance_at(14, 5324, 8192), WithinRel(0.0612564602024, 1e-10));
  CHECK(noise_variance_at(detail::infinity, 1, 2) == 0);
  Random random(4);
  const Matrix<double> a = 3 * gaussian_matrix(100, 200, random);
  const Matrix<double> x = draw_signals(BernoulliGaussian(0.5, 2).law(), 200, 400, random);
  const Matrix<double> clean = measure(a, x, 0, random);
  const Matrix<double> y = measure(a, x, noise_variance_at(20, prepare(a).spectrum(), 2), random);
  CHECK_THAT(decibels(clean.squaredNorm() / (y - clean).squaredNorm()), WithinAbs(20, 0.25));
}

TEST_CASE("The genie bound is the trace of the posterior covariance", "[simulate]") {
  Random random(5);
  const Matrix<double> a = gaussian_matrix(3, 6, random);
  const Vector<double> x{{1, 2, 3, 4, 0, 0}};
  const Eigen::Matrix<double, 3, 4> active = a.leftCols(4);
  const Eigen::Matrix4d precision =
      active.transpose() * active / 0.01 + 0.25 * Eigen::Matrix4d::Identity();
  CHECK_THAT(genie_mse(a, x, BernoulliGaussian(0.25), 0.01),
             WithinRel(precision.inverse().trace() / 6, 1e-10));
}

TEST_CASE("The large-system genie bound matches independent values", "[simulate]") {
  for (const auto& [condition, expected] : {std::pair{1.0, -62.7}, {100.0, -54.7}, {1e6, -27.5}}) {
    const double mse =
        genie_mse(geometric_spectrum(condition, 250, 500), BernoulliGaussian(0.2), 2e-6);
    CHECK_THAT(decibels(mse), WithinAbs(expected, 0.05));
  }
}

/// Whether a mean lies within four standard errors of its expected value.
bool agrees(const TrialSummary& trials, double expected) {
  return std::abs(trials.mean - expected) < trials.mean_interval.high - trials.mean_interval.low;
}

TEST_CASE("Gaussian singular values have the Wishart moments", "[simulate]") {
  const Field field = GENERATE(Field::real, Field::complex);
  const auto moments = monte_carlo(
      [&](Random& random) {
        const Vector<double> values = 3 * gaussian_singular_values(3, 5, random, field).cwiseAbs2();
        return std::vector{values.sum(), values.squaredNorm(), values.prod()};
      },
      {.trials = 10000});
  CHECK(agrees(moments[0], 3 * 5));
  CHECK(agrees(moments[1], 3 * 5 * (3 + 5 + (field == Field::real ? 1 : 0))));
  CHECK(agrees(moments[2], 5 * 4 * 3));
}

TEMPLATE_TEST_CASE("A lazy Haar system is one fixed matrix", "[simulate]", double, Complex) {
  Random random(7);
  const Vector<double> values = geometric_singular_values(10, 6, 9);
  auto op = lazy_haar_system<TestType>(values, 6, 9, random).op();
  const Matrix<TestType> x = random.normal<TestType>(9, 2);
  const Matrix<TestType> y = measure(op, x, 0, random);
  Matrix<TestType> adjoint(9, 6);
  op.apply_adjoint(Matrix<TestType>::Identity(6, 6), adjoint);
  const Matrix<TestType> a = measure(op, Matrix<TestType>::Identity(9, 9), 0, random);
  CHECK((a - adjoint.adjoint()).norm() < 1e-13);
  CHECK((a.lazyProduct(x) - y).norm() < 1e-13);
  Matrix<TestType> gram = a.lazyProduct(adjoint);
  gram.diagonal() -= values.cwiseAbs2();
  CHECK(gram.norm() < 1e-13);

  const TrialSummary trace = monte_carlo(
      [](Random& stream) {
        const auto unitary = lazy_haar_system<TestType>(Vector<double>::Ones(4), 4, 4, stream);
        return std::norm(measure(unitary, Matrix<TestType>::Identity(4, 4), 0, stream).trace());
      },
      {.trials = 2000});
  CHECK(agrees(trace, 1));
}

TEST_CASE("OAMP has the same errors on lazy and on dense Haar matrices", "[simulate]") {
  const Index rows = GENERATE(24, 48);
  constexpr Index cols = 40;
  const BernoulliGaussian prior(0.2);
  const Vector<double> values = geometric_singular_values(10, rows, cols);
  const auto gaps = monte_carlo(
      [&](Random& random) {
        const Vector<double> x = draw_signal(prior.law(), cols, random);
        std::vector<double> gap(4);
        const auto add = [&](const System<double>& a, double sign) {
          Oamp solver(a, Lmmse{}, prior);
          solver.reset(measure(a, x, 0.01, random), {.noise_variance = 0.01});
          for (double& sum : gap) {
            solver.step();
            sum += sign * decibels(mean_squared_error(solver.input(), x));
          }
        };
        add(prepare(haar_matrix(values, rows, cols, random)), 1);
        add(lazy_haar_system(values, rows, cols, random), -1);
        return gap;
      },
      {.trials = 400});
  for (const TrialSummary& gap : gaps) CHECK(agrees(gap, 0));
}

TEST_CASE("Summaries match the textbook intervals", "[simulate]") {
  const TrialSummary ten = summary_of(Vector<double>::LinSpaced(10, 10, 1));
  CHECK(ten.mean == 5.5);
  CHECK(ten.median == 5.5);
  CHECK_THAT(ten.mean_interval.high, WithinAbs(5.5 + 2.262157 * std::sqrt(11.0 / 12), 1e-4));
  const TrialSummary hundred = summary_of(Vector<double>::LinSpaced(100, 1, 100));
  CHECK(hundred.median_interval.low == 40);
  CHECK(hundred.median_interval.high == 61);
  CHECK(summary_of(Vector<double>::Ones(1)).mean_interval.high == detail::infinity);
  CHECK(std::isnan(summary_of(Vector<double>{{1, std::nan(""), 2}}).median));
}

TEST_CASE("A seed gives the same trials on any number of threads", "[simulate]") {
  const auto mean_on = [](int threads, std::uint64_t seed) {
    const test::Threads team(threads);
    const auto trial = [](Random& random) { return geometric_matrix(3, 130, 140, random).sum(); };
    return monte_carlo(trial, {.trials = 5, .seed = seed}).mean;
  };
  CHECK(mean_on(1, 1) == mean_on(3, 1));
  CHECK(mean_on(1, 1) != mean_on(1, 2));
}

TEST_CASE("A trial's fault reaches the caller", "[simulate]") {
  CHECK_THROWS_WITH(monte_carlo([](Random& random) { return gaussian_matrix(0, 1, random).sum(); }),
                    ContainsSubstring("rows"));
  const auto ragged = [](Random& random) { return std::vector<double>(random.bits() % 3); };
  CHECK_THROWS_WITH(monte_carlo(ragged), ContainsSubstring("number of values"));
  CHECK_THROWS_WITH(monte_carlo(ragged, {.trials = 0}), ContainsSubstring("trials"));
}

TEST_CASE("Ensembles refuse bad sizes and values", "[simulate]") {
  Random random(6);
  CHECK_THROWS_WITH(geometric_matrix(0.5, 4, 8, random), ContainsSubstring("condition"));
  CHECK_THROWS_WITH(gaussian_matrix(0, 8, random), ContainsSubstring("rows"));
  CHECK_THROWS_WITH(partial_haar_matrix(9, 8, random), ContainsSubstring("rows <= cols"));
  CHECK_THROWS_WITH(haar_matrix(Vector<double>::Ones(3), 4, 8, random),
                    ContainsSubstring("singular values"));
  CHECK_THROWS_WITH(noise_variance_at(std::nan(""), 4, 8), ContainsSubstring("snr_db"));
}

}  // namespace simulate_test
