#include <bit>
#include <cmath>
#include <complex>
#include <vector>

#include <oamp/core/concepts.hpp>
#include <oamp/core/random.hpp>
#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/constellation.hpp>

#include "support/catch.hpp"
#include "support/reference.hpp"

namespace oamp::constellation_test {

using Complex = std::complex<double>;

static_assert(Denoiser<Bpsk, float> && Denoiser<Bpsk, Complex> && PosteriorMean<Bpsk>);
static_assert(Denoiser<Constellation, std::complex<float>> && Separable<Constellation>);

struct Posterior {
  Complex mean;
  double variance = 0;
};

template <Number S, class D>
Posterior posterior_of(const D& denoiser, S r, double variance) {
  Vector<S> out(1);
  const double slope = denoiser.denoise(Vector<S>::Constant(1, r), variance, out);
  return {Complex(out[0]), slope * variance};
}

/// Bayes' rule as written, for complex noise.
Posterior plain_posterior(const SignalLaw& law, Complex r, double variance) {
  double total = 0;
  double power = 0;
  Complex sum = 0;
  for (const auto& mass : law.components()) {
    const double weight = mass.weight * std::exp(-std::norm(r - mass.mean) / variance);
    total += weight;
    sum += weight * mass.mean;
    power += weight * std::norm(mass.mean);
  }
  return {sum / total, power / total - std::norm(sum / total)};
}

TEST_CASE("BPSK and 16-QAM posteriors match the reference table") {
  const Constellation qam = Constellation::qam(16);
  int checked = 0;
  for (const auto& row : test::read_reference("denoisers.csv")) {
    const Complex r(row.number("r_re"), row.number("r_im"));
    const double variance = row.number("tau2");
    std::vector<Posterior> results;
    if (row.text("prior") == "bpsk") {
      results = {posterior_of(Bpsk{}, r.real(), variance),
                 posterior_of(Constellation::bpsk(), r.real(), variance),
                 posterior_of(Bpsk{}, r + Complex(0, 3), 2 * variance)};
    } else if (row.text("prior") == "qam16") {
      results = {posterior_of(qam, r, variance)};
    }
    const Complex mean(row.number("mean_re"), row.number("mean_im"));
    for (const Posterior& result : results) {
      CAPTURE(row.text("prior"), r, variance);
      CHECK(std::abs(result.mean - mean) <= 1e-9 * (std::abs(mean) + 1e-5));
      CHECK(std::abs(result.variance - row.number("variance")) <=
            1e-9 * row.number("variance") + 1e-300);
      ++checked;
    }
  }
  CHECK(checked > 300);
}

TEST_CASE("BPSK is tanh at any power and length, and saturates exactly") {
  const double amplitude = GENERATE(1e-9, 1.0, 1e9);
  const Bpsk bpsk{amplitude * amplitude};
  const Index size = GENERATE(1, 16, 37);
  const Eigen::VectorXd unit = Random(1).normal(size, 1);
  const Eigen::ArrayXd expected = (unit.array() / 0.5).tanh();
  const Eigen::VectorXf r = (amplitude * unit).cast<float>();
  Eigen::VectorXf out(size);

  const double slope = bpsk.denoise(r, 0.5 * amplitude * amplitude, out);
  CHECK((out.cast<double>().array() / amplitude - expected).abs().maxCoeff() < 1e-6);
  CHECK_THAT(slope, WithinRel((1 - expected.square()).sum() / 0.5, 1e-5));

  for (const double variance : {0.0, 1e-12}) {
    CHECK(bpsk.denoise(r, variance * amplitude * amplitude, out) == 0);
    CHECK((out.array() == static_cast<float>(amplitude) * r.array().sign()).all());
  }
  CHECK(std::isnan(posterior_of(bpsk, std::nan(""), 1.0).mean.real()));
}

TEST_CASE("Every kind of constellation follows Bayes' rule") {
  const Constellation constellation =
      GENERATE(Constellation::qpsk(), Constellation::qam(256), Constellation::psk(8),
               Constellation({0.0, 1.0, 3.0}, {5, 2, 1}),
               Constellation({{2, 1}, {0, -1}, {-1, 0.5}}, {1, 2, 3}));
  const Eigen::VectorXcd r = Random(2).normal<Complex>(21, 1);
  Eigen::VectorXcd out(r.size());
  const double slope = constellation.denoise(r, 0.3, out);
  double variance = 0;
  for (Index i = 0; i < r.size(); ++i) {
    const Posterior expected = plain_posterior(constellation.law(), r[i], 0.3);
    CHECK(std::abs(out[i] - expected.mean) < 1e-12);
    variance += expected.variance;
  }
  CHECK_THAT(slope * 0.3, WithinRel(variance, 1e-10));
}

TEST_CASE("QAM has the labels of TS 38.211") {
  const Constellation qam = Constellation::qam(64);
  for (Index label = 0; label < 64; ++label) {
    const auto s = [&](int bit) { return 1.0 - 2.0 * double((label >> (5 - bit)) & 1); };
    const Complex expected(s(0) * (4 - s(2) * (2 - s(4))), s(1) * (4 - s(3) * (2 - s(5))));
    CHECK(std::abs(qam.point(label) - expected / std::sqrt(42.0)) < 1e-15);
  }
}

TEST_CASE("QAM and PSK have unit energy, and nearest neighbours differ in one bit") {
  const Constellation constellation =
      GENERATE(Constellation::bpsk(), Constellation::qpsk(), Constellation::qam(16),
               Constellation::qam(1024), Constellation::psk(4), Constellation::psk(32));
  CHECK_THAT(constellation.law().power(), WithinRel(1.0, 1e-13));
  const auto& points = constellation.points();
  const double gap = std::abs(points[0] - points[1]);
  int most_flips = 0;
  for (std::size_t a = 0; a < points.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      if (std::abs(points[a] - points[b]) > 1.001 * gap) continue;
      most_flips = std::max(most_flips, std::popcount(a ^ b));
    }
  }
  CHECK(most_flips == 1);
}

TEST_CASE("Bad constellations are refused") {
  CHECK_THROWS_WITH(Constellation::qam(32), ContainsSubstring("but is 32"));
  CHECK_THROWS_WITH(Constellation::psk(6), ContainsSubstring("but is 6"));
  CHECK_THROWS_WITH(Constellation({1.0, 2.0, 1.0}), ContainsSubstring("points 0 and 2"));
  CHECK_THROWS_WITH(Constellation({1.0, std::nan("")}), ContainsSubstring("points(1)"));
  CHECK_THROWS_WITH(Constellation({1.0, 2.0}, {1, 0}), ContainsSubstring("probabilities"));
  CHECK_THROWS_WITH(Constellation({1.0, 2.0, 3.0}).bits_per_symbol(), ContainsSubstring("is 3"));
  CHECK_THROWS_WITH(posterior_of(Constellation::qpsk(), 1.0, 1.0), ContainsSubstring("complex"));
  CHECK_THROWS_WITH(Bpsk{-1}, ContainsSubstring("signal_power"));
}

}  // namespace oamp::constellation_test
