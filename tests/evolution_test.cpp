#include <cmath>
#include <complex>
#include <map>
#include <numbers>
#include <string>

#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/gaussian.hpp>
#include <oamp/denoisers/pointwise.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/evolution/amp_evolution.hpp>
#include <oamp/evolution/oamp_evolution.hpp>

#include "support/catch.hpp"
#include "support/problems.hpp"
#include "support/reference.hpp"

namespace oamp::evolution_test {

TEST_CASE("The scalar MSE matches the reference table") {
  int rows = 0;
  for (const auto& row : test::read_reference("scalar_mse.csv")) {
    const std::string& name = row.text("prior");
    if (name != "bpsk" && !name.starts_with("bg_")) continue;
    const double variance = row.number("tau2");
    const BernoulliGaussian sparse(row.number("rho"));
    const Field field = name == "bg_complex" ? Field::complex : Field::real;
    const DenoiserMoments moments = name == "bpsk"
                                        ? denoiser_moments(Bpsk{}, Bpsk{}.law(), variance)
                                        : denoiser_moments(sparse, sparse.law(), variance, field);
    CAPTURE(name, variance);
    const double expected = row.number("mmse");
    CHECK(std::abs(moments.mse - expected) <= 1e-7 * expected + 1e-290);
    CHECK(std::abs(moments.slope * variance - expected) <= 1e-7 * expected + 1e-290);
    ++rows;
  }
  CHECK(rows > 300);
}

std::vector<EvolutionStep> predict(const test::ReferenceRow& row) {
  const auto rows = static_cast<Index>(row.number("m"));
  const auto cols = static_cast<Index>(row.number("n"));
  const std::string& figure = row.text("figure");
  const std::string& algorithm = row.text("algorithm");
  const Spectrum spectrum = figure == "2"   ? Spectrum::marchenko_pastur(rows, cols)
                            : figure == "3" ? geometric_spectrum(5, rows, cols)
                                            : Spectrum::partial_orthogonal(rows, cols);
  const BernoulliGaussian sparse(row.number("rho"));
  const auto history = [&](auto evolution) {
    evolution.reset(figure == "2" ? Bpsk{}.law() : sparse.law(),
                    {.noise_variance = row.number("sigma2")});
    return run(evolution, {.max_iterations = 50, .tolerance = 0}).history;
  };
  const auto with_prior = [&](auto estimator) {
    return figure == "2" ? history(OampEvolution{spectrum, estimator, Bpsk{}})
                         : history(OampEvolution{spectrum, estimator, DivergenceFree{sparse}});
  };
  if (algorithm == "amp") return history(AmpEvolution{spectrum, Bpsk{}});
  if (algorithm == "oamp_mf") return with_prior(MatchedFilter{});
  if (algorithm == "oamp_pinv") return with_prior(PseudoInverse{});
  if (algorithm == "oamp_soft_copt")
    return history(OampEvolution{spectrum, Lmmse{}, SoftThreshold{}});
  if (figure != "7") return with_prior(Lmmse{});
  const FixedScale scale(algorithm.back() - '0');
  return history(OampEvolution{spectrum, Lmmse{}, DivergenceFree{SoftThreshold{}, scale}});
}

TEST_CASE("State evolution matches the reference curves of Figures 2, 3, 6 and 7") {
  std::vector<EvolutionStep> history;
  for (const auto& row : test::read_reference("state_evolution.csv")) {
    if (row.number("t") == 0) history = predict(row);
    CAPTURE(row.text("figure"), row.text("algorithm"), row.text("t"));
    const EvolutionStep& step = history.at(static_cast<std::size_t>(row.number("t")));
    CHECK_THAT(step.error_variance, WithinRel(row.number("v2"), 1e-7));
    CHECK_THAT(step.input_variance, WithinRel(row.number("tau2"), 1e-7));
    CHECK_THAT(step.mse, WithinRel(row.number("mse"), 1e-7));
  }
}

TEST_CASE("The Marchenko-Pastur spectrum gives the closed forms (42)") {
  const Index rows = GENERATE(100, 650, 999, 1000, 1001, 2000, 20000);
  const double v2 = GENERATE(1.0, 1e-4);
  const double noise = GENERATE(1.0, 1e-3, 1e-14);
  const Spectrum spectrum = Spectrum::marchenko_pastur(rows, 1000);
  const double delta = static_cast<double>(rows) / 1000;
  const auto tau2 = [&](auto estimator) {
    return decorrelate(estimator, spectrum, v2, noise).input_variance(v2, noise);
  };
  CAPTURE(rows, v2, noise);
  CHECK_THAT(tau2(MatchedFilter{}), WithinRel(v2 / delta + noise, 1e-9));
  const double b = noise + (1 / delta - 1) * v2;
  const double root = std::sqrt(b * b + 4 * noise * v2);
  CHECK_THAT(tau2(Lmmse{}), WithinRel(b >= 0 ? (b + root) / 2 : 2 * noise * v2 / (root - b), 1e-9));
  if (rows < 1000)
    CHECK_THAT(tau2(PseudoInverse{}), WithinRel((1 / delta - 1) * v2 + noise / (1 - delta), 1e-9));
  if (rows > 1000) CHECK_THAT(tau2(PseudoInverse{}), WithinRel(noise * delta / (delta - 1), 1e-9));
}

TEST_CASE("A user's threshold is integrated across its kinks, wherever they are") {
  const double k = GENERATE(0.37, 1.9, 4.4);
  const auto shrink = pointwise([k](double r, double variance) -> Denoised<double> {
    const double size = std::max(std::abs(r) - k * std::sqrt(variance), 0.0);
    return {std::copysign(size, r), size > 0 ? 1.0 : 0.0};
  });
  // On pure noise, the risk of soft thresholding has a closed form.
  const double tail = std::erfc(k / std::numbers::sqrt2);
  const double risk =
      (1 + k * k) * tail - k * std::sqrt(2 / std::numbers::pi) * std::exp(-k * k / 2);
  const DenoiserMoments moments = denoiser_moments(shrink, SignalLaw({{1, 0, 0}}), 4);
  CHECK_THAT(moments.mse, WithinRel(4 * risk, 1e-7));
  CHECK_THAT(moments.slope, WithinRel(tail, 1e-7));
  CHECK_THROWS_WITH(denoiser_moments(shrink, SignalLaw({{1, 0, 1}}), 1, Field::complex),
                    ContainsSubstring("complex_signals"));
}

TEST_CASE("A law may differ from the prior, and be complex") {
  // A linear denoiser g r has the error (1 - g)^2 E|x|^2 + g^2 tau^2 under any law.
  const SignalLaw law({{1, {1, 2}, 0.5}, {3, {-1, 0}, 0}});
  const DenoiserMoments moments = denoiser_moments(Gaussian(3), law, 1, Field::complex);
  CHECK_THAT(moments.mse, WithinRel(law.power() / 16 + 9.0 / 16, 1e-8));
  CHECK_THAT(moments.slope, WithinRel(0.75, 1e-8));
  CHECK_THAT(moments.error_signal, WithinRel(-law.power() / 4, 1e-8));

  // Real symbols see half of a complex noise.
  CHECK_THAT(denoiser_moments(Bpsk{}, Bpsk{}.law(), 0.4, Field::complex).mse,
             WithinRel(denoiser_moments(Bpsk{}, Bpsk{}.law(), 0.2).mse, 1e-7));
}

TEST_CASE("With a Gaussian prior, state evolution is the linear MMSE") {
  const Vector<double> eigenvalues = Vector<double>::LinSpaced(40, 0.5, 9);
  OampEvolution evolution{Spectrum(eigenvalues, 40, 50), Lmmse{}, Gaussian(2)};
  evolution.reset(Gaussian(2).law(), {.noise_variance = 0.1});
  const Prediction prediction = run(evolution);
  CHECK(prediction.status == Status::converged);
  CHECK_THAT(prediction.mse,
             WithinRel(((0.5 + eigenvalues.array() / 0.1).inverse().sum() + 10 * 2) / 50, 1e-9));
}

TEST_CASE("State evolution reports divergence, and refuses bad input") {
  const Spectrum spectrum = Spectrum::partial_orthogonal(35, 100);
  OampEvolution evolution{spectrum, Lmmse{}, DivergenceFree{SoftThreshold{}, FixedScale{30}}};
  CHECK_THROWS_AS(evolution.step(), std::logic_error);
  CHECK_THROWS_WITH(evolution.reset(Gaussian{}.law(), {.noise_variance = -1}),
                    StartsWith("noise_variance"));
  evolution.reset(BernoulliGaussian(0.1).law());
  const Prediction prediction = run(evolution);
  CHECK(prediction.status == Status::diverged);
  CHECK(std::isfinite(prediction.mse));
  CHECK_THROWS_WITH(Spectrum::partial_orthogonal(5, 4), ContainsSubstring("5 x 4"));
  CHECK_THROWS_WITH(Spectrum(Vector<double>::Ones(3), 2, 4), ContainsSubstring("at most 2"));
}

TEST_CASE("The sums over a spectrum of any size equal a plain loop") {
  Random random(5);
  constexpr Index cols = 40;
  constexpr double shift = 0.3;
  for (Index rows = 1; rows <= 19; ++rows) {
    CAPTURE(rows);
    const Vector<double> eigenvalues = random.normal(rows, 1).cwiseAbs();
    double fit = 0;
    double squares = 0;
    double noise = 0;
    for (const double value : eigenvalues) {
      const double passed = value / (value + shift);
      fit += passed / cols;
      squares += passed * passed / cols;
      noise += passed / (value + shift) / cols;
    }
    const Decorrelation found = decorrelate(Lmmse{}, Spectrum(eigenvalues, rows, cols), 1, shift);
    CHECK_THAT(found.interference, WithinRel(squares / (fit * fit) - 1, 1e-12));
    CHECK_THAT(found.noise_gain, WithinRel(noise / (fit * fit), 1e-12));
  }
}

TEST_CASE("Quadrature over any number of panels gives known integrals") {
  using detail::Quadrature;
  const auto integrand = [](const Quadrature::Points& x, Quadrature::Values& values) {
    values = {x.cube(), x.exp(), x.sqrt()};
  };
  const auto tolerance = [](const Quadrature::Integrals& sums) -> Quadrature::Integrals {
    return 1e-13 * sums;
  };
  for (Index panels = 1; panels <= 27; ++panels) {
    CAPTURE(panels);
    std::vector<double> breakpoints;
    for (Index i = 0; i <= panels; ++i) breakpoints.push_back(detail::ratio(i, panels));
    const Quadrature::Integrals sums = Quadrature().integrate(breakpoints, integrand, tolerance);
    CHECK_THAT(sums(0), WithinRel(0.25, 1e-12));
    CHECK_THAT(sums(1), WithinRel(std::numbers::e - 1, 1e-12));
    CHECK_THAT(sums(2), WithinRel(2.0 / 3, 1e-12));
  }
}

}  // namespace oamp::evolution_test
