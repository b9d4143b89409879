#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/evolution/amp_evolution.hpp>
#include <oamp/evolution/oamp_evolution.hpp>
#include <oamp/evolution/replica.hpp>
#include <oamp/evolution/thresholds.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/signals.hpp>

#include "support/catch.hpp"
#include "support/reference.hpp"

namespace analysis_test {

using namespace oamp;

template <StateEvolution E>
E started(E evolution, const SignalLaw& law, double noise_variance = 0) {
  evolution.reset(law, {.noise_variance = noise_variance});
  return evolution;
}

auto sparse_oamp(const Spectrum& spectrum, double sparsity, double noise = 0, double power = 1) {
  const BernoulliGaussian prior(sparsity, power);
  return started(OampEvolution(spectrum, Lmmse{}, prior), prior.law(), noise);
}

/// The sparsity threshold at M/N = 1/2, from the reference table.
constexpr double critical = 0.317228052;

TEST_CASE("Sparsity thresholds match the reference table", "[analysis]") {
  for (const auto& row : test::read_reference("thresholds.csv")) {
    CAPTURE(row.text("algorithm"), row.text("iterations"), row.text("delta"));
    const Index rows = std::lround(10 * row.number("delta"));
    Goal goal;
    if (row.text("iterations") != "inf") goal.iterations = std::stoi(row.text("iterations"));
    const auto oamp = [&](double sparsity) {
      return sparse_oamp(Spectrum::partial_orthogonal(rows, 10), sparsity);
    };
    const auto amp = [&](double sparsity) {
      const BernoulliGaussian prior(sparsity);
      return started(AmpEvolution(Spectrum::marchenko_pastur(rows, 10), prior), prior.law());
    };
    const auto found = row.text("algorithm") == "amp" ? threshold(amp, 0.01, 1, goal)
                                                      : threshold(oamp, 0.01, 1, goal);
    CHECK_THAT(found.value_or(0), WithinAbs(row.number("rho_max"), 1e-7));
  }
}

TEST_CASE("Thresholds in M/N and in SNR, and the fewest rows", "[analysis]") {
  constexpr Index cols = 1'000'000'000;
  const auto by_aspect = [](double aspect) {
    return sparse_oamp(Spectrum::partial_orthogonal(std::lround(aspect * cols), cols), critical);
  };
  CHECK_THAT(threshold(by_aspect, 0.9, 0.1).value_or(0), WithinAbs(0.5, 1e-7));
  CHECK(threshold(by_aspect, 0.9, 0.6) == 0.6);
  CHECK_FALSE(threshold(by_aspect, 0.4, 0.1));
  CHECK_THROWS_WITH(threshold(by_aspect, 0.5, 0.5), ContainsSubstring("easy to hard"));

  // A Gaussian signal through an orthogonal matrix has the MSE 1 / (1 + SNR).
  const auto by_snr = [](double snr_db) {
    return sparse_oamp(Spectrum::partial_orthogonal(8, 8), 1, noise_variance_at(snr_db, 8, 8));
  };
  CHECK_THAT(threshold(by_snr, 50, 0, {.target_nmse = 0.01}).value_or(0),
             WithinAbs(decibels(99), 1e-5));

  const auto by_rows = [](Index rows) {
    return sparse_oamp(Spectrum::partial_orthogonal(rows, 1001), critical);
  };
  CHECK(fewest_rows(by_rows, 1001) == 501);
  CHECK(fewest_rows(by_rows, 501) == 501);
  CHECK_FALSE(fewest_rows(by_rows, 500));
}

TEST_CASE("The fewest rows are found below the pseudo-inverse's pole", "[analysis]") {
  const BernoulliGaussian prior(0.1);
  const auto family = [&](Index rows) {
    return started(OampEvolution(Spectrum::marchenko_pastur(rows, 1000), PseudoInverse{}, prior),
                   prior.law(), 1e-4);
  };
  const Goal goal{.target_nmse = 1e-4};
  const Index rows = fewest_rows(family, 1000, goal).value_or(1000);
  CHECK_FALSE(reaches(family(1000), goal));
  CHECK(reaches(family(rows), goal));
  CHECK_FALSE(reaches(family(rows - 1), goal));
}

TEST_CASE("Past the threshold a pair of fixed points appears, however close", "[analysis]") {
  const Spectrum spectrum = Spectrum::partial_orthogonal(1, 2);
  const double power = GENERATE(1e-18, 1.0, 1e18);
  const double excess = GENERATE(1e-6, 0.05);
  CHECK(fixed_points(sparse_oamp(spectrum, critical - excess, 0, power)).size() == 1);

  const auto evolution = sparse_oamp(spectrum, critical + excess, 0, power);
  const auto points = fixed_points(evolution);
  REQUIRE(points.size() == 3);
  CHECK((points[0].stable && !points[1].stable && points[2].stable));
  CHECK(points[0].mse > points[1].mse);
  CHECK_THAT(points[0].mse, WithinRel(points[0].input_variance / 2, 1e-8));
  CHECK_THAT(points[1].mse, WithinRel(points[1].input_variance / 2, 1e-8));
  CHECK(points[2].mse < 1e-25 * power);
  CHECK_THAT(limit(evolution).value_or(FixedPoint{}).mse, WithinRel(points[0].mse, 1e-6));
}

TEST_CASE("The limit is where iterating ends, even if the error grows", "[analysis]") {
  const auto with_scale = [](double scale) {
    return started(OampEvolution(Spectrum::partial_orthogonal(35, 100), Lmmse{},
                                 DivergenceFree(SoftThreshold(1), FixedScale(scale))),
                   BernoulliGaussian(0.1).law(), 3e-5);
  };
  for (const double scale : {1, 2, 3}) {
    auto evolution = with_scale(scale);
    const double predicted = limit(evolution).value_or(FixedPoint{}).mse;
    CHECK_THAT(predicted, WithinRel(run(evolution, {.max_iterations = 1000}).mse, 1e-7));
  }
  CHECK_FALSE(limit(with_scale(5)));
  CHECK_FALSE(reaches(with_scale(5)));
}

TEST_CASE("The R-transform matches its closed forms", "[analysis]") {
  const double z = GENERATE(-1e-3, -0.7, -30.0, -1e9);
  constexpr double b = 2.5;
  CHECK_THAT(r_transform(Spectrum::marchenko_pastur(2, 5), z), WithinRel(1 / (1 - b * z), 1e-9));
  CHECK_THAT(r_transform(Spectrum::partial_orthogonal(2, 5), z),
             WithinRel(2 / (1 - b * z + std::sqrt(detail::square(1 - b * z) + 4 * z)), 1e-12));
  CHECK_THAT(r_transform(Spectrum::tight_frame(3, 4, 4), z), WithinRel(3, 1e-12));
  CHECK(r_transform(Spectrum::tight_frame(3, 2, 4), 0) == 1.5);
  CHECK_THROWS_AS(r_transform(Spectrum::tight_frame(3, 2, 4), -z), std::invalid_argument);
}

template <PosteriorMean D>
void check_replica_equation(const Spectrum& spectrum, const D& prior, double snr_db) {
  const double noise = noise_variance_at(snr_db, spectrum);
  const auto points =
      fixed_points(started(OampEvolution(spectrum, Lmmse{}, prior), prior.law(), noise));
  const auto solutions =
      fixed_points(started(ReplicaEvolution(spectrum, prior), prior.law(), noise));
  REQUIRE(!points.empty());
  REQUIRE(solutions.size() == points.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    CHECK_THAT(replica_input_variance(spectrum, points[i].mse, noise),
               WithinRel(points[i].input_variance, 1e-9));
    CHECK_THAT(solutions[i].mse, WithinRel(points[i].mse, 1e-7));
  }
}

TEST_CASE("The replica equation (41) holds at the fixed points", "[analysis]") {
  SECTION("Figure 2") {
    check_replica_equation(Spectrum::marchenko_pastur(5324, 8192), Bpsk(), 14);
  }
  SECTION("Figure 3") {
    check_replica_equation(geometric_spectrum(5, 2000, 4000), BernoulliGaussian(0.2), 60);
  }
  SECTION("Figure 6") {
    check_replica_equation(Spectrum::partial_orthogonal(2867, 8192), BernoulliGaussian(0.1), 50);
  }
  SECTION("three of them") {
    check_replica_equation(geometric_spectrum(10, 50, 100), BernoulliGaussian(0.35), 60);
  }
  SECTION("a tall matrix") {
    check_replica_equation(geometric_spectrum(100, 150, 100), BernoulliGaussian(0.5), 10);
  }
}

}  // namespace analysis_test
