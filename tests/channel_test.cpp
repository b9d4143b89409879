#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <string>
#include <vector>

#include <oamp/channels/sign.hpp>
#include <oamp/denoisers/gaussian.hpp>
#include <oamp/evolution/gamp_evolution.hpp>
#include <oamp/spectral_init/preprocessing.hpp>

#include "support/catch.hpp"
#include "support/reference.hpp"

namespace channel_test {

using namespace oamp;
using Complex = std::complex<double>;

/// Mean and variance of a density given by its logarithm, by Simpson's rule in long double.
template <std::invocable<long double> LogDensity>
ChannelPosterior<double> by_simpson(double lower, double upper, LogDensity log_density) {
  constexpr int steps = 20'000;
  const long double step = (static_cast<long double>(upper) - lower) / steps;
  long double peak = log_density(lower);
  for (int i = 0; i <= steps; ++i) peak = std::max(peak, log_density(lower + i * step));
  long double mass = 0;
  long double first = 0;
  long double second = 0;
  for (int i = 0; i <= steps; ++i) {
    const int multiple = i == 0 || i == steps ? 1 : 2 + 2 * (i % 2);
    const long double weight = multiple * std::exp(log_density(lower + i * step) - peak);
    mass += weight;
    first += weight * i * step;
    second += weight * i * step * i * step;
  }
  first /= mass;
  return {double(lower + first), double(second / mass - first * first)};
}

long double log_normal(long double x, double mean, double variance) {
  return -(x - mean) * (x - mean) / (2 * variance);
}

template <DoubleNumber Z>
void check_same(ChannelPosterior<Z> found, ChannelPosterior<Z> expected) {
  CHECK(std::abs(found.mean - expected.mean) <= 1e-8 * std::sqrt(expected.variance));
  CHECK_THAT(found.variance, WithinRel(expected.variance, 1e-8));
}

TEST_CASE("Awgn and noisy real channels match quadrature over z") {
  constexpr double noise = 0.2;
  constexpr double variance = 0.7;
  const auto below = [](long double edge, long double z) {
    return std::erfc((z - edge) / std::sqrt(2.0L * noise)) / 2;
  };
  for (const double mean : {-2.0, 0.0, 0.4}) {
    const auto direct = [&](auto likelihood) {
      return by_simpson(-9, 9, [&](long double z) {
        return log_normal(z, mean, variance) + std::log(likelihood(z));
      });
    };
    const auto near = [](double y, long double z) {
      return std::exp(log_normal(y, double(z), noise));
    };
    check_same(Awgn{noise}.posterior(1.1, mean, variance),
               direct([&](long double z) { return near(1.1, z); }));
    check_same(Magnitude{noise}.posterior(1.1, mean, variance),
               direct([&](long double z) { return near(1.1, z) + near(-1.1, z); }));
    check_same(Sign{noise}.posterior(-1, mean, variance),
               direct([&](long double z) { return below(0, z); }));
    check_same(Quantizer({-1, 0.5, 0.9}, noise).posterior(0.5, mean, variance),
               direct([&](long double z) { return below(0.9, z) - below(0.5, z); }));
  }
}

TEST_CASE("Quantiser cells stay accurate when narrow or far in the tail") {
  for (const double lower : {-3.0, -1e-7, 0.3, 4.9, 5.1, 38.0, 1e3}) {
    for (const double width : {1e-6, 0.02, 0.36, 1.5, 1e9}) {
      CAPTURE(lower, width);
      const double upper = lower + width;
      const double end = std::min(upper, std::max(lower, 0.0) + 30 / std::max(lower, 3.0));
      const auto expected = by_simpson(lower, end, [](long double z) { return -z * z / 2; });
      const auto found = Quantizer({lower, upper}).posterior(lower, 0.0, 1);
      CHECK_THAT(found.mean, WithinAbs(expected.mean, 1e-8 * std::sqrt(expected.variance) +
                                                          1e-15 * std::abs(lower)));
      CHECK_THAT(found.variance, WithinRel(expected.variance, 1e-8));
      const auto mirrored = Quantizer({-upper, -lower}).posterior(-upper, 0.0, 1);
      CHECK_THAT(mirrored.mean, WithinRel(-found.mean, 1e-12));
    }
  }
  // Far out, the tail is exponential.
  CHECK_THAT(Sign{}.posterior(1, -1e8, 1).variance, WithinRel(1e-16, 1e-9));
  CHECK(Sign{}.posterior(1, 1e8, 1).variance == 1);
}

TEST_CASE("A complex quantiser treats each axis as a real one with half the variances") {
  const auto found = Quantizer::uniform(2, 0.8, 0.1).posterior({0.4, -1.2}, Complex(0.1, 0.3), 0.6);
  const auto re = Quantizer({-0.8, 0, 0.8}, 0.05).posterior(0.4, 0.1, 0.3);
  const auto im = Quantizer({-0.8, 0, 0.8}, 0.05).posterior(-1.2, 0.3, 0.3);
  check_same<Complex>(found, {{re.mean, im.mean}, re.variance + im.variance});
}

TEST_CASE("Complex magnitudes match quadrature over the phase") {
  const Complex direction = std::polar(1.0, 0.7);
  for (const double concentration : {1e-3, 1.0, 20.0, 59.9, 60.1, 1e4, 1e14}) {
    // The posterior lies on the circle |z| = 2; `gap` is E[1 - cos(angle)].
    const long double span = std::min(std::numbers::pi, 12 / std::sqrt(concentration));
    long double mass = 0;
    long double gap = 0;
    for (int i = -200; i < 200; ++i) {
      const long double versine = 2 * std::pow(std::sin(span * i / 400), 2);
      mass += std::exp(-concentration * versine);
      gap += std::exp(-concentration * versine) * versine;
    }
    gap /= mass;
    CAPTURE(concentration);
    check_same<Complex>(Magnitude{}.posterior(2, 1.5 * direction, 6 / concentration),
                        {2 * double(1 - gap) * direction, 4 * double(gap * (2 - gap))});
  }
}

TEST_CASE("Noisy complex magnitudes match quadrature of the Rice likelihood") {
  constexpr double y = 1.3;
  constexpr double noise = 0.3;
  constexpr double variance = 0.5;
  const Complex belief(0.4, -0.6);
  double mass = 0;
  double power = 0;
  Complex sum = 0;
  for (int i = -60; i <= 60; ++i) {
    for (int j = -60; j <= 60; ++j) {
      const Complex z(i / 12.0, j / 12.0);
      const double weight = std::exp(-std::norm(z - belief) / variance - std::norm(z) / noise) *
                            std::cyl_bessel_i(0.0, 2 * y * std::abs(z) / noise);
      mass += weight;
      sum += weight * z;
      power += weight * std::norm(z);
    }
  }
  check_same<Complex>(Magnitude{noise}.posterior(y, belief, variance),
                      {sum / mass, power / mass - std::norm(sum / mass)});
}

/// Hides a built-in channel's type, as a user's own channel would be.
template <class C>
struct Disguised {
  static constexpr bool complex_signals = true;
  C inner;
  template <DoubleNumber Z>
  [[nodiscard]] ChannelPosterior<Z> posterior(Z y, Z mean, double variance) const {
    return inner.posterior(y, mean, variance);
  }
  template <DoubleNumber Z>
  [[nodiscard]] Z sample(Z z, Random& random) const {
    return inner.sample(z, random);
  }
};

TEST_CASE("The integrated information of each channel matches its sampled one") {
  const auto check = []<class C>(const C& channel) {
    for (const Field field : {Field::real, Field::complex}) {
      CHECK_THAT(channel_information(Disguised<C>{channel}, 0.8, 0.3, field),
                 WithinRel(channel_information(channel, 0.8, 0.3, field), 0.03));
    }
  };
  check(Awgn{0.1});
  check(Magnitude{0.1});
  check(Sign{0.1});
  check(Quantizer::uniform(3, 0.5));
  CHECK_THAT(channel_information(Sign{}, 0, 1), WithinRel(2 / std::numbers::pi, 1e-12));
}

TEST_CASE("Channels refuse impossible settings") {
  CHECK_THROWS_WITH(Quantizer({0.0, 2.0, 1.0}), ContainsSubstring("thresholds[2] is 1 after 2"));
  CHECK_THROWS_WITH(Quantizer({0.0, 0.0}), ContainsSubstring("must increase"));
  CHECK_THROWS_WITH(Quantizer({std::nan("")}), ContainsSubstring("thresholds[0] must be finite"));
  CHECK_THROWS_WITH(Quantizer(std::vector<double>{}), ContainsSubstring("number of thresholds"));
  CHECK_THROWS_WITH(Quantizer::uniform(40, 1), ContainsSubstring("bits"));
  CHECK_THROWS_WITH(Magnitude{-1}, ContainsSubstring("noise_variance"));
  CHECK_THROWS_WITH(Sign{}.posterior(1, 0.0, 0), ContainsSubstring("variance"));
}

auto phase_evolution(double oversampling, Field field) {
  constexpr Index cols = 100'000'000;
  return GampEvolution{Spectrum::marchenko_pastur(std::lround(oversampling * cols), cols, field),
                       Magnitude{}, Gaussian{}};
}

bool recovers_exactly(double oversampling, Field field) {
  auto evolution = phase_evolution(oversampling, field);
  evolution.reset(predict_spectral(oversampling, field).overlap);
  return run(evolution, {.max_iterations = 5000}).mse < 1e-8;
}

/// The largest M / N at which some MSE is a fixed point, by ternary search.
double exact_threshold(Field field) {
  const auto stalls_at = [&](double mse) {
    return (1 - mse) / (mse * channel_information(Magnitude{}, 1 - mse, mse, field));
  };
  double lower = 1e-4;
  double upper = 0.9;
  while (upper - lower > 1e-6) {
    const double third = (upper - lower) / 3;
    stalls_at(lower + third) < stalls_at(upper - third) ? lower += third : upper -= third;
  }
  return stalls_at(lower);
}

TEST_CASE("Spectral predictions, state evolution and thresholds match the reference table") {
  auto evolution = phase_evolution(1, Field::real);
  for (const auto& row : test::read_reference("phase_retrieval.csv")) {
    const std::string& quantity = row.text("quantity");
    const std::string& name = row.text("preprocessing");
    const double value = row.number("value");
    const Field field = row.text("field") == "real" ? Field::real : Field::complex;
    const Preprocessing kind = name == "optimal"    ? Preprocessing::optimal
                               : name == "trimming" ? Preprocessing::trimming
                                                    : Preprocessing::mondelli_montanari;
    CAPTURE(quantity, name, row.text("field"), row.text("delta"), row.text("t"));
    if (quantity == "exact_recovery_delta") {
      CHECK_THAT(exact_threshold(field), WithinAbs(value, 1e-8));
      CHECK(recovers_exactly(value * 1.005, field));
      CHECK_FALSE(recovers_exactly(value * 0.995, field));
    } else if (quantity == "weak_recovery_delta") {
      CHECK(predict_spectral(value * 1.001, field, kind).overlap > 0);
      CHECK(predict_spectral(value * 0.999, field, kind).overlap == 0);
    } else if (quantity != "gamp_mse") {
      const SpectralPrediction law = predict_spectral(row.number("delta"), field, kind);
      const double found = quantity == "overlap2" ? law.overlap
                           : quantity == "lambda" ? law.root
                                                  : law.eigenvalue;
      CHECK_THAT(found, WithinAbs(value, 1e-8 * (1 + value)));
    } else {
      if (row.number("t") == 0) {
        evolution = phase_evolution(row.number("delta"), field);
        evolution.reset(predict_spectral(row.number("delta"), field, kind).overlap);
      } else {
        evolution.step();
      }
      CHECK_THAT(evolution.mse(), WithinRel(value, 1e-7));
    }
  }
}

}  // namespace channel_test
