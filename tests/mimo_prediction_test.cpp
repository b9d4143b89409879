#include <cmath>
#include <complex>
#include <numbers>

#include <oamp/detection/error_rate.hpp>
#include <oamp/detection/mimo_detector.hpp>
#include <oamp/evolution/oamp_evolution.hpp>
#include <oamp/linear/prepare.hpp>
#include <oamp/simulate/mimo_frames.hpp>
#include <oamp/solvers/amp.hpp>
#include <oamp/solvers/oamp.hpp>

#include "support/catch.hpp"
#include "support/reference.hpp"

namespace oamp::mimo_prediction_test {

TEST_CASE("The MMSE of QPSK and 16-QAM matches the reference table") {
  int checked = 0;
  for (const auto& row : test::read_reference("scalar_mse.csv")) {
    if (row.text("prior") != "qpsk" && row.text("prior") != "qam16") continue;
    const Constellation qam = Constellation::qam(row.text("prior") == "qpsk" ? 4 : 16);
    const double variance = row.number("tau2");
    const DenoiserMoments moments = denoiser_moments(qam, qam.law(), variance, Field::complex);
    CAPTURE(row.text("prior"), variance);
    CHECK(std::abs(moments.mse - row.number("mmse")) <= 1e-8 * row.number("mmse") + 1e-280);
    CHECK(std::abs(moments.slope * variance - moments.mse) <= 1e-7 * moments.mse + 1e-280);
    ++checked;
  }
  CHECK(checked == 70);
}

TEST_CASE("Integrating by axis agrees with integrating over the plane, under any law") {
  const Constellation square = Constellation::qpsk();
  const Constellation same_points(square.points());
  REQUIRE((square.splits_by_axis() && !same_points.splits_by_axis()));
  const SignalLaw law({{2, {0.7, -0.2}, 0}, {1, {-0.5, 1}, 0.3}});
  const DenoiserMoments fast = denoiser_moments(square, law, 0.4, Field::complex);
  const DenoiserMoments slow = denoiser_moments(same_points, law, 0.4, Field::complex);
  CHECK_THAT(fast.mse, WithinRel(slow.mse, 1e-7));
  CHECK_THAT(fast.slope, WithinRel(slow.slope, 1e-7));
  CHECK_THAT(fast.error_signal, WithinRel(slow.error_signal, 1e-7));
}

TEST_CASE("Symbol error rates match their closed forms") {
  const double variance = GENERATE(0.003, 0.05, 2.0);
  const auto tail = [](double z) { return std::erfc(z / std::numbers::sqrt2) / 2; };
  const double deviation = std::sqrt(variance);
  CHECK_THAT(symbol_error_rate(Constellation::bpsk(), variance, Field::real),
             WithinRel(tail(1 / deviation), 1e-4));

  const Constellation qam = Constellation::qam(16);
  const double per_axis = 1.5 * tail(std::sqrt(0.2) / deviation);
  CHECK_THAT(symbol_error_rate(qam, variance), WithinRel(per_axis * (2 - per_axis), 1e-12));
  CHECK_THAT(symbol_error_rate(Constellation(qam.points()), variance),
             WithinRel(per_axis * (2 - per_axis), 1e-4));

  // Odds of 9 to 1 move the threshold towards the rare point, and at low SNR past it.
  const double threshold = -variance * std::log(9.0) / 2;
  CHECK_THAT(
      symbol_error_rate(Constellation({1.0, -1.0}, {9, 1}), variance, Field::real),
      WithinRel(0.9 * tail((1 - threshold) / deviation) + 0.1 * tail((1 + threshold) / deviation),
                1e-4));
}

TEST_CASE("At 256 x 128 the detector and both solvers follow state evolution") {
  const Constellation qam = Constellation::qam(16);
  const auto frames = draw_mimo_frames<double>({256, 128, 12}, qam, 96, 1);
  const double n0 = frames.noise_variance;
  const Spectrum spectrum = Spectrum::marchenko_pastur(256, 128, Field::complex);
  OampEvolution evolution{spectrum, Lmmse{}, qam};
  evolution.reset(qam.law(), {.noise_variance = n0});
  const Prediction prediction = run(evolution);

  // About 350 errors: 20% is three standard deviations, given that they come in bursts.
  const auto result = MimoDetector<double>{qam}.detect(frames.channels, frames.y, {n0});
  CHECK_THAT(frames.symbol_errors(result).mean() / 128,
             WithinRel(symbol_error_rate(qam, prediction.input_variance), 0.2));
  CHECK_THAT((result.equalized - frames.symbols).cwiseAbs2().mean(),
             WithinRel(prediction.input_variance, 0.05));

  // The general solvers take the same constellation, here with one channel for all the frames.
  const Eigen::MatrixXcd& h = frames.channels.front();
  const Eigen::MatrixXcd y = h.lazyProduct(frames.symbols) +
                             std::sqrt(n0) * Random(2).normal<std::complex<double>>(256, 96);
  const auto input_error = [&](auto solver) {
    solver.reset(y, {.noise_variance = n0});
    return (run(solver, {.max_iterations = 15}).input - frames.symbols).cwiseAbs2().mean();
  };
  CHECK_THAT(input_error(Oamp{prepare(h), Lmmse{}, qam}),
             WithinRel(prediction.input_variance, 0.1));
  CHECK_THAT(input_error(Amp{h, qam}), WithinRel(prediction.input_variance, 0.1));
}

}  // namespace oamp::mimo_prediction_test
