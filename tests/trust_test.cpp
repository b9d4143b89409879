// What `converged` promises: invariances of the answer, its floor, and what is found unasked.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <tuple>
#include <vector>

#include <oamp/denoisers/pointwise.hpp>
#include <oamp/denoisers/probed.hpp>
#include <oamp/operators/compose.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/operators/wavelet.hpp>
#include <oamp/recover.hpp>
#include <oamp/solvers/amp.hpp>

#include "support/catch.hpp"
#include "support/designs.hpp"
#include "support/plain.hpp"
#include "support/problems.hpp"

namespace oamp::trust_test {

using test::blur;
using test::effects;
using test::noisy;
using Found = Recovery<Vector<double>>;

void check_trusted(const Found& result, const Vector<double>& x) {
  CHECK(result.reason == Reason::none);
  CHECK(result.trustworthy());
  CHECK(mean_squared_error(result.estimate, x) < 10 * result.mse);
}

std::vector<Index> shuffled(Index size, Random& random) {
  std::vector<Index> order(static_cast<std::size_t>(size));
  std::iota(order.begin(), order.end(), Index{0});
  for (std::size_t i = 1; i < order.size(); ++i) {
    std::swap(order[i], order[std::size_t(random.below(Index(i) + 1))]);
  }
  return order;
}

TEST_CASE("Changes that carry no information leave the answer within its error") {
  const auto seed = GENERATE(range(0U, 9U));
  Random random(seed);
  const Index rows = seed % 3 == 0 ? 150 : 60;
  const Index cols = 100;
  const Matrix<double> a =
      seed % 3 == 1 ? test::correlated(rows, cols, 0.7, random) : random.normal(rows, cols);
  const Vector<double> x = effects(cols, 6, random);
  const Vector<double> y = noisy(a * x, 30, random);
  const Found base = recover(a, y);
  check_trusted(base, x);
  const auto same = [&](const Found& result, const Vector<double>& estimate) {
    CHECK(result.trustworthy());
    CHECK(mean_squared_error(estimate, base.estimate) < base.mse);
    CHECK_THAT(decibels(result.noise_variance / base.noise_variance), WithinAbs(0, 1));
  };
  const auto unchanged = [&](const Matrix<double>& other, const Vector<double>& measured) {
    const Found result = recover(other, measured);
    same(result, result.estimate.head(cols));
    return std::tuple(result.unseen, result.has_intercept, result.intercept);
  };
  CAPTURE(seed);

  const std::vector<Index> row_order = shuffled(rows, random);
  unchanged(a(row_order, Eigen::seqN(0, cols)), y(row_order));

  const std::vector<Index> order = shuffled(cols, random);
  const Found permuted = recover(Matrix<double>(a(Eigen::seqN(0, rows), order)), y);
  Vector<double> restored(cols);
  restored(order) = permuted.estimate;
  same(permuted, restored);

  Matrix<double> taller = Matrix<double>::Zero(3 * rows, cols);
  Vector<double> longer = Vector<double>::Zero(3 * rows);
  taller.topRows(rows) = a;
  longer.head(rows) = y;
  unchanged(taller, longer);
  for (const Index repeated : {Index{1}, rows}) {
    taller.middleRows(rows, repeated) = a.topRows(repeated);
    longer.segment(rows, repeated) = y.head(repeated);
    unchanged(taller.topRows(rows + repeated), longer.head(rows + repeated));
  }

  Index largest = 0;
  x.cwiseAbs().maxCoeff(&largest);
  for (const double unit : {1e-4, 1e4}) {
    Matrix<double> scaled = a;
    scaled.col(largest) *= unit;
    const Found result = recover(scaled, y);
    Vector<double> estimate = result.estimate;
    estimate(largest) *= unit;
    same(result, estimate);
  }

  Matrix<double> wider(rows, cols + 1);
  wider << a, random.normal(rows, 1);
  unchanged(wider, y);
  wider.col(cols) *= 1e-17;
  CHECK(std::get<0>(unchanged(wider, y)) == 1);

  const auto [unseen, shifted, intercept] = unchanged(a, y.array() + 40);
  CHECK((shifted && unseen == 0 && !base.has_intercept));
  CHECK_THAT(intercept, WithinAbs(40, 0.1));
}

TEST_CASE("The error counts the noise that a square matrix cannot rule out") {
  Random random(1);
  for (int trial = 0; trial < 10; ++trial) {
    const Matrix<double> a = random.normal(80, 80);
    const Vector<double> x = random.normal(80, 1);
    const Found result = recover(a, noisy(a * x, 50, random));
    check_trusted(result, x);
    CHECK(result.mse < 0.1);
  }
}

TEST_CASE("Centring is no evidence of low noise") {
  Random random(1);
  Matrix<double> a = random.normal(60, 150);
  Vector<double> y = a * random.normal(150, 1) / std::sqrt(150.0) + 2 * random.normal(60, 1);
  a.rowwise() -= a.colwise().mean().eval();
  y.array() -= y.mean();
  const Found result = recover(a, y);
  CHECK((result.noise_variance > 0.5 && !result.has_intercept));
}

TEST_CASE("Repeats in rounded values are real observations") {
  Random random(1);
  const Matrix<double> a = random.normal(4, 2).replicate(100, 1);
  const Vector<double> y = (a * Eigen::Vector2d(3, -2) + random.normal(400, 1)).array().round();
  CHECK_THAT(recover(a, y).noise_variance, WithinRel(1 + 1.0 / 12, 0.25));
}

TEST_CASE("A raw polynomial fits as well as least squares allows") {
  const Index degree = GENERATE(2, 4);
  const Eigen::ArrayXd years = Eigen::ArrayXd::LinSpaced(100, 1990, 2020);
  Matrix<double> a(100, degree + 1);
  for (Index j = 0; j <= degree; ++j) a.col(j) = years.pow(double(j));
  const Vector<double> curve = ((years - 2005) / 15).pow(double(degree)) - (years - 2005) / 10;
  Random random(1);
  const Found result = recover(a, curve + 0.01 * random.normal(100, 1));
  // The squared error of that fit is the noise variance times a chi-square of degree + 1.
  CHECK((a * result.estimate - curve).squaredNorm() < 1e-4 * 20);
}

TEST_CASE("A smooth signal that was summed is near the best ridge estimate") {
  Random random(1);
  const Matrix<double> a = Matrix<double>::Ones(100, 100).triangularView<Eigen::Lower>();
  const Vector<double> x = Eigen::ArrayXd::LinSpaced(100, 0, 9).sin() + 0.5;
  const Vector<double> y = noisy(a * x, 30, random);
  double best = detail::infinity;
  for (double shift = 1; shift < 1e3; shift *= 2) {
    best = std::min(best,
                    mean_squared_error(test::times<double>(test::ridge_inverse(a, shift), y), x));
  }
  const Found result = recover(a, y);
  check_trusted(result, x);
  CHECK(mean_squared_error(result.estimate, x) < 4 * best);
}

TEST_CASE("Gross outliers are named and left out") {
  Random random(GENERATE(1U, 2U));
  const Matrix<double> a = GENERATE(true, false) ? blur(120, 1) : random.normal(120, 200);
  const Vector<double> x = effects(a.cols(), 10, random);
  Vector<double> y = noisy(a * x, 40, random);
  const Found clean = recover(a, y);
  CHECK(clean.outliers.empty());
  const std::vector<Index> rows{7, 50, 101};
  y(rows).array() += 5 * y.norm() / std::sqrt(120.0);
  const Found result = recover(a, y);
  check_trusted(result, x);
  CHECK(result.outliers == rows);
  CHECK(mean_squared_error(result.estimate, x) < 3 * mean_squared_error(clean.estimate, x));
  CHECK(recover(a, y, {.outliers = false}).outliers.empty());
}

TEST_CASE("A constant that x can make is not taken for an offset") {
  Random random(1);
  Matrix<double> a = random.normal(100, 20);
  a.col(3).setOnes();
  Vector<double> x = effects(20, 4, random);
  x(3) = 500;
  const Found result = recover(a, a * x + 0.1 * random.normal(100, 1));
  check_trusted(result, x);
  CHECK(!result.has_intercept);
}

TEST_CASE("Probabilities are low for noise, and high for clear effects") {
  Random random(1);
  int alarms = 0;
  for (int trial = 0; trial < 20; ++trial) {
    const Matrix<double> a = random.normal(100, trial % 2 == 0 ? 30 : 200);
    alarms +=
        recover(a, Vector<double>(random.normal(100, 1))).nonzero_probability.maxCoeff() > 0.5;
  }
  CHECK(alarms <= 2);
  const Matrix<double> a = random.normal(200, 1000);
  const Vector<double> x = effects(1000, 5, random);
  const Vector<double> probability = recover(a, noisy(a * x, 10, random)).nonzero_probability;
  CHECK(probability.dot((x.array() != 0).cast<double>().matrix()) > 4.5);
  CHECK(probability.sum() < 10);
}

TEST_CASE("Change points are found and trusted") {
  Random random(GENERATE(1U, 2U, 3U));
  const Matrix<double> a = Matrix<double>::Ones(150, 150).triangularView<Eigen::Lower>();
  Vector<double> x = Vector<double>::Zero(150);
  x({30, 75, 110}) << 2, -3, 2;
  const Found result = recover(a, a * x + 0.3 * random.normal(150, 1));
  check_trusted(result, x);
  CHECK((a * (result.estimate - x)).squaredNorm() < 0.09 * 30);
}

TEST_CASE("Small groups do not fit their own noise") {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    const auto [a, x, y, noise] = test::sparse_problem(200, 400, 0.1, 1e-2, seed);
    const Found result = recover(a, y, Groups{std::vector<Index>(50, 8)});
    CHECK(result.trustworthy());
    CHECK_THAT(decibels(mean_squared_error(result.estimate, x) / result.mse), WithinAbs(0, 4));
  }
}

TEST_CASE("Entries that an operator does not see are counted, and left out of the error") {
  Random random(1);
  std::vector<Index> rows = shuffled(256, random);
  std::erase(rows, 0);
  rows.resize(128);
  const auto op = compose(PartialDct<>(256, rows), Wavelet<>(256, {.levels = 8}));
  Vector<double> x = effects(256, 8, random);
  x(0) = 0;
  const Found result = recover(op, measure(op, x, 1e-6, random));
  CHECK(result.unseen == 1);
  check_trusted(result, x);
  CHECK(result.variance(0) > 100 * result.mse);
}

/// Zero or one, with a share of ones that it learns.
struct Binary {
  static constexpr bool separable = true;
  double share = 0.5;
  int* lessons = nullptr;

  [[nodiscard]] double mean() const { return share; }
  [[nodiscard]] double variance() const { return share * (1 - share); }
  void draw(VectorRef<double> x, Random& random) const {
    for (double& entry : x) entry = random.uniform() < share ? 1 : 0;
  }
  double denoise(ConstVectorRef<double> r, double noise, VectorRef<double> out) const {
    out = 1 / (1 + (1 / share - 1) * ((0.5 - r.array()) / noise).min(200).exp());
    return (out.array() * (1 - out.array())).sum() / noise;
  }
  void learn(ConstVectorRef<double> r, double noise) {
    Vector<double> estimate(r.size());
    denoise(r, noise, estimate);
    share = std::clamp(estimate.mean(), 0.01, 0.99);
    ++*lessons;
  }
};
static_assert(Prior<Binary, double> && !PosteriorMean<Binary>);

TEST_CASE("A user's prior learns, at any scale of the columns, unless it is fixed") {
  Random random(1);
  Matrix<double> a = random.normal(100, 200);
  const bool uneven = GENERATE(false, true);
  for (Index j = 0; uneven && j < 200; ++j) a.col(j) *= std::pow(8, random.uniform());
  Vector<double> x(200);
  Binary{0.1}.draw(x, random);
  const Vector<double> y = noisy(a * x, 35, random);
  for (const StatedModel stated :
       {StatedModel::checked, StatedModel::refined, StatedModel::fixed}) {
    int lessons = 0;
    const Found result = recover(a, y, Binary{stated == StatedModel::fixed ? 0.1 : 0.5, &lessons},
                                 {.stated = stated});
    CHECK((lessons > 0) == (stated != StatedModel::fixed));
    CHECK((result.trustworthy() && !result.law));
    CHECK(mean_squared_error(result.estimate, x) < 1e-8);
  }
}

TEST_CASE("A fixed denoiser is never replaced, and may capture") {
  Random random(1);
  const Matrix<double> a = blur(100, 2);
  const Vector<double> y = noisy(a * effects(100, 6, random).cwiseAbs(), 30, random);
  const double width = 1 + random.uniform();
  const auto positive = pointwise([width](double r, double variance) -> Denoised<double> {
    const double excess = r - width * std::sqrt(variance);
    return {std::max(excess, 0.0), excess > 0 ? 1.0 : 0.0};
  });
  const auto whole = probed([width](ConstVectorRef<double> r, double variance) -> Vector<double> {
    return (r.array() - width * std::sqrt(variance)).max(0);
  });
  CHECK(recover(a, y, positive, {.stated = StatedModel::fixed}).estimate.minCoeff() >= 0);
  CHECK(recover(a, y, whole, {.stated = StatedModel::fixed}).estimate.minCoeff() >= 0);
}

TEST_CASE("A noise variance that is far too low is named as the reason") {
  Random random(1);
  const Matrix<double> a = blur(200, 2);
  const Vector<double> y = a * effects(200, 10, random) + 0.01 * random.normal(200, 1);
  const Found held = recover(a, y, {.noise_variance = 1e-6, .stated = StatedModel::fixed});
  CHECK((held.contradicted && held.reason == Reason::contradicted_model && !held.trustworthy()));
  const Found checked = recover(a, y, {.noise_variance = 1e-6});
  CHECK((checked.contradicted && checked.trustworthy()));
  CHECK_THAT(checked.noise_variance, WithinRel(1e-4, 0.4));
}

TEST_CASE("A solver says that it needs a reset") {
  const Matrix<double> a = Random(1).normal(4, 8);
  Oamp oamp{a, Lmmse{}, BernoulliGaussian{0.1}};
  const Amp amp{a, BernoulliGaussian{0.1}};
  CHECK_THROWS_WITH(oamp.denoiser(), ContainsSubstring("reset"));
  CHECK_THROWS_WITH(amp.report(), ContainsSubstring("reset"));
  oamp.reset(Vector<double>::Ones(4));
  CHECK_THROWS_WITH(oamp.report(1), ContainsSubstring("but is 1"));
}

TEST_CASE("A long sparse blur is sampled in neighbourhoods, within a memory limit") {
  constexpr Index size = 1500;
  const Eigen::SparseMatrix<double> a = blur(size, 1.5).sparseView(1, 1e-7);
  Random random(1);
  const Vector<double> x = effects(size, 50, random);
  const Found result = recover(a, noisy(a * x, 50, random), {.memory_limit = 8e6});
  check_trusted(result, x);
  CHECK(result.method == Method::support_sampling);
  CHECK(decibels(mean_squared_error(result.estimate, x) / result.noise_variance) < -10);
}

TEST_CASE("Twin columns are noticed among many") {
  Random random(1);
  Matrix<double> a = random.normal(60, 9000);
  a.col(8999) = -a.col(17);
  const Vector<double> x =
      3 * Vector<double>::Unit(9000, 17) + 2 * Vector<double>::Unit(9000, 4000);
  const Found result = recover(a, noisy(a * x, 30, random));
  check_trusted(result, x);
  CHECK_THAT(result.nonzero_probability(8999), WithinAbs(0.5, 0.2));
  CHECK(result.nonzero_probability(4000) > 0.99);
}

}  // namespace oamp::trust_test
