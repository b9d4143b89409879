#include <cmath>
#include <complex>

#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/divergence_free.hpp>
#include <oamp/denoisers/gaussian.hpp>
#include <oamp/denoisers/gaussian_mixture.hpp>
#include <oamp/denoisers/pointwise.hpp>
#include <oamp/denoisers/soft_threshold.hpp>

#include "support/catch.hpp"
#include "support/problems.hpp"
#include "support/reference.hpp"

namespace oamp::denoiser_test {

using Complex = std::complex<double>;
using test::relative_error;

Denoised<double> halve(double r, double /*variance*/) { return {r / 2, 0.5}; }

static_assert(Denoiser<BernoulliGaussian, std::complex<float>> && PosteriorMean<BernoulliGaussian>);
static_assert(Separable<SoftThreshold> && !PosteriorMean<SoftThreshold>);
static_assert(Denoiser<decltype(pointwise(halve)), float>);
static_assert(!Denoiser<decltype(pointwise(halve)), Complex> && !Denoiser<int, double>);

template <Number S, Denoiser<S> D>
Denoised<S> at(const D& denoiser, S r, double variance) {
  const Vector<S> in = Vector<S>::Constant(1, r);
  Vector<S> out(1);
  const double slope = denoiser.denoise(in, variance, out);
  return {out(0), slope};
}

/// The mean Wirtinger derivative of any denoiser, by central differences on every axis.
template <Number S, Denoiser<S> D>
double numerical_slope(const D& denoiser, Vector<S> r, double variance) {
  const double step = 1e-6;
  Vector<S> above(r.size());
  Vector<S> below(r.size());
  double sum = 0;
  for (Index j = 0; j < r.size(); ++j) {
    for (int axis = 0; axis < detail::axes<S>; ++axis) {
      const S nudge = detail::in_field<S>(axis == 0 ? Complex(step, 0) : Complex(0, step));
      r(j) += nudge;
      denoiser.denoise(r, variance, above);
      r(j) -= 2.0 * nudge;
      denoiser.denoise(r, variance, below);
      r(j) += nudge;
      sum += std::real((above(j) - below(j)) / (2.0 * nudge));
    }
  }
  return sum / static_cast<double>(detail::axes<S> * r.size());
}

/// What every denoiser must do. `make(power)` gives it for signals of that power.
template <Number S, std::invocable<double> Make>
void check_denoiser(Make make) {
  using Single = detail::WithPrecision<S, float>;
  Random random(1);
  const Vector<S> r = 1.5 * random.normal<S>(300, 1);
  Vector<S> out(r.size());
  const double slope = make(1).denoise(r, 0.3, out) / 300;
  CHECK_THAT(slope, WithinAbs(numerical_slope<S>(make(1), r, 0.3), 1e-7));

  for (const double unit : {1e-9, 1.0, 1e9}) {
    Vector<S> scaled(r.size());
    CHECK_THAT(make(unit * unit).denoise(Vector<S>(unit * r), 0.3 * unit * unit, scaled) / 300,
               WithinRel(slope, 1e-12));
    CHECK(relative_error(scaled, Vector<S>(unit * out)) < 1e-12);

    const Vector<Single> narrow = (unit * r).template cast<Single>();
    Vector<Single> single(r.size());
    CHECK_THAT(make(unit * unit).denoise(narrow, 0.3 * unit * unit, single) / 300,
               WithinRel(slope, 1e-5));
    CHECK(relative_error(single, scaled) < 1e-5);
    for (const double variance : {1e-12, 1e6}) {
      CHECK(std::isfinite(make(unit * unit).denoise(narrow, variance * unit * unit, single)));
      CHECK(single.allFinite());
    }
  }
}

TEMPLATE_TEST_CASE("Denoisers return their derivative, at any scale and precision", "", double,
                   Complex) {
  check_denoiser<TestType>([](double power) { return BernoulliGaussian(0.2, power); });
  check_denoiser<TestType>([](double power) { return BernoulliGaussian(1, power); });
  check_denoiser<TestType>([](double power) { return Gaussian(power); });
  check_denoiser<TestType>([](double power) { return Bpsk(power); });
  check_denoiser<TestType>([](double /*power*/) { return SoftThreshold(1.2); });
  check_denoiser<TestType>([](double power) {
    return GaussianMixture(
        SignalLaw({{2, 0, 0}, {1, std::sqrt(power), power / 10}, {1, 0, power}}));
  });
}

TEST_CASE("Bernoulli-Gaussian posteriors match the reference table, also as a mixture") {
  int rows = 0;
  for (const auto& row : test::read_reference("denoisers.csv")) {
    if (!row.text("prior").starts_with("bg_")) continue;
    const double variance = row.number("tau2");
    const Complex r(row.number("r_re"), row.number("r_im"));
    const Complex mean(row.number("mean_re"), row.number("mean_im"));
    const auto check = [&](const auto& denoiser) {
      const auto real = at(denoiser, r.real(), variance);
      const auto got = row.text("prior") == "bg_real" ? Denoised<Complex>{real.value, real.slope}
                                                      : at(denoiser, r, variance);
      CAPTURE(row.text("prior"), r, variance);
      CHECK(std::abs(got.value - mean) <= 1e-9 * (std::abs(mean) + 1e-5));
      CHECK_THAT(got.slope * variance, WithinRel(row.number("variance"), 1e-9));
    };
    const BernoulliGaussian prior(row.number("rho"));
    check(prior);
    check(GaussianMixture(prior.law()));
    ++rows;
  }
  CHECK(rows > 400);
}

TEST_CASE("Soft thresholding shrinks by a multiple of the noise level") {
  CHECK(at(SoftThreshold(2), -5.0, 4.0).value == -1);
  CHECK(at(SoftThreshold(2), 3.9, 4.0).slope == 0);
  const auto shrunk = at(SoftThreshold(1), Complex(3, 4), 1.0);
  CHECK(std::abs(shrunk.value - Complex(2.4, 3.2)) < 1e-15);
  CHECK_THAT(shrunk.slope, WithinRel(0.9, 1e-15));
  CHECK(at(SoftThreshold(1), Complex(0, 0), 1.0).value == 0.0);
}

TEMPLATE_TEST_CASE("A divergence-free message is orthogonal to the noise", "", double, Complex) {
  using S = TestType;
  Random random(2);
  const Index size = 40000;
  const BernoulliGaussian prior(0.1);
  const Vector<S> x = draw_signal<S>(prior.law(), size, random);
  const Vector<S> noise = std::sqrt(0.1) * random.normal<S>(size, 1);
  const auto error_of = [&](const auto& message) {
    Vector<S> s(size);
    CHECK(message.denoise(Vector<S>(x + noise), 0.1, s) == 0);
    const Vector<S> error = s - x;
    // Four standard deviations of the correlation of independent vectors.
    CHECK(std::abs(error.dot(noise)) < 4 * error.norm() * noise.norm() / std::sqrt(double(size)));
    return error.squaredNorm();
  };
  const double best = error_of(DivergenceFree{SoftThreshold{}});
  CHECK(error_of(DivergenceFree{prior}) < best);
  for (const double scale : {1.0, 1.5, 2.0, 3.0}) {
    CHECK(error_of(DivergenceFree{SoftThreshold{}, FixedScale{scale}}) > best);
  }
}

TEST_CASE("A divergence-free message has zero mean derivative") {
  Random random(3);
  const Vector<double> r = random.normal(400, 1);
  // The mean slope of a threshold does not move with r, so the derivative vanishes exactly.
  const DivergenceFree message{SoftThreshold{}, FixedScale{2}};
  CHECK_THAT(numerical_slope<double>(message, r, 0.5), WithinAbs(0, 1e-8));

  Vector<double> s(r.size());
  DivergenceFree{pointwise(halve)}.denoise(r, 0.5, s);
  CHECK(s.isZero(0));
}

TEST_CASE("A mixture learns the law of its input") {
  Random random(4);
  const SignalLaw truth({{0.7, 0, 0}, {0.2, 3, 0.25}, {0.1, -2, 1}});
  const Vector<double> r = draw_signal(truth, 20000, random) + 0.1 * random.normal(20000, 1);
  GaussianMixture mixture(SignalLaw({{1, 0, 0}, {1, 1, 1}, {1, -1, 1}}));
  double likelihood = -detail::infinity;
  for (int pass = 0; pass < 30; ++pass) {
    const double next = mixture.learn(r, 0.01);
    CHECK(next >= likelihood - 1e-6);
    likelihood = next;
  }
  for (std::size_t k = 0; k < 3; ++k) {
    CHECK_THAT(mixture.components()[k].weight, WithinAbs(truth.components()[k].weight, 0.015));
    CHECK_THAT(mixture.components()[k].mean.real(),
               WithinAbs(truth.components()[k].mean.real(), 0.1));
    CHECK_THAT(mixture.components()[k].variance, WithinRel(truth.components()[k].variance, 0.15));
  }
}

TEST_CASE("A mixture takes a noise variance for each entry") {
  Random random(5);
  const BernoulliGaussian prior(0.3);
  const Vector<double> r = random.normal(300, 1);
  const Vector<double> scales = Vector<double>::LinSpaced(300, 0.1, 10);
  const Posterior<double> posterior =
      GaussianMixture(prior.law()).posterior(r, {0.5, scales.data()});
  for (Index j = 0; j < r.size(); ++j) {
    const double variance = 0.5 / (scales(j) * scales(j));
    const auto alone = at(prior, r(j), variance);
    CHECK_THAT(posterior.mean(j), WithinRel(alone.value, 1e-12));
    CHECK_THAT(posterior.variance(j), WithinRel(alone.slope * variance, 1e-12));
    CHECK_THAT(posterior.nonzero_probability(j) * r(j) / (1 + 0.3 * variance),
               WithinRel(alone.value, 1e-12));
  }
}

TEMPLATE_TEST_CASE("The bounded exponential equals std::exp over its range", "", float, double) {
  using Values = Eigen::Array<TestType, Eigen::Dynamic, 1>;
  const TestType limit = std::same_as<TestType, float> ? 87 : 708;
  Values x = Values::LinSpaced(100001, -limit, limit);
  x(0) = std::numeric_limits<TestType>::quiet_NaN();
  const Values found = detail::bounded_exp(x);
  CHECK(std::isnan(found(0)));
  double worst = 0;
  for (Index i = 1; i < x.size(); ++i) {
    worst = std::max(worst, std::abs(double(found(i)) / std::exp(double(x(i))) - 1));
  }
  CHECK(worst <= 2 * detail::epsilon<TestType>);
}

TEST_CASE("Impossible denoiser parameters are named") {
  CHECK_THROWS_WITH(BernoulliGaussian(0), "sparsity must be in (0, 1], but is 0");
  CHECK_THROWS_WITH(BernoulliGaussian(0.1, -2),
                    ContainsSubstring("signal_power") && ContainsSubstring("-2"));
  CHECK_THROWS_AS(Gaussian(NAN), std::invalid_argument);
  CHECK_THROWS_AS(SoftThreshold(-1), std::invalid_argument);
  CHECK_THROWS_AS(FixedScale(0), std::invalid_argument);
  CHECK_THROWS_AS(SignalLaw({{-1, 0, 1}}), std::invalid_argument);
  CHECK_THROWS_WITH(at(Gaussian{}, 1.0, 0.0), StartsWith("variance must be positive"));
}

}  // namespace oamp::denoiser_test
