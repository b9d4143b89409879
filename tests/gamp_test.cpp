#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>

#include <oamp/channels/sign.hpp>
#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/gaussian.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/evolution/gamp_evolution.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/solvers/gamp.hpp>
#include <oamp/spectral_init/global_phase.hpp>
#include <oamp/spectral_init/rescale.hpp>

#include "support/catch.hpp"

namespace gamp_test {

using namespace oamp;
using Complex = std::complex<double>;

/// An IID matrix, and a signal whose power is exactly that of its law.
template <Number S>
struct Trial {
  Trial(Index rows, Index cols, int seed, const SignalLaw& law = Gaussian{}.law())
      : random(static_cast<std::uint64_t>(seed)),
        a(gaussian_matrix<S>(rows, cols, random)),
        x(draw_signal<S>(law, cols, random).normalized() * std::sqrt(double(cols) * law.power())),
        z(measure(a, x, 0, random)) {}

  Random random;
  Matrix<S> a;
  Vector<S> x;
  Vector<S> z;
};

template <Number S>
void check_overlaps() {
  constexpr int trials = 20;
  for (const Preprocessing kind :
       {Preprocessing::mondelli_montanari, Preprocessing::optimal, Preprocessing::trimming}) {
    double overlap = 0;
    double predicted = 0;
    double eigenvalue = 0;
    for (int seed = 0; seed < trials; ++seed) {
      const Trial<S> trial(768, 128, seed);
      const auto guess = spectral_estimate(trial.a, trial.z.cwiseAbs(), {.preprocessing = kind});
      CHECK(guess.status == Status::converged);
      CHECK_THAT(guess.direction.squaredNorm(), WithinRel(128, 1e-9));
      overlap += std::norm(guess.direction.dot(trial.x) / 128.0) / trials;
      predicted += guess.alpha * guess.alpha / trials;
      eigenvalue += guess.eigenvalue / trials;
    }
    const SpectralPrediction law = predict_spectral(6, field_of<S>, kind);
    CHECK_THAT(overlap, WithinAbs(law.overlap, 0.05));
    CHECK_THAT(predicted, WithinAbs(law.overlap, 0.05));
    CHECK_THAT(eigenvalue, WithinRel(law.eigenvalue, 0.05));
  }
}

TEST_CASE("Spectral estimates have the overlap that is predicted") {
  check_overlaps<double>();
  check_overlaps<Complex>();
}

TEST_CASE("Rescaling undoes a complex gain, and gives the error variance") {
  Random random(1);
  const Vector<Complex> x = 3 * random.normal<Complex>(40'000, 1);
  const Complex alpha(0.3, -0.8);
  const auto start =
      rescale_for_gamp(alpha * x + 2 * random.normal<Complex>(x.size(), 1), alpha, 4, 9);
  CHECK_THAT(start.variance, WithinRel(9 * 4 / (0.73 * 9 + 4), 1e-12));
  CHECK_THAT(mean_squared_error(start.estimate, x), WithinRel(start.variance, 0.03));
  CHECK(std::abs(start.estimate.dot(x - start.estimate)) < 0.02 * start.estimate.squaredNorm());
  CHECK_THROWS_WITH(rescale_for_gamp(x.real(), alpha, 1), ContainsSubstring("alpha must be real"));
  CHECK_THROWS_WITH(rescale_for_gamp(x, alpha, -1), ContainsSubstring("noise_variance"));
  CHECK_THROWS_WITH(rescale_for_gamp(x, 0, 0), ContainsSubstring("must be positive"));
}

TEST_CASE("Only the complete spectral start follows state evolution") {
  constexpr int trials = 20;
  // Mean errors after 1, 2 and 3 steps: complete, without the Onsager term, without rescaling,
  // and complete with calibration.
  Eigen::Array<double, 3, 4> errors = Eigen::Array<double, 3, 4>::Zero();
  for (int seed = 0; seed < trials; ++seed) {
    const Trial<Complex> trial(1500, 500, seed);
    const Vector<double> y = trial.z.cwiseAbs();
    const auto guess = spectral_estimate(trial.a, y);
    Gamp gamp{trial.a, Magnitude{}, Gaussian{}};
    for (Index variant = 0; variant < 4; ++variant) {
      GampStart<Complex> start = rescale_for_gamp(guess);
      if (variant == 1) start.prediction.resize(0);
      if (variant == 2) {
        start.estimate /= guess.alpha;
        start.prediction /= guess.alpha;
      }
      gamp.reset(y, start, variant == 3 ? GampOptions{.damping = 1} : GampOptions::textbook());
      for (double& error : errors.col(variant)) {
        gamp.step();
        error += nmse_up_to_phase(gamp.estimate(), trial.x) / trials;
      }
    }
  }
  GampEvolution evolution{Spectrum::marchenko_pastur(1500, 500, Field::complex), Magnitude{},
                          Gaussian{}};
  evolution.reset(predict_spectral(3, Field::complex).overlap);
  for (Index t = 0; t < 3; ++t) {
    evolution.step();
    const Eigen::Array4d excess = 10 * (errors.row(t) / evolution.mse()).log10();
    CAPTURE(t, excess.transpose());
    const double allowed = t == 0 ? 0.55 : 0.8;
    CHECK(std::abs(excess(0)) < allowed);
    CHECK(excess(1) > allowed);
    CHECK(excess(2) > allowed);
    CHECK(std::abs(excess(3)) < allowed);
  }
}

TEST_CASE("The spectral start and GAMP work at any scale, with a unit prior") {
  const Trial<Complex> trial(512, 128, 1);
  for (const double scale : {1e-9, 1.0, 1e9}) {
    const Vector<double> magnitudes = scale * trial.z.cwiseAbs();
    auto guess = spectral_estimate(trial.a, magnitudes, {.seed = 1});
    Gamp gamp{trial.a, Magnitude{}, Gaussian{}};
    gamp.reset(magnitudes, rescale_for_gamp(guess));
    const auto result = run(gamp);
    CHECK(result.status == Status::converged);
    CHECK(nmse_up_to_phase(result.estimate, scale * trial.x) < 1e-25);
  }
}

/// The mean final error and the mean reported one, in dB above state evolution.
template <Number S, Channel<S> C, PosteriorMean D>
void check_against_evolution(Index rows, Index cols, const C& channel, const D& prior) {
  constexpr int trials = 20;
  constexpr bool magnitudes = std::same_as<C, Magnitude>;
  double error = 0;
  double reported = 0;
  for (int seed = 0; seed < trials; ++seed) {
    Trial<S> trial(rows, cols, seed, prior.law());
    const Vector<S> y = observe(channel, trial.z, trial.random);
    Gamp gamp{trial.a, channel, prior};
    if constexpr (magnitudes) {
      gamp.reset(y, rescale_for_gamp(spectral_estimate(
                        trial.a, y.real(), {.noise_variance = channel.noise_variance()})));
    } else {
      gamp.reset(y);
    }
    const auto result = run(gamp);
    CHECK(result.status == Status::converged);
    error += nmse_up_to_phase(result.estimate, trial.x) / trials;
    reported += result.mse / trials;
  }
  GampEvolution evolution{Spectrum::marchenko_pastur(rows, cols, field_of<S>), channel, prior};
  if (magnitudes) evolution.reset(predict_spectral(detail::ratio(rows, cols), field_of<S>).overlap);
  const double predicted = run(evolution).mse;
  CAPTURE(rows, cols, decibels(predicted), decibels(error));
  CHECK(std::abs(decibels(error / predicted)) < 1);
  CHECK(std::abs(decibels(reported / predicted)) < 1);
}

TEST_CASE("Noisy magnitudes end within 1 dB of state evolution") {
  check_against_evolution<Complex>(1024, 256, Magnitude{2.5e-3}, Gaussian{});
  check_against_evolution<double>(768, 256, Magnitude{3e-2}, Gaussian{});
  check_against_evolution<double>(750, 500, Magnitude{1e-3}, BernoulliGaussian{0.2});
}

TEST_CASE("Quantised sparse recovery ends within 1 dB of state evolution") {
  const BernoulliGaussian prior{0.1};
  // Exact signs leave the norm of x to the prior, an error that falls as 1 / (non-zero entries).
  check_against_evolution<double>(2000, 1000, Sign{}, prior);
  check_against_evolution<double>(1000, 500, Sign{0.05}, prior);
  check_against_evolution<double>(500, 500, Quantizer::uniform(3, 0.6), prior);
  check_against_evolution<double>(300, 600, Awgn{1e-3}, prior);
}

TEST_CASE("A complex quantiser works as a real one does") {
  check_against_evolution<Complex>(256, 64, Sign{}, Gaussian{});
  check_against_evolution<Complex>(256, 64, Quantizer::uniform(2, 0.35), Gaussian{});
  check_against_evolution<Complex>(256, 64, Quantizer::uniform(3, 0.2), Gaussian{});
}

TEST_CASE("Quantised recovery does not depend on units, or on the other columns of y") {
  Trial<double> trial(300, 200, 1, BernoulliGaussian{0.1}.law());
  const auto solve = [&](double of_a, double of_x, Index columns) {
    const auto channel = Quantizer::uniform(2, of_a * of_x);
    Matrix<double> z(300, 2);
    z << trial.z, -0.5 * trial.z;
    Gamp gamp{of_a * trial.a, channel, BernoulliGaussian{0.1, of_x * of_x}};
    gamp.reset(observe(channel, of_a * of_x * z, trial.random).leftCols(columns));
    return Vector<double>(run(gamp).estimate.col(0) / of_x);
  };
  const Vector<double> expected = solve(1, 1, 1);
  CHECK(solve(1, 1, 2).isApprox(expected, 1e-9));
  for (const double scale : {1e-9, 1e-6, 1e6, 1e9}) {
    CHECK(solve(scale, 1, 1).isApprox(expected, 1e-9));
    CHECK(solve(1, scale, 1).isApprox(expected, 1e-9));
  }
}

TEST_CASE("Exact data is recovered to rounding, and signs are enough for a binary signal") {
  for (int seed = 0; seed < 5; ++seed) {
    const Trial<double> sparse(256, 512, seed, BernoulliGaussian{0.05}.law());
    Gamp linear{sparse.a, Awgn{}, BernoulliGaussian{0.05}};
    linear.reset(sparse.z);
    CHECK(mean_squared_error(run(linear).estimate, sparse.x) < 1e-26);

    Gamp lawless{sparse.a, Awgn{}, SoftThreshold{1.5}};
    lawless.reset(sparse.z);
    CHECK(mean_squared_error(run(lawless).estimate, sparse.x) < 1e-24);

    const Trial<double> binary(600, 200, seed, Bpsk{}.law());
    Gamp signs{binary.a, Sign{}, Bpsk{}};
    signs.reset(binary.z.cwiseSign());
    const auto result = run(signs);
    CHECK(result.status == Status::converged);
    CHECK(mean_squared_error(result.estimate, binary.x) < 1e-6);
  }
}

TEST_CASE("GAMP reports what it cannot do") {
  const Trial<double> trial(60, 20, 1);
  Gamp blind{trial.a, Magnitude{}, Gaussian{}};
  CHECK_THROWS_AS(blind.step(), std::logic_error);
  blind.reset(trial.z.cwiseAbs());
  CHECK(run(blind).status == Status::unreliable);

  Gamp linear{trial.a, Awgn{}, Gaussian{}};
  linear.reset(Vector<double>::Zero(60));
  const auto nothing = run(linear);
  CHECK((nothing.trustworthy() && nothing.estimate.isZero(0)));

  Gamp unseen{Matrix<double>::Zero(60, 20), Sign{}, Gaussian{}};
  unseen.reset(trial.z.cwiseSign());
  const auto prior = run(unseen);
  CHECK((prior.mse == 1 && prior.estimate.isZero(0)));

  Gamp biased{Matrix<double>(trial.a.array() + 1), Awgn{1e-4}, Gaussian{}};
  biased.reset(trial.z);
  const auto failed = run(biased);
  CHECK((!failed.trustworthy() && failed.estimate.allFinite()));
}

TEST_CASE("GAMP names the measurement that its channel cannot have given") {
  const Trial<double> trial(60, 20, 1);
  Vector<double> y = Vector<double>::Ones(60);
  Gamp signs{trial.a, Sign{}, Gaussian{}};
  Gamp magnitudes{trial.a, Magnitude{}, Gaussian{}};
  y(7) = 0;
  CHECK_THROWS_WITH(signs.reset(y), ContainsSubstring("y(7) must be -1 or 1"));
  y(7) = -1;
  CHECK_THROWS_WITH(magnitudes.reset(y), ContainsSubstring("y(7) must be a magnitude"));
  CHECK_THROWS_WITH(spectral_estimate(trial.a, y), ContainsSubstring("magnitudes(7) must be"));
  CHECK_THROWS_WITH(signs.reset(y, {.damping = 0}), ContainsSubstring("damping"));
  CHECK_THROWS_WITH(signs.reset(y, rescale_for_gamp(y, 1, 1)), ContainsSubstring("must be 20"));
  y(7) = std::numeric_limits<double>::quiet_NaN();
  CHECK_THROWS_WITH(signs.reset(y), ContainsSubstring("y(7) must be finite"));
}

}  // namespace gamp_test
