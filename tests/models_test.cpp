// Any prior with any channel, and what users know beside them: covariates, weights and fields.
#include <cmath>
#include <complex>
#include <functional>
#include <string>
#include <tuple>

#include <oamp/channels/logistic.hpp>
#include <oamp/channels/poisson.hpp>
#include <oamp/channels/sign.hpp>
#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/group_sparse.hpp>
#include <oamp/denoisers/non_negative.hpp>
#include <oamp/evolution/gamp_evolution.hpp>
#include <oamp/evolution/oamp_evolution.hpp>
#include <oamp/recover.hpp>

#include "support/catch.hpp"
#include "support/designs.hpp"
#include "support/problems.hpp"

namespace oamp::models_test {

using Complex = std::complex<double>;
using test::effects;

/// The moments of a density, given by its log, by the midpoint rule about its highest point.
ChannelPosterior<double> by_midpoints(const std::function<double(double)>& log_density, double low,
                                      double high) {
  constexpr Index count = 40000;
  Eigen::ArrayXd z;
  Eigen::ArrayXd logs;
  for (int zoom = 0; zoom < 3; ++zoom) {
    const double step = (high - low) / count;
    z = Eigen::ArrayXd::LinSpaced(count, low + step / 2, high - step / 2);
    logs = z.unaryExpr(log_density);
    logs = (logs - logs.maxCoeff()).max(-100);
    const double first = (logs > -40).select(z, high).minCoeff();
    high = std::min(high, (logs > -40).select(z, low).maxCoeff() + step);
    low = std::max(low, first - step);
  }
  const Eigen::ArrayXd weights = logs.exp() / logs.exp().sum();
  const double mean = (weights * z).sum();
  return {mean, (weights * (z - mean).square()).sum()};
}

void check_moments(ChannelPosterior<double> found, ChannelPosterior<double> expected) {
  CHECK_THAT(found.mean, WithinAbs(expected.mean, 1e-6 * std::sqrt(expected.variance)));
  CHECK_THAT(found.variance, WithinRel(expected.variance, 1e-6));
}

TEST_CASE("Logistic and Poisson posteriors match quadrature, far into the tails") {
  const double mean = GENERATE(-300.0, -8.0, 0.0, 2.5, 60.0);
  const double variance = GENERATE(1e-4, 1.0, 400.0);
  CAPTURE(mean, variance);
  const auto belief = [&](double z) { return -detail::square(z - mean) / (2 * variance); };
  for (const double y : {0.0, 1.0}) {
    const auto likelihood = [&](double z) {
      return belief(z) - std::log1p(std::exp((1 - 2 * y) * z));
    };
    check_moments(Logistic::posterior(y, mean, variance), by_midpoints(likelihood, -600, 600));
  }
  for (const double y : {0.0, 3.0, 5000.0}) {
    const auto likelihood = [&](double z) { return belief(z) + y * z - std::exp(z); };
    check_moments(Poisson::posterior(y, mean, variance), by_midpoints(likelihood, -600, 600));
  }
}

TEST_CASE("Counts are drawn with their mean and their variance") {
  Random random(1);
  for (const double rate : {0.3, 40.0, 1e7}) {
    const Eigen::ArrayXd counts =
        observe(Poisson{}, Vector<double>::Constant(4000, std::log(rate)), random);
    CHECK_THAT(counts.mean(), WithinAbs(rate, 4 * std::sqrt(rate / 4000)));
    CHECK_THAT((counts - rate).square().mean(), WithinRel(rate, 0.15));
  }
}

TEST_CASE("The new priors match their definitions") {
  const double r = GENERATE(-40.0, -0.3, 0.4, 6.0);
  const auto gaussian = [](double distance, double variance) {
    return std::exp(-distance * distance / (2 * variance)) / std::sqrt(variance);
  };
  const Vector<double> input = Eigen::Vector2d(r / 10, 0.7);
  Vector<double> out(2);

  // A fifth of the entries is half-normal of power 5, and the noise has the variance 0.1.
  double mass = 0.8 * gaussian(input(0), 0.1);
  double first = 0;
  double second = 0;
  for (int step = 0; step < 200000; ++step) {
    const double x = (step + 0.5) * 2e-5;
    const double weight =
        2e-5 * 0.4 * detail::normal_density(0) * gaussian(x, 5) * gaussian(input(0) - x, 0.1);
    mass += weight;
    first += weight * x;
    second += weight * x * x;
  }
  const double slope = NonNegative{0.2}.denoise(input.head(1), 0.1, out.head(1));
  CHECK_THAT(out(0), WithinRel(first / mass, 1e-6));
  CHECK_THAT(0.1 * slope, WithinRel(second / mass - detail::square(first / mass), 1e-6));

  const auto pair_mean = [&](double own, double other) {
    const double active = 0.2 * gaussian(own, 5.1) * gaussian(other, 5.1);
    return own * 5 / 5.1 * active / (active + 0.8 * gaussian(own, 0.1) * gaussian(other, 0.1));
  };
  const auto rise = [&](double own, double other) {
    return (pair_mean(own + 1e-5, other) - pair_mean(own - 1e-5, other)) / 2e-5;
  };
  const double slopes = GroupSparse(2, 0.2).denoise(input, 0.1, out);
  CHECK_THAT(out(0), WithinRel(pair_mean(input(0), input(1)), 1e-12));
  CHECK_THAT(slopes, WithinRel(rise(input(0), input(1)) + rise(input(1), input(0)), 1e-7));
}

/// A signal of the prior's own power, so that a finite sample does not shift the error.
template <Prior<double> P>
Vector<double> typical_signal(const P& prior, Index size, Random& random) {
  Vector<double> x(size);
  detail::draw_from<double>(prior, x, random);
  return x.normalized() * std::sqrt(detail::prior_of(prior).power() * double(size));
}

TEST_CASE("State evolution predicts the new priors and channels") {
  Random random(1);
  const auto system = prepare(gaussian_matrix(500, 1000, random));
  constexpr int trials = 8;
  const auto check_prior = [&](const auto& prior) {
    OampEvolution evolution{system.spectrum(), Lmmse{}, prior};
    evolution.reset(prior, {.noise_variance = 1e-2});
    double mse = 0;
    for (int trial = 0; trial < trials; ++trial) {
      const Vector<double> x = typical_signal(prior, 1000, random);
      const auto result =
          recover(system, measure(system, x, 1e-2, random), prior, {.noise_variance = 1e-2});
      mse += mean_squared_error(result.estimate, x) / trials;
    }
    CHECK_THAT(decibels(mse / run(evolution).mse), WithinAbs(0, 1));
  };
  check_prior(NonNegative{0.15});
  check_prior(GroupSparse{4, 0.2});

  const Matrix<double> a = gaussian_matrix(1000, 250, random);
  const auto check_channel = [&](const auto& channel, const BernoulliGaussian& prior) {
    GampEvolution evolution{Spectrum::marchenko_pastur(1000, 250), channel, prior};
    double mse = 0;
    for (int trial = 0; trial < trials; ++trial) {
      const Vector<double> x = typical_signal(prior, 250, random);
      mse += mean_squared_error(
                 recover(a, observe(channel, a * x, random), channel, prior).estimate, x) /
             trials;
    }
    CHECK_THAT(decibels(mse / run(evolution).mse), WithinAbs(0, 1));
  };
  check_channel(Logistic{}, BernoulliGaussian{0.3, 16});
  check_channel(Poisson{}, BernoulliGaussian{0.3, 4});
}

TEST_CASE("Every prior works with every channel, and knows its error") {
  const auto channels =
      std::tuple{Awgn{0.01}, Magnitude{1e-3}, Sign{0.1}, Quantizer::uniform(3, 0.5, 0.01),
                 Logistic{}, Poisson{}};
  const auto check = [](const auto& channel, const auto& prior, const auto& truth) {
    Random random(1);
    const Matrix<double> a = random.normal(480, 64) / 8;
    const Vector<double> x = typical_signal(truth, 64, random);
    const auto result = recover(a, observe(channel, a * x, random), channel, prior);
    double error = mean_squared_error(result.estimate, x);
    if (PhaseBlind<std::remove_cvref_t<decltype(channel)>>)
      error = std::min(error, mean_squared_error(-result.estimate, x));
    CAPTURE(typeid(channel).name(), typeid(prior).name());
    CHECK(result.trustworthy());
    CHECK(error < 0.5);
    // Levels are either hit or missed, so an expected error far below one miss shows as none.
    const bool levels = (x.array().abs() - 1).abs().maxCoeff() < 1e-9;
    CHECK(error < 4 * result.mse);
    CHECK(result.mse < (levels ? 0.1 / 64 : 0) + 16 * error);
  };
  const auto with_all = [&](const auto& prior, const auto& truth) {
    std::apply([&](const auto&... channel) { (check(channel, prior, truth), ...); }, channels);
  };
  // Through a channel, every mixture takes the code of `GaussianMixture`.
  for (const SignalLaw& law : {BernoulliGaussian{0.2}.law(), Gaussian{}.law(), Bpsk{}.law()}) {
    with_all(GaussianMixture(law), GaussianMixture(law));
  }
  with_all(NonNegative{}, NonNegative{0.3});
  with_all(GroupSparse{4}, GroupSparse{4, 0.3});
  with_all(detail::UnknownPrior{}, BernoulliGaussian{0.2});
}

TEST_CASE("Covariates and weights give weighted least squares where the data dominate") {
  Random random(1);
  const Matrix<double> a = random.normal(200, 3);
  Matrix<double> z(200, 3);
  z.leftCols(2) = 50 * random.normal(200, 2);
  z.col(2) = z.col(0) - z.col(1);
  Vector<double> w = (2 * random.normal(200, 1)).array().exp();
  Vector<double> y = a * Eigen::Vector3d(1, -2, 3) + 7 * z.col(0) +
                     1e-3 * random.normal(200, 1).cwiseQuotient(w.cwiseSqrt());
  y.array() += 100;
  w(5) = 0;
  y(5) = 1e6;
  const auto result = recover(a, y, {.intercept = true, .covariates = &z, .weights = &w});
  const Vector<double> residual =
      (y - a * result.estimate - z * result.effects).array() - result.intercept;
  CHECK(result.trustworthy());
  CHECK_THAT(result.intercept, WithinAbs(100, 1e-3));
  CHECK_THAT(result.noise_variance, WithinRel(1e-6, 0.3));
  // The normal equations, in units of the noise.
  const Vector<double> weighted = w.cwiseProduct(residual) / 1e-3;
  CHECK((z.transpose() * weighted).norm() < 1e-2);
  CHECK((a.transpose() * weighted).norm() < 1);
}

TEST_CASE("Logistic regression takes raw columns, covariates and separable classes") {
  Random random(1);
  Matrix<double> a = test::correlated(600, 20, 0.8, random);
  const Vector<double> age = 50 + 10 * random.normal(600, 1).array();
  const Vector<double> signal = a.col(3) - 1.5 * a.col(12);
  const Vector<double> z = signal.array() + 0.1 * age.array() - 5;
  for (Index j = 0; j < 20; ++j) a.col(j) = std::pow(10, j % 5 - 2) * (a.col(j).array() + 3);
  const auto result = recover(a, observe(Logistic{}, z, random), Logistic{},
                              {.intercept = true, .covariates = &age});
  CHECK(result.trustworthy());
  CHECK_THAT(result.effects(0), WithinAbs(0.1, 0.04));
  const Vector<double> fit =
      (a * result.estimate + age * result.effects).array() + result.intercept;
  CHECK(mean_squared_error(fit, z) < 0.2);

  const Vector<double> classes = signal.cwiseSign();
  const auto separated = recover(a, classes, Logistic{}, {.intercept = true});
  CHECK(separated.estimate.allFinite());
  CHECK((((a * separated.estimate).array() + separated.intercept) * classes.array() < 0).count() <
        12);
}

TEST_CASE("A shared support is found where no column alone could be") {
  Random random(1);
  const Matrix<Complex> a = gaussian_matrix<Complex>(40, 200, random);
  const Matrix<Complex> x =
      effects(200, 24, random).cwiseSign().asDiagonal() * random.normal<Complex>(200, 12);
  const auto result = recover(a, measure(a, x, 1e-3, random), SharedSupport{});
  CHECK(result.trustworthy());
  CHECK(((result.nonzero_probability.array() > 0.5) != (x.array() != 0.0)).count() == 0);
  CHECK_THAT(decibels(mean_squared_error(result.estimate, x) / result.mse), WithinAbs(0, 2));
}

TEST_CASE("A shared support survives an offset and a gross error") {
  Random random(1);
  const Matrix<double> a = random.normal(80, 100);
  const Matrix<double> x = effects(100, 5, random).asDiagonal() * random.normal(100, 3);
  Matrix<double> y = measure(a, x, 1e-4, random).array() + 50;
  y(11, 2) = 500;
  const auto result = recover(a, y, SharedSupport{});
  CHECK((result.trustworthy() && result.outliers == std::vector<Index>{11}));
  CHECK(mean_squared_error(result.estimate, x) < 1e-6);
}

TEST_CASE("Exact signs take an intercept") {
  Random random(GENERATE(1U, 2U, 3U));
  const Matrix<double> a = random.normal(300, 24);
  const Vector<double> x = effects(24, 4, random).normalized() * std::sqrt(24.0);
  const auto result =
      recover(a, ((a * x).array() + 2).sign().matrix(), Sign{}, {.intercept = true});
  CHECK(mean_squared_error(result.estimate, x) < std::min(0.02, 10 * result.mse));
  CHECK_THAT(result.intercept, WithinAbs(2, 0.6));
}

TEST_CASE("Columns that the covariates span are unseen, and one in large units hides no other") {
  Random random(1);
  Matrix<double> a = random.normal(120, 24);
  Vector<double> x = effects(24, 4, random);
  x(0) = 1;
  const Vector<double> y = a * x + 0.01 * random.normal(120, 1);
  const auto spanned = recover(a, y, {.covariates = &a});
  CHECK((spanned.unseen == 24 && spanned.reason == Reason::nothing_measured));
  a.col(0) *= 1000;
  x(0) /= 1000;
  CHECK(mean_squared_error(recover(a, y, L1{}).estimate, x) < 1e-4);
}

TEST_CASE("A non-negative answer stays so on a blur, and still fits") {
  Random random(1);
  const Matrix<double> a = test::blur(150, 3);
  const Vector<double> y = a * effects(150, 10, random).cwiseAbs() + 0.01 * random.normal(150, 1);
  const auto result = recover(a, y, NonNegative{});
  CHECK(result.estimate.minCoeff() >= 0);
  CHECK(mean_squared_error(a * result.estimate, y) < 1.5e-4);
}

TEST_CASE("What is known of x lets fewer magnitudes suffice") {
  Random random(1);
  const auto check = [](const auto& result, const Vector<Complex>& x) {
    CHECK(result.trustworthy());
    CHECK(std::min(nmse_up_to_phase(result.estimate, x),
                   nmse_up_to_phase(result.estimate.conjugate(), x)) < 1e-8);
  };
  const auto magnitudes = [](const Matrix<Complex>& a, const Vector<Complex>& x) -> Vector<double> {
    return (a * x).cwiseAbs();
  };
  const Matrix<Complex> a = random.normal<Complex>(110, 60);
  const Vector<Complex> real = random.normal(60, 1);
  CHECK(recover(a, magnitudes(a, real), Magnitude{}).reason == Reason::too_few_rows);
  check(recover(a, magnitudes(a, real), Magnitude{}, {.field = Field::real}), real);

  const Matrix<Complex> wide = random.normal<Complex>(150, 200);
  const Vector<Complex> sparse =
      effects(200, 6, random).cwiseProduct(random.normal<Complex>(200, 1).cwiseSign());
  check(recover(wide, magnitudes(wide, sparse), Magnitude{},
                GaussianMixture(BernoulliGaussian{0.03}.law())),
        sparse);

  const Matrix<double> mirrors = random.normal(320, 40).cwiseSign().cwiseMax(0);
  const Vector<Complex> field = random.normal<Complex>(40, 1);
  const Vector<Complex> y = magnitudes(mirrors, field);
  check(recover(mirrors, y, Magnitude{}, {.field = Field::complex}), field);

  const Vector<Complex> guess = field + 0.1 * random.normal<Complex>(40, 1);
  CHECK(nmse_up_to_phase(recover(mirrors, y, Magnitude{}, {.start = &guess}).estimate, field) <
        1e-8);
}

TEST_CASE("Declared orthogonal columns need no solve") {
  Random random(1);
  const Matrix<double> a = geometric_matrix(1, 60, 12, random);
  const auto op = make_operator(
      60, 12, [&](ConstVectorRef<double> x) -> Vector<double> { return a * x; },
      [&](ConstVectorRef<double> y) -> Vector<double> { return a.transpose() * y; });
  const Vector<double> energies = a.colwise().squaredNorm();
  const auto system = prepare(with_orthogonal_columns(op, energies), {.route = Route::matrix_free});
  CHECK((!system.matrix_free() && system.spectrum().eigenvalues() == energies));
}

TEST_CASE("Impossible responses and options are named") {
  Random random(1);
  const Matrix<double> a = random.normal(6, 2);
  const Vector<double> y = (Vector<double>(6) << 1, 0, -1, 1, 0, 1).finished();
  const Matrix<double> short_covariates = random.normal(5, 1);
  CHECK_THROWS_WITH(recover(a, y, Logistic{}), StartsWith("y(1) must be 0 or 1"));
  CHECK_THROWS_WITH(recover(a, y, Poisson{}), StartsWith("y(2) must be a count"));
  CHECK_THROWS_WITH(recover(a, y, {.weights = &y}), StartsWith("weights(2) must not be negative"));
  CHECK_THROWS_WITH(recover(a, y, {.covariates = &short_covariates}),
                    ContainsSubstring("6 rows, but is 5 x 1"));
  CHECK_THROWS_WITH(recover(a, y, Awgn{1}, {.noise_variance = 1}),
                    ContainsSubstring("not in both"));
  CHECK_THROWS_WITH(recover(a, y, {.field = Field::complex}), ContainsSubstring("complex type"));
}

}  // namespace oamp::models_test
