// What users hand to recover, including the inputs that broke similar software.
#include <cmath>
#include <complex>
#include <numeric>

#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/pointwise.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/recover.hpp>
#include <oamp/solvers/amp.hpp>

#include "support/catch.hpp"
#include "support/plain.hpp"
#include "support/problems.hpp"

namespace oamp::recover_test {

using Complex = std::complex<double>;
using test::relative_error;
using test::sparse_problem;

const BernoulliGaussian prior{0.1};

template <Dense Values, Dense X>
void check_honest(const Recovery<Values>& result, const X& x) {
  CHECK(result.estimate.allFinite());
  CHECK((result.trustworthy() && mean_squared_error(result.estimate, x) < 10 * result.mse));
}

TEST_CASE("With nothing known, the answer is as good as with the true model") {
  const auto [a, x, y, noise] = sparse_problem(200, 400, 0.1, 1e-4);
  const auto known = recover(a, y, prior, {.noise_variance = noise});
  const auto blind = recover(a, y);
  const double best = mean_squared_error(known.estimate, x);
  for (const auto& result :
       {known, blind, recover(a, y, prior), recover(a, y, {.noise_variance = noise})}) {
    CHECK((result.trustworthy() && result.method == Method::oamp && !result.contradicted));
    CHECK(mean_squared_error(result.estimate, x) < 1.2 * best);
    CHECK_THAT(decibels(result.mse / best), WithinAbs(0, 3));
    CHECK_THAT(result.variance.mean(), WithinRel(result.mse, 1e-6));
    CHECK_THAT(result.noise_variance, WithinRel(noise, 0.35));
    CHECK(((result.nonzero_probability.array() > 0.5) != (x.array() != 0)).count() <= 2);
  }
  CHECK(known.noise_variance == noise);
  CHECK_THAT(blind.law->power(), WithinRel(x.squaredNorm() / 400, 0.05));
}

TEST_CASE("Units do not matter") {
  const auto [a, x, y, noise] = sparse_problem(100, 200, 0.1, 1e-4);
  const Vector<double> blind = recover(a, y).estimate;
  const Vector<double> known = recover(a, y, prior, {.noise_variance = noise}).estimate;
  for (const double unit : {1e-9, 1e-6, 1e6, 1e9}) {
    const RecoverOptions options{.noise_variance = noise * unit * unit};
    CHECK(relative_error(recover(a, unit * y).estimate, unit * blind) < 1e-9);
    CHECK(relative_error(recover(unit * a, unit * y).estimate, blind) < 1e-9);
    CHECK(relative_error(recover(unit * a, unit * y, prior, options).estimate, known) < 1e-9);
    CHECK(
        relative_error(recover(a, unit * y, BernoulliGaussian(0.1, unit * unit), options).estimate,
                       unit * known) < 1e-9);
    CHECK(relative_error(recover((unit * a).cast<float>(), (unit * y).cast<float>()).estimate,
                         blind) < 1e-4);
  }
}

TEST_CASE("Exact data are recovered to rounding, also with repeated rows") {
  auto problem = sparse_problem(256, 512, 0.05, 0);
  if (GENERATE(false, true)) problem.a.bottomRows(50) = problem.a.topRows(50);
  problem.y = test::times<double>(problem.a, problem.x);
  for (const auto& result :
       {recover(problem.a, problem.y, BernoulliGaussian{0.05}, {.noise_variance = 0}),
        recover(problem.a, problem.y)}) {
    CHECK(result.trustworthy());
    CHECK(relative_error(result.estimate, problem.x) < 1e-14);
  }
  const auto single =
      recover(problem.a.cast<float>(), problem.y.cast<float>(), {.tolerance = 1e-10});
  CHECK((single.trustworthy() && single.iterations < 100));
  CHECK(relative_error(single.estimate, problem.x) < 2e-6);
}

TEST_CASE("With nothing to find, the answer is the prior mean at once") {
  const auto [a, x, y, noise] = sparse_problem(20, 40, 0.1, 1e-4);
  const Matrix<double> zero = Matrix<double>::Zero(20, 40);
  const Vector<double> silence = Vector<double>::Zero(20);
  for (const auto& result : {recover(a, silence), recover(a, silence, prior), recover(zero, y),
                             recover(zero, y, prior)}) {
    CHECK((result.estimate.isZero(0) && result.iterations == 0 && !std::isnan(result.mse)));
  }
  CHECK(!recover(zero, y).trustworthy());
  const auto shifted = recover(zero, y, GaussianMixture(SignalLaw({{1, 2, 3}})));
  CHECK((shifted.estimate.isConstant(2) && shifted.mse == 3));
}

TEST_CASE("Bad input to recover is named") {
  auto problem = sparse_problem(20, 40, 0.1, 1e-4);
  CHECK_THROWS_WITH(recover(problem.a, problem.x), ContainsSubstring("20 rows"));
  CHECK_THROWS_WITH(recover(problem.a, problem.y, {.noise_variance = -1}),
                    StartsWith("noise_variance"));
  CHECK_THROWS_WITH(recover(problem.a, problem.y, {.tolerance = NAN}), StartsWith("tolerance"));
  problem.y(7) = INFINITY;
  CHECK_THROWS_WITH(recover(problem.a, problem.y), StartsWith("y(7) must be finite"));
}

TEST_CASE("Complex data stay complex") {
  const auto dft = PartialDft<>::random(64, 256, 1);
  Random random(1);
  Vector<Complex> tone = Vector<Complex>::Zero(256);
  tone(17) = {10, 5};
  CHECK(relative_error(recover(dft, measure(dft, tone, 1e-6, random)).estimate, tone) < 1e-3);

  const Matrix<double> a = gaussian_matrix(100, 200, random);
  const Matrix<Complex> widened = a.cast<Complex>();
  const Vector<Complex> x = draw_signal<Complex>(prior.law(), 200, random);
  const Vector<Complex> y = measure(widened, x, 1e-6, random);
  const Vector<Complex> estimate = recover(a, y).estimate;
  CHECK(relative_error(estimate, x) < 1e-3);
  CHECK(relative_error(estimate, recover(widened, y).estimate) < 1e-9);
}

TEST_CASE("Learning stays finite and honest on adjacent rows of a DFT") {
  std::vector<Index> rows(64);
  std::iota(rows.begin(), rows.end(), Index{20});
  const PartialDft<> dft(256, rows);
  Random random(GENERATE(1U, 2U, 3U));
  Vector<Complex> x = Vector<Complex>::Zero(256);
  for (int spike = 0; spike < 5; ++spike)
    x(random.below(256)) = std::polar(1.0, 6 * random.uniform());
  const auto result = recover(dft, measure(dft, x, 1e-4, random));
  check_honest(result, x);
  CHECK(relative_error(result.estimate, x) < 0.05);
}

TEST_CASE("A few weak entries are not passed off as known exactly") {
  Random random(1);
  // Neighbouring columns of the second matrix are nearly equal, as in genotypes.
  const Matrix<double> plain = random.normal(100, 200);
  Matrix<double> linked = plain;
  for (Index j = 1; j < 200; ++j) {
    if (j % 20 != 0) linked.col(j) = 0.99 * linked.col(j - 1) + 0.14 * plain.col(j);
  }
  for (const auto& [a, trials] : {std::pair{plain, 100}, {linked, 20}}) {
    const auto system = prepare(a);
    int wrong = 0;
    for (int trial = 0; trial < trials; ++trial) {
      Vector<double> x = Vector<double>::Zero(200);
      for (int entry = 0; entry < 3; ++entry) x(random.below(200)) = random.normal();
      const auto result = recover(system, measure(a, x, x.squaredNorm(), random));
      const double error = mean_squared_error(result.estimate, x);
      CHECK(error < 100 * result.mse);
      wrong += result.trustworthy() && error > 10 * result.mse ? 1 : 0;
    }
    // With three entries the error has a heavy tail, even under the true prior.
    CHECK(wrong <= 1);
  }
  // No signal at all cannot be told from one below the spread of the noise's own power.
  const auto empty = recover(plain, Vector<double>(random.normal(100, 1)));
  CHECK(empty.mse > 1e-2 / plain.squaredNorm() * 100);
}

TEST_CASE("An effect on a column that others can stand for is not claimed as known") {
  const bool repeated = GENERATE(true, false);
  for (int seed = 0; seed < 5; ++seed) {
    auto problem = sparse_problem(300, 120, 0.1, 0, static_cast<std::uint64_t>(seed));
    problem.a.col(0) = problem.a.col(1);
    if (!repeated) problem.a.col(0) = (problem.a.col(1) + problem.a.col(2)) / std::sqrt(2.0);
    problem.x.head(3) << 3, 0, 0;
    Random random(1);
    const auto result = recover(problem.a, measure(problem.a, problem.x, 1e-4, random));
    const double error = mean_squared_error(result.estimate, problem.x);
    CHECK((result.trustworthy() && error < 10 * result.mse));
  }
}

TEST_CASE("With far too few rows, the signal is not taken for noise") {
  for (int seed = 0; seed < 30; ++seed) {
    const auto problem = sparse_problem(20, 300, 0.1, 1e-3, static_cast<std::uint64_t>(seed));
    const auto result = recover(problem.a, problem.y);
    const double error = mean_squared_error(result.estimate, problem.x);
    CHECK((result.trustworthy() && error < 10 * result.mse));
  }
}

TEST_CASE("A dense signal gets the linear MMSE answer") {
  const auto [rows, cols] = GENERATE(table<Index, Index>({{400, 200}, {200, 400}}));
  const auto [a, x, y, noise] = sparse_problem(rows, cols, 1, 1e-2);
  const Matrix<double> linear = test::times<double>(test::ridge_inverse(a, noise), y);
  const auto result = recover(a, y);
  CHECK(mean_squared_error(result.estimate, x) < 1.1 * mean_squared_error(linear, x));
  check_honest(result, x);
}

TEST_CASE("A smooth signal under a blur is no worse than the linear estimate") {
  const Index size = 120;
  Matrix<double> a(size, size);
  Vector<double> x(size);
  for (Index j = 0; j < size; ++j) {
    x(j) = std::sin(0.2 * static_cast<double>(j)) + std::cos(0.07 * static_cast<double>(j));
    for (Index i = 0; i < size; ++i)
      a(i, j) = std::exp(-detail::square(static_cast<double>(i - j)) / 8);
  }
  Random random(2);
  const Vector<double> y = measure(a, x, 1e-3, random);
  const Matrix<double> linear = test::times<double>(test::ridge_inverse(a, 1e-3), y);
  CHECK(mean_squared_error(recover(a, y).estimate, x) < 2 * mean_squared_error(linear, x));
}

TEST_CASE("A stated model that the data contradict is replaced, or reported") {
  const auto [a, x, y, noise] = sparse_problem(200, 400, 0.1, 1e-3);
  const auto [power, factor] =
      GENERATE(table<double, double>({{1, 1e-2}, {1, 1e2}, {1e-6, 1}, {1e6, 1}}));
  const double best =
      mean_squared_error(recover(a, y, prior, {.noise_variance = noise}).estimate, x);
  const BernoulliGaussian wrong(0.1, power);
  CAPTURE(power, factor);
  for (const StatedModel stated : {StatedModel::checked, StatedModel::refined}) {
    const auto result = recover(a, y, wrong, {.noise_variance = factor * noise, .stated = stated});
    CHECK(result.trustworthy());
    CHECK(mean_squared_error(result.estimate, x) < 1.3 * best);
  }
  const auto held =
      recover(a, y, wrong, {.noise_variance = factor * noise, .stated = StatedModel::fixed});
  CHECK((held.contradicted && !held.trustworthy() && held.noise_variance == factor * noise));
}

TEST_CASE("Any Eigen type gives the same answer") {
  const auto [a, x, y, noise] = sparse_problem(12, 16, 0.2, 1e-4);
  const Vector<double> expected = recover(a, y).estimate;
  const Eigen::Matrix<double, 12, 16> fixed = a;
  const Eigen::Matrix<double, 12, 1> fixed_y = y;
  const Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> by_rows = a;
  Matrix<double> padded = Matrix<double>::Zero(15, 20);
  padded.block(1, 2, 12, 16) = a;
  padded.row(14).head(12) = y;
  const auto same = [&](const auto& result) {
    CHECK(relative_error(result.estimate, expected) < 1e-7);
  };
  same(recover(fixed, fixed_y));
  same(recover(by_rows, y));
  same(recover(Matrix<double>::Map(a.data(), 12, 16), Vector<double>::Map(y.data(), 12)));
  same(recover(padded.block(1, 2, 12, 16), padded.row(14).head(12).transpose()));
  same(recover(a + a - a, Vector<double>(y)));
  same(recover(prepare(Matrix<double>(a)), Matrix<double>(y)));
}

TEST_CASE("Each column of y has its own model and status") {
  const auto [a, x, y, noise] = sparse_problem(100, 200, 0.1, 1e-4);
  Matrix<double> batch(100, 3);
  batch << Vector<double>::Zero(100), 1e3 * y, y;
  const auto result = recover(a, batch);
  CHECK((result.trustworthy() && result.models.size() == 3 && result.estimate.col(0).isZero(0)));
  CHECK(relative_error(result.estimate.col(2), recover(a, y).estimate) < 1e-8);
  CHECK_THAT(result.columns[1].noise_variance,
             WithinRel(1e6 * result.columns[2].noise_variance, 1e-6));
}

TEST_CASE("A user's denoiser runs with or without a stated noise variance") {
  const auto [a, x, y, noise] = sparse_problem(200, 400, 0.1, 1e-4);
  const auto garrote = pointwise([](double r, double variance) -> Denoised<double> {
    const double threshold = 4 * variance;
    if (r * r <= threshold) return {};
    return {r - threshold / r, 1 + threshold / (r * r)};
  });
  for (const auto& result :
       {recover(a, y, garrote, {.noise_variance = noise}), recover(a, y, garrote)}) {
    CHECK((result.trustworthy() && !result.law));
    CHECK(mean_squared_error(result.estimate, x) < noise);
  }
}

TEST_CASE("Learning is a layer on AMP too") {
  const auto [a, x, y, noise] = sparse_problem(400, 800, 0.1, 1e-3);
  Learning solver{Amp{a, GaussianMixture::sparse(0.25, 10)}};
  solver.reset(y);
  const auto result = run(solver);
  CHECK((result.trustworthy() && mean_squared_error(result.estimate, x) < 0.3 * noise));
  CHECK_THAT(result.noise_variance, WithinRel(noise, 0.3));
}

}  // namespace oamp::recover_test
