// retrieve_phase, recover_from_signs and what they stand on.
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>

#include <oamp/channels/awgn.hpp>
#include <oamp/operators/coded_diffraction.hpp>
#include <oamp/recover_from_signs.hpp>
#include <oamp/retrieve_phase.hpp>

#include "support/operators.hpp"
#include "support/problems.hpp"

namespace phase_test {

using namespace oamp;
using Complex = std::complex<double>;

struct Outcome {
  bool trusted;
  double nmse;
};

/// A Gaussian signal, at a scale from 1e-9 to 1e9 that the seed picks.
template <Measurement A>
Outcome retrieve(const A& a, Random& random, double relative_noise = 0,
                 const PhaseOptions& options = {}) {
  using S = ScalarOf<A>;
  const double scale = std::pow(10, 18 * random.uniform() - 9);
  const Vector<S> x = static_cast<RealOf<S>>(scale) * random.normal<S>(a.cols(), 1);
  const double power = detail::energy<S>(measure(a, x, 0, random)) / double(a.rows());
  const Vector<RealOf<S>> magnitudes = measure(a, x, relative_noise * power, random).cwiseAbs();
  const auto result = retrieve_phase(a, magnitudes, options);
  return {result.trustworthy(), nmse_up_to_phase(result.estimate, x)};
}

/// Counts the trials that reach an NMSE of 1e-8, and checks that the status tells which they are.
template <std::invocable<Random&> Draw>
int successes(int trials, Draw draw) {
  int count = 0;
  for (int seed = 0; seed < trials; ++seed) {
    Random random(static_cast<std::uint64_t>(seed));
    const Outcome outcome = retrieve(draw(random), random);
    CAPTURE(seed, outcome.nmse);
    CHECK(outcome.trusted == (outcome.nmse <= 1e-8));
    count += outcome.nmse <= 1e-8 ? 1 : 0;
  }
  return count;
}

template <Number S>
int iid_successes(int trials, double oversampling, Index cols = 256) {
  return successes(trials, [&](Random& random) {
    return gaussian_matrix<S>(std::lround(oversampling * double(cols)), cols, random);
  });
}

int diffraction_successes(int trials) {
  return successes(trials, [](Random& random) {
    return CodedDiffraction<>::random({.height = 16, .width = 16}, 4, random.bits());
  });
}

TEST_CASE("retrieve_phase succeeds with its defaults, at any scale") {
  for (const double oversampling : {2.5, 3.0, 4.0}) {
    CAPTURE(oversampling);
    CHECK(iid_successes<Complex>(20, oversampling) >= 19);
  }
  CHECK(iid_successes<double>(20, 1.7) >= 19);
  CHECK(diffraction_successes(20) >= 19);
}

TEST_CASE("Below the threshold, retrieve_phase says that it failed") {
  CHECK(iid_successes<Complex>(2, 1.9, 128) == 0);
  CHECK(iid_successes<double>(2, 0.95, 128) == 0);
}

TEST_CASE("Magnitudes through a structured matrix give an answer, or a failure") {
  Random random(1);
  SECTION("An ill-conditioned matrix is solved") {
    const Outcome outcome = retrieve(geometric_matrix<Complex>(100, 400, 100, random), random);
    CHECK(outcome.trusted);
    CHECK(outcome.nmse < 1e-8);
  }
  SECTION("So is one with a large mean") {
    const Matrix<double> a = random.normal<double>(400, 100).array() + 1;
    const Outcome outcome = retrieve(a, random);
    CHECK(outcome.trusted);
    CHECK(outcome.nmse < 1e-8);
  }
  SECTION("So is one whose rows differ in norm") {
    Matrix<double> a = random.normal<double>(400, 80);
    for (Index i = 0; i < a.rows(); ++i) a.row(i) *= std::pow(10, 2 * random.uniform());
    const Outcome outcome = retrieve(a, random);
    CHECK(outcome.trusted);
    CHECK(outcome.nmse < 1e-8);
  }
  SECTION("A repeated column leaves x open, and a column of zeros only its own entry") {
    Matrix<double> a = random.normal<double>(600, 100);
    a.col(0) = a.col(1);
    CHECK_FALSE(retrieve(a, random).trusted);
    a.col(0).setZero();
    const Vector<double> x = random.normal(100, 1);
    const auto result = retrieve_phase(a, (a * x).cwiseAbs());
    CHECK((result.trustworthy() && result.unseen == 1));
    CHECK(nmse_up_to_phase(result.estimate.tail(99), x.tail(99)) < 1e-8);
  }
  SECTION("Separate blocks each hide a phase") {
    Matrix<Complex> a = Matrix<Complex>::Zero(240, 40);
    a.topLeftCorner(120, 20) = random.normal<Complex>(120, 20);
    a.bottomRightCorner(120, 20) = random.normal<Complex>(120, 20);
    const Vector<double> y = (a * random.normal<Complex>(40, 1)).cwiseAbs();
    CHECK(retrieve_phase(a, y).reason == Reason::not_unique);
  }
  SECTION("A real x is not passed off for a complex one") {
    const Matrix<double> a = random.normal(400, 50).cwiseSign().cwiseMax(0);
    const Vector<double> y = (a * random.normal<Complex>(50, 1)).cwiseAbs();
    CHECK(retrieve_phase(a, y).reason == Reason::poor_fit);
  }
  SECTION("A spectrogram is solved") {
    Matrix<Complex> a = Matrix<Complex>::Zero(256, 64);
    for (Index i = 0; i < a.rows(); ++i) {
      for (Index n = 0; n < 16; ++n) {
        const double window = detail::square(std::sin(std::numbers::pi * double(n + 1) / 17));
        a(i, (i / 16 * 4 + n) % 64) = window * test::dft_entry(i % 16, n, 16);
      }
    }
    const Outcome outcome = retrieve(a, random);
    CHECK((outcome.trusted && outcome.nmse < 1e-6));
  }
  SECTION("Plain Fourier magnitudes cannot tell x from its mirror image") {
    Matrix<Complex> a(128, 32);
    for (Index i = 0; i < a.size(); ++i) a(i) = test::dft_entry(i % 128, i / 128, 128);
    CHECK_FALSE(retrieve(a, random).trusted);
  }
  SECTION("Repeated rows of the identity show no phase at all") {
    const Matrix<Complex> a = Matrix<Complex>::Identity(32, 32).replicate(4, 1);
    CHECK_FALSE(retrieve(a, random).trusted);
  }
}

TEST_CASE("retrieve_phase takes unstated noise, and single precision") {
  Random random(1);
  const Outcome noisy = retrieve(gaussian_matrix<Complex>(800, 200, random), random, 1e-3);
  CHECK(noisy.trusted);
  // To first order, magnitudes are M real equations for 2 N unknowns: N / (M - 2 N) times 2
  // sigma^2.
  CHECK(noisy.nmse < 2 * 1e-3);
  const Outcome single = retrieve(gaussian_matrix<std::complex<float>>(400, 100, random), random);
  CHECK(single.trusted);
  CHECK(single.nmse < 1e-8);
}

TEST_CASE("retrieve_phase answers zero to zero, and names a bad magnitude") {
  Random random(1);
  const Matrix<Complex> a = gaussian_matrix<Complex>(40, 10, random);
  Vector<double> magnitudes = Vector<double>::Zero(40);
  const auto nothing = retrieve_phase(a, magnitudes);
  CHECK(nothing.trustworthy());
  CHECK(nothing.estimate.isZero(0));
  magnitudes = (a * random.normal<Complex>(10, 1)).cwiseAbs();
  magnitudes(7) = -1e-3;  // as noise after the modulus can leave it
  CHECK_NOTHROW(retrieve_phase(a, magnitudes));
  magnitudes(7) = -1;
  CHECK_THROWS_WITH(retrieve_phase(a, magnitudes), ContainsSubstring("7"));
  CHECK_THROWS_WITH(retrieve_phase(a, Vector<double>::Ones(39)), ContainsSubstring("39"));
}

TEST_CASE("Coded diffraction equals its formula") {
  constexpr Index height = 4;
  constexpr Index width = 3;
  constexpr Index pixels = height * width;
  Random random(1);
  const Matrix<Complex> masks = random.normal<Complex>(pixels, 2);
  Matrix<Complex> a(2 * pixels, pixels);
  for (Index row = 0; row < a.rows(); ++row) {
    for (Index n = 0; n < pixels; ++n) {
      const Index k = row % pixels;
      a(row, n) = test::dft_entry(k % height, n % height, height) *
                  test::dft_entry(k / height, n / height, width) * masks(n, row / pixels) /
                  std::sqrt(2.0);
    }
  }
  const CodedDiffraction<> op({.height = height, .width = width}, masks);
  test::check_products(op, a);
  CHECK(test::relative_error(op.column_energies(), a.colwise().squaredNorm().transpose()) < 1e-14);
}

TEST_CASE("With Gaussian noise and prior, generalised OAMP ends at the linear MMSE estimate") {
  Random random(1);
  for (const Index rows : {40, 90}) {
    const Matrix<double> a = geometric_matrix(30, rows, 60, random);
    const Vector<double> y = random.normal<double>(rows, 1);
    GeneralisedOamp solver{a, Awgn{0.1}, Gaussian{}};
    solver.reset(y, GampOptions::textbook());
    const Vector<double> x = run(solver, {.max_iterations = 50, .tolerance = 0}).estimate;
    // The normal equations of that estimate.
    CHECK(test::relative_error(0.1 * x, Vector<double>(a.adjoint() * (y - a * x))) < 1e-8);
  }
}

TEST_CASE("Signs alone give a sparse signal far better than their linear estimate") {
  Random random(1);
  for (const double condition : {1.0, 30.0}) {
    const Matrix<double> a = geometric_matrix(condition, 600, 300, random);
    const Vector<double> x = draw_signal(BernoulliGaussian{0.1}.law(), 300, random).normalized();
    Vector<double> signs = (a * x).cwiseSign();
    const auto result = recover_from_signs(a, signs, {.signal_power = 1.0 / 300});
    const double error = mean_squared_error(result.estimate, x);
    CHECK(result.trustworthy());
    CHECK(error < mean_squared_error((a.adjoint() * signs).normalized(), x) / 10);
    CHECK(error < 10 * result.mse);
    signs(3) = 0;
    CHECK_THROWS_WITH(recover_from_signs(a, signs), ContainsSubstring("3"));
  }
}

TEST_CASE("Signs do not depend on the norms of the rows, and unrelated ones show nothing") {
  Random random(1);
  Matrix<double> a = random.normal<double>(600, 100);
  const Vector<double> x = 10 * draw_signal(BernoulliGaussian{0.1}.law(), 100, random).normalized();
  const Vector<double> signs = (a * x).cwiseSign();
  const double even = mean_squared_error(recover_from_signs(a, signs).estimate, x);
  CHECK(recover_from_signs(a, random.normal<double>(600, 1).cwiseSign()).mse > 0.3);
  for (Index i = 0; i < a.rows(); ++i) a.row(i) *= std::pow(10, 2 * random.uniform());
  CHECK(mean_squared_error(recover_from_signs(a, signs).estimate, x) < 2 * even);
  a.col(0).setZero();
  const auto result = recover_from_signs(a, (a * x).cwiseSign(), {.signal_power = 4});
  CHECK((result.trustworthy() && result.unseen == 1));
  CHECK_THAT(result.estimate.squaredNorm(), WithinRel(400, 1e-12));
}

TEST_CASE("Table: successes in 20 trials", "[.][phase-tables]") {
  for (const double oversampling : {2.5, 3.0, 4.0}) {
    WARN("complex, N = 256, M/N = " << oversampling << ": "
                                    << iid_successes<Complex>(20, oversampling));
  }
  WARN("complex, N = 1000, M/N = 2.2: " << iid_successes<Complex>(20, 2.2, 1000));
  WARN("real, N = 256, M/N = 1.7: " << iid_successes<double>(20, 1.7));
  WARN("four masks, N = 256: " << diffraction_successes(20));
}

}  // namespace phase_test
