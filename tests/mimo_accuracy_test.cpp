// The hidden cases, tagged [mimo-tables], print the tables of docs/mimo.md.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <iomanip>
#include <iostream>
#include <numbers>

#include <oamp/detection/mimo_detector.hpp>
#include <oamp/simulate/mimo_frames.hpp>

#include "support/catch.hpp"
#include "support/mimo.hpp"
#include "support/mimo_reference.hpp"

namespace oamp::mimo_test {

double errors_of_plain_ep(const MimoFrames<float>& frames) {
  Index errors = 0;
  for (Index k = 0; k < frames.y.cols(); ++k) {
    const Eigen::VectorXcd decided =
        test::plain_ep(frames.channels[std::size_t(k)].cast<Complex>(),
                       frames.y.col(k).cast<Complex>(), frames.noise_variance);
    errors += ((decided - frames.symbols.col(k).cast<Complex>()).array().abs() > 0.1).count();
  }
  return double(errors);
}

MimoResult<float> exhaustive_map(const MimoFrames<float>& frames, const Constellation& points) {
  MimoResult<float> result{.llr = Eigen::MatrixXf(frames.bits.rows(), frames.bits.cols())};
  for (Index k = 0; k < frames.y.cols(); ++k) {
    result.llr.col(k) =
        test::exhaustive_llr(points, frames.channels[std::size_t(k)].cast<Complex>(),
                             frames.y.col(k).cast<Complex>(), frames.noise_variance)
            .cast<float>();
  }
  return result;
}

/// Each LLR, with the sign that makes it positive when it is right.
Eigen::ArrayXXd margins(const MimoFrames<float>& frames, const MimoResult<float>& result) {
  return result.llr.array().cast<double>() * (1 - 2 * frames.bits.cast<double>());
}

/// The mean of -log2 P(the bit sent): what a decoder has left to find, in bits.
double cross_entropy(const Eigen::ArrayXXd& margin) {
  return ((-margin).max(0) + (-margin.abs()).max(-50).exp().log1p()).mean() / std::numbers::ln2;
}

/// Among bits with |LLR| in [low, high): the errors made, and the errors that the LLRs foretell.
std::array<double, 2> errors_in_bin(const Eigen::ArrayXXd& margin, double low, double high) {
  const Eigen::ArrayXXd inside = (margin.abs() >= low && margin.abs() < high).cast<double>();
  return {(inside * (margin < 0).cast<double>()).sum(),
          (inside / (1 + margin.abs().min(50).exp())).sum()};
}

/// The mean difference in P(bit 0).
double probability_gap(const MimoResult<float>& a, const MimoResult<float>& b) {
  return ((a.llr.array() / 2).tanh() - (b.llr.array() / 2).tanh()).cast<double>().abs().mean() / 2;
}

MimoResult<float> uncalibrated(const MimoFrames<float>& frames, MimoMethod method) {
  return MimoDetector<float>{qam16(), {.method = method, .calibrate = false}}.detect(
      frames.channels, frames.y, {frames.noise_variance});
}

TEST_CASE("With H = I, BPSK and QPSK have their closed-form LLRs") {
  const MimoMethod method = GENERATE(automatic, search, oamp, lmmse);
  const double n0 = GENERATE(1e-3, 0.4, 30.0);
  CAPTURE(method, n0);
  const Eigen::MatrixXcd y = Random(1).normal<Complex>(3, 21);
  const auto identity = Eigen::Matrix3cd::Identity();

  // This y is no signal plus noise of that variance, so the detector is told to believe it.
  const MimoSettings settings{.method = method, .raise_noise = false};
  const auto bpsk = MimoDetector<double>{Constellation::bpsk(), settings}.detect(identity, y, {n0});
  CHECK(difference(bpsk.llr, 4 * y.real() / n0) < 1e-9);
  CHECK(bpsk.symbols == y.real().cwiseSign().cast<Complex>());

  const auto qpsk = MimoDetector<double>{Constellation::qpsk(), settings}.detect(identity, y, {n0});
  const auto parts = Eigen::MatrixXd::Map(reinterpret_cast<const double*>(y.data()), 6, 21);
  CHECK(difference(qpsk.llr, std::sqrt(8.0) * parts / n0) < 1e-9);
  CHECK(qpsk.equalized.isApprox(y, 1e-9));
  CHECK(qpsk.error_variance.isApproxToConstant(n0, 1e-9));
}

TEST_CASE("One stream gets the exact extrinsic LLRs of any constellation") {
  const Constellation constellation = GENERATE(
      Constellation::qam(64), Constellation::qam(1024), Constellation::psk(8),
      Constellation({-30.0, -10.0, 20.0, 70.0}), Constellation({{1, 2}, {0, -1}, {3, 3}, {-2, 0}}));
  const MimoMethod method = GENERATE(search, ep, oamp, lmmse);
  CAPTURE(constellation.size(), method);
  const auto frames = draw_mimo_frames<double>({3, 1, 8}, constellation, 5, 2);
  const Eigen::MatrixXd prior = 2 * Random(3).normal(constellation.bits_per_symbol(), 5);
  const auto result = MimoDetector<double>{constellation, {method}}.detect(
      frames.channels, frames.y, {.noise_variance = frames.noise_variance, .prior_llr = &prior});
  for (Index k = 0; k < 5; ++k) {
    const Eigen::VectorXd exact =
        test::exhaustive_llr(constellation, frames.channels[std::size_t(k)], frames.y.col(k),
                             frames.noise_variance, prior.col(k));
    CHECK(difference(result.llr.col(k), exact - prior.col(k)) < 1e-8);
  }
}

TEST_CASE("The linear stages match an explicit inverse at any shape") {
  const auto [antennas, streams] =
      GENERATE(table<Index, Index>({{1, 1}, {2, 2}, {5, 3}, {4, 7}, {9, 9}, {33, 18}}));
  CAPTURE(antennas, streams);
  const auto frames = draw_mimo_frames<double>({antennas, streams, 15, 0.5}, qam16(), 11, 4);
  const auto each = detect(frames, lmmse);
  const auto shared = MimoDetector<double>{qam16(), {.method = oamp, .iterations = 1}}.detect(
      frames.channels, frames.y, {frames.noise_variance});
  for (Index k = 0; k < 11; ++k) {
    const Eigen::MatrixXd h = test::real_form(frames.channels[std::size_t(k)]);
    Eigen::MatrixXd gram = h.transpose() * h;
    gram.diagonal().array() += frames.noise_variance;
    const Eigen::MatrixXd filter = test::inverse_of(gram) * h.transpose();
    const Eigen::ArrayXd gain = Eigen::MatrixXd(filter * h).diagonal();
    const Eigen::ArrayXd biased = filter * test::real_form(frames.y.col(k)).col(0);
    CHECK(difference(test::real_form(each.equalized.col(k)).col(0), biased / gain) < 1e-10);
    CHECK(difference(each.error_variance.col(k), 1 / gain.head(streams) - 1) < 1e-10);
    CHECK(difference(test::real_form(shared.equalized.col(k)).col(0), biased / gain.mean()) <
          1e-10);
    CHECK_THAT(shared.error_variance(0, k), WithinRel(1 / gain.mean() - 1, 1e-10));
  }
}

TEST_CASE("EP makes no more errors than plain EP, and the default far fewer") {
  const MimoLink link =
      GENERATE(MimoLink{8, 8, 19}, MimoLink{8, 8, 26, 0.7}, MimoLink{16, 16, 29, 0.7});
  const auto frames = draw_mimo_frames<float>(link, qam16(), 1000, 5);
  const double plain = errors_of_plain_ep(frames);
  CHECK(plain > 100);
  CHECK(frames.symbol_errors(detect(frames, ep)).sum() <= 1.1 * plain);
  CHECK(frames.symbol_errors(detect(frames, automatic)).sum() <= plain / 2);
}

TEST_CASE("Every iterative method beats LMMSE, with every kind of constellation") {
  const auto [constellation, link] =
      GENERATE(table<Constellation, MimoLink>({{Constellation::bpsk(), {20, 32, 8}},
                                               {Constellation::qpsk(), {16, 20, 13}},
                                               {Constellation::psk(8), {24, 16, 15}},
                                               {Constellation::qam(64), {32, 16, 21}}}));
  const auto frames = draw_mimo_frames<float>(link, constellation, 200, 6);
  const double linear = frames.symbol_errors(detect(frames, lmmse, constellation)).sum();
  for (const MimoMethod method : {ep, oamp, amp}) {
    CAPTURE(constellation.size(), method);
    CHECK(frames.symbol_errors(detect(frames, method, constellation)).sum() < linear / 2);
  }
}

TEST_CASE("At 4 x 4 QPSK the default is near exhaustive MAP") {
  const Constellation qpsk = Constellation::qpsk();
  const auto frames = draw_mimo_frames<float>({4, 4, 8}, qpsk, 2000, 7);
  const auto result = detect(frames, automatic, qpsk);
  const auto exact = exhaustive_map(frames, qpsk);
  CHECK(frames.bit_errors(result).sum() < 1.25 * frames.bit_errors(exact).sum());
  CHECK(probability_gap(result, exact) < 0.05);
}

TEST_CASE("LLRs are calibrated, and calibration changes no decision") {
  const auto [method, link] = GENERATE(table<MimoMethod, MimoLink>({{ep, {8, 8, 19}},
                                                                    {ep, {16, 16, 27, 0.7}},
                                                                    {ep, {24, 8, 10}},
                                                                    {automatic, {4, 4, 22, 0.7}},
                                                                    {automatic, {8, 8, 19}},
                                                                    {automatic, {16, 16, 24, 0.7}},
                                                                    {automatic, {24, 8, 10}}}));
  const auto frames = draw_mimo_frames<float>(link, qam16(), 3000, 8);
  const auto result = detect(frames, method);
  REQUIRE(frames.bit_errors(result).sum() > 100);
  const Eigen::ArrayXXd margin = margins(frames, result);
  for (const auto& [low, high] : {std::pair{0, 1}, {1, 2}, {2, 4}}) {
    const auto errors = errors_in_bin(margin, low, high);
    const double ratio = errors[0] / errors[1];
    CAPTURE(link.antennas, ratio);
    // The calibration errs on the side of caution.
    CHECK((ratio > 0.25 && ratio < 2));
  }
  CHECK(margin.minCoeff() > -16);
  CHECK(cross_entropy(margin) < cross_entropy(margins(frames, detect(frames, lmmse))));

  const auto raw = uncalibrated(frames, method);
  CHECK(raw.symbols == result.symbols);
  if (method == automatic) return;  // A polish averages the LLRs, and may change a doubtful sign.
  CHECK(((raw.llr.array() < 0) == (result.llr.array() < 0)).all());
  CHECK((raw.llr.array().abs() >= result.llr.array().abs()).all());
}

TEST_CASE("Table: error rates and calibration on six links", "[.][mimo-tables]") {
  const MimoLink link =
      GENERATE(MimoLink{8, 8, 22}, MimoLink{8, 8, 30, 0.7}, MimoLink{16, 16, 21},
               MimoLink{16, 16, 30, 0.7}, MimoLink{64, 32, 15}, MimoLink{64, 32, 20, 0.7});
  const auto frames = draw_mimo_frames<float>(link, qam16(), 640'000 / link.streams, 100);
  const auto symbols = double(frames.symbols.size());
  const auto result = detect(frames, automatic);
  const double plain = errors_of_plain_ep(frames);
  CHECK(frames.symbol_errors(result).sum() <= 1.1 * plain);

  std::cout << std::setprecision(3) << link.antennas << 'x' << link.streams << ", "
            << link.correlation << ", " << link.snr_db << " dB\n  SER: default "
            << frames.symbol_errors(result).sum() / symbols << ", EP "
            << frames.symbol_errors(detect(frames, ep)).sum() / symbols << ", plain EP "
            << plain / symbols << ", OAMP "
            << frames.symbol_errors(detect(frames, oamp)).sum() / symbols << ", LMMSE "
            << frames.symbol_errors(detect(frames, lmmse)).sum() / symbols;
  const Eigen::ArrayXXd margin = margins(frames, result);
  std::cout << "\n  cross-entropy " << cross_entropy(margin) << ", uncalibrated "
            << cross_entropy(margins(frames, uncalibrated(frames, automatic)))
            << "\n  made / foretold:";
  for (const auto& [low, high] : {std::pair{0, 1}, {1, 2}, {2, 4}, {4, 8}, {8, 1'000'000}}) {
    const auto errors = errors_in_bin(margin, low, high);
    std::cout << " | " << std::lround(errors[0]) << " / " << std::lround(errors[1]);
  }
  std::cout << '\n';
}

}  // namespace oamp::mimo_test
