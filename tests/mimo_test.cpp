#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <span>
#include <vector>

#include <oamp/detection/mimo_detector.hpp>
#include <oamp/simulate/mimo_frames.hpp>

#include "support/catch.hpp"
#include "support/mimo.hpp"

namespace oamp::mimo_test {

constexpr float infinite = std::numeric_limits<float>::infinity();

/// Replaces y by what the frames' channels, perhaps edited, give without noise.
void resend(MimoFrames<float>& frames) {
  Index k = 0;
  for (const auto& h : frames.channels) {
    frames.y.col(k) = h.lazyProduct(frames.symbols.col(k));
    ++k;
  }
}

TEST_CASE("Priors help, known bits included, and may be the result's own LLRs") {
  const MimoMethod method = GENERATE(automatic, search, ep, oamp, amp, lmmse);
  CAPTURE(method);
  const auto frames = draw_mimo_frames<float>({8, 8, 16}, qam16(), 300, 9);
  MimoDetector<float> detector{qam16(), {method}};
  MimoResult<float> result = detect(frames, method);
  const double without = frames.bit_errors(result).sum();

  const float strength = GENERATE(4.0F, infinite);
  result.llr = strength * (1 - 2 * frames.bits.cast<float>());
  detector.detect(frames.channels, frames.y,
                  {.noise_variance = frames.noise_variance, .prior_llr = &result.llr}, result);
  CHECK(result.llr.allFinite());
  // Extrinsic LLRs cannot beat the matched-filter bound, so some stay wrong.
  CHECK(frames.bit_errors(result).sum() > 0);
  CHECK(frames.bit_errors(result).sum() < without / 3);
  if (strength == infinite) CHECK(result.symbols == frames.symbols);
}

TEST_CASE("At high SNR, float gives finite LLRs of the right sign") {
  auto frames = draw_mimo_frames<float>({16, 4}, qam16(), 100, 10);
  resend(frames);
  frames.noise_variance = GENERATE(0.0, 1e-30, 1e-10);
  const MimoMethod method = GENERATE(automatic, search, ep, oamp, amp, lmmse);
  CAPTURE(frames.noise_variance, method);
  const auto result = detect(frames, method);
  CHECK(result.llr.allFinite());
  CHECK((result.llr.array() * (1 - 2 * frames.bits.cast<float>())).minCoeff() > 20);
  CHECK(result.symbols == frames.symbols);
  CHECK((result.error_variance.allFinite() && result.error_variance.minCoeff() > 0));
}

TEST_CASE("Lost streams get LLRs near zero") {
  const MimoMethod method = GENERATE(automatic, search, ep, oamp, amp, lmmse);
  auto frames = draw_mimo_frames<float>({12, 4}, Constellation::qpsk(), 3, 11);
  frames.noise_variance = GENERATE(0.0, 1e-3);
  CAPTURE(method, frames.noise_variance);
  frames.channels[0].setZero();
  frames.channels[1].col(2).setZero();
  // Two streams that cancel in the same channel could be any opposite pair.
  frames.channels[2].col(1) = frames.channels[2].col(0);
  frames.symbols(1, 2) = -frames.symbols(0, 2);
  resend(frames);

  const auto result = detect(frames, method, Constellation::qpsk());
  CHECK(result.status == std::vector(3, MimoStatus::detected));
  CHECK((result.llr.allFinite() && result.error_variance.allFinite()));
  CHECK(result.llr.col(0).cwiseAbs().maxCoeff() < 0.01);
  CHECK(result.llr.col(1).segment(4, 2).cwiseAbs().maxCoeff() < 0.01);
  CHECK(result.llr.col(2).head(4).cwiseAbs().maxCoeff() < 0.5);
  CHECK(result.symbols.row(3).tail(2) == frames.symbols.row(3).tail(2));
  CHECK(result.llr.bottomRightCorner(2, 2).cwiseAbs().minCoeff() > 20);
}

TEST_CASE("Extreme but finite problems give finite results") {
  const MimoLink link =
      GENERATE(MimoLink{1, 9}, MimoLink{3, 8}, MimoLink{8, 8, 0, 1}, MimoLink{20, 20, 0, 0.9999});
  auto frames = draw_mimo_frames<float>(link, qam16(), 40, 18);
  // Noise that the detector is not told of, and priors that contradict the truth.
  const Eigen::MatrixXf wrong = infinite * (2 * frames.bits.cast<float>() - 1);
  for (const MimoMethod method : {automatic, search, ep, oamp, amp, lmmse}) {
    if (method == search && link.streams > MimoDetector<float>::max_search_streams) continue;
    MimoDetector<float> detector{qam16(), {method}};
    for (const double n0 : {0.0, 1e-3, 1e6, 1e300}) {
      for (const Eigen::MatrixXf* prior : {&wrong, static_cast<const Eigen::MatrixXf*>(nullptr)}) {
        const auto result =
            detector.detect(frames.channels, frames.y, {.noise_variance = n0, .prior_llr = prior});
        CAPTURE(link.antennas, link.streams, method, n0, prior != nullptr);
        CHECK(std::count(result.status.begin(), result.status.end(), MimoStatus::detected) == 40);
        CHECK((result.equalized.allFinite() && result.error_variance.minCoeff() > 0));
        if (n0 > 1e100) CHECK(result.llr.cwiseAbs().maxCoeff() < 0.01);
      }
    }
  }
}

TEST_CASE("A problem's result does not depend on its batch, nor on non-finite neighbours") {
  const MimoMethod method = GENERATE(automatic, search, ep, oamp, amp, lmmse);
  auto frames = draw_mimo_frames<float>({7, 5, 15}, qam16(), 300, 12);
  const auto clean = detect(frames, method);
  frames.channels[3](6, 4) = {0, std::nanf("")};
  frames.channels[17](0, 0) = infinite;
  frames.y(2, 299) = -infinite;
  frames.channels[20].col(0).setZero();
  const auto result = detect(frames, method);

  MimoDetector<float> detector{qam16(), {method}};
  for (const Index k : {0, 2, 3, 4, 16, 17, 21, 298, 299}) {
    CAPTURE(method, k);
    const bool spoilt = k == 3 || k == 17 || k == 299;
    CHECK(result.status[std::size_t(k)] ==
          (spoilt ? MimoStatus::not_finite : MimoStatus::detected));
    CHECK(result.llr.col(k) == clean.llr.col(k) * (spoilt ? 0.0F : 1.0F));
    const auto alone = detector.detect(std::span(frames.channels).subspan(std::size_t(k), 1),
                                       frames.y.col(k), {frames.noise_variance});
    CHECK(alone.llr == result.llr.col(k));
  }
}

TEST_CASE("Units do not matter to the detector") {
  const MimoMethod method = GENERATE(search, ep, oamp, amp);
  auto frames = draw_mimo_frames<float>({12, 4, 12}, qam16(), 20, 13);
  const auto expected = detect(frames, method);
  const float scale = GENERATE(1e-25F, 1e-9F, 1e9F, 1e25F);
  for (auto& h : frames.channels) h *= scale;
  frames.y *= scale;
  frames.noise_variance *= double{scale} * double{scale};
  CHECK(difference(detect(frames, method).llr.cast<double>(), expected.llr.cast<double>()) < 5e-3);
}

TEST_CASE("Channels may be fixed-size, a buffer in either order, or shared") {
  auto frames = draw_mimo_frames<double>({4, 3, 12}, qam16(), 37, 14);
  const MimoMethod method = GENERATE(ep, oamp);
  const MimoOptions<double> options{frames.noise_variance};
  MimoDetector<double> detector{qam16(), {method}};
  const Eigen::MatrixXd expected = detect(frames, method).llr;

  std::vector<Eigen::Matrix<Complex, 4, 3>> fixed;
  std::vector<Complex> by_columns;
  std::vector<Complex> by_rows;
  for (const auto& h : frames.channels) {
    fixed.emplace_back(h);
    for (const Complex entry : h.reshaped()) by_columns.push_back(entry);
    for (const Complex entry : h.reshaped<Eigen::RowMajor>()) by_rows.push_back(entry);
  }
  const Eigen::Matrix<Complex, -1, -1, Eigen::RowMajor> row_major = frames.y;
  const Eigen::MatrixXcd stacked = frames.y.replicate(2, 1);
  CHECK(detector.detect(fixed, row_major, options).llr == expected);
  CHECK(detector.detect(ChannelBuffer<double>(by_columns, 4, 3), stacked.bottomRows(4), options)
            .llr == expected);
  CHECK(detector.detect(ChannelBuffer<double, Eigen::RowMajor>(by_rows, 4, 3), frames.y, options)
            .llr == expected);

  frames.channels.assign(37, fixed[5]);
  CHECK(detector.detect(fixed[5], frames.y, options).llr == detect(frames, method).llr);
  CHECK(detector.detect(fixed[5], frames.y.leftCols(0), options).llr.cols() == 0);
}

TEST_CASE("Noise may differ by problem and be coloured") {
  const auto white = draw_mimo_frames<double>({6, 3, 10}, qam16(), 19, 15);
  const Eigen::MatrixXcd mixing = 1e3 * Random(16).normal<Complex>(6, 6);
  const Eigen::MatrixXcd covariance = mixing.lazyProduct(mixing.adjoint());
  auto frames = white;
  std::vector<double> variances;
  for (Index k = 0; k < 19; ++k) {
    const auto gain = double(k + 1);
    frames.channels[std::size_t(k)] = gain * mixing.lazyProduct(white.channels[std::size_t(k)]);
    frames.y.col(k) = gain * mixing.lazyProduct(white.y.col(k));
    variances.push_back(gain * gain * white.noise_variance);
  }
  const auto result = MimoDetector<double>{qam16()}.detect(
      frames.channels, frames.y, {.noise_variances = variances, .noise_covariance = &covariance});
  CHECK(difference(result.llr, detect(white, automatic).llr) < 1e-8);
}

TEST_CASE("Bad detection input is refused by name") {
  auto frames = draw_mimo_frames<float>({2, 2}, qam16(), 2, 17);
  MimoDetector<float> detector{qam16()};
  const auto refuses = [&](const MimoOptions<float>& options, const char* message) {
    CHECK_THROWS_WITH(detector.detect(frames.channels, frames.y, options),
                      ContainsSubstring(message));
  };
  const std::vector<float> variances{1, -2};
  Eigen::MatrixXf prior = Eigen::MatrixXf::Zero(8, 2);
  prior(3, 1) = std::nanf("");
  Eigen::MatrixXcf covariance{{1, 2}, {2, 1}};
  refuses({}, "give noise_variance");
  refuses({-1}, "noise_variance must be finite and not negative, but is -1");
  refuses({1, variances}, "not both");
  refuses({.noise_variances = variances}, "noise_variances[1]");
  refuses({.noise_variances = std::span(variances).first(1)}, "must be 2, but is 1");
  refuses({.noise_variance = 1, .prior_llr = &prior}, "prior_llr(3, 1)");
  prior.setZero(7, 2);
  refuses({.noise_variance = 1, .prior_llr = &prior}, "must be 8 x 2, but is 7 x 2");
  refuses({.noise_covariance = &covariance}, "positive definite");
  covariance(0, 1) = 0;
  refuses({.noise_covariance = &covariance}, "Hermitian");
  frames.channels[1].resize(2, 3);
  refuses({1}, "channels[1] must be 2 x 2, but is 2 x 3");
  frames.channels.pop_back();
  refuses({1}, "the number of channels");

  CHECK_THROWS_WITH(detector.detect(Eigen::MatrixXcf::Zero(2, 5000), frames.y, {1}),
                    ContainsSubstring("2 x 5000"));
  CHECK_THROWS_WITH(detector.detect(Eigen::MatrixXcf::Zero(3, 2), frames.y, {1}),
                    ContainsSubstring("3 x 2 and 2 x 2"));
  CHECK_THROWS_WITH(
      MimoDetector<float>(qam16(), {search}).detect(Eigen::MatrixXcf::Zero(2, 17), frames.y, {1}),
      ContainsSubstring("at most 16 streams, but a channel is 2 x 17"));
  CHECK_THROWS_WITH(
      MimoDetector<float>(std::vector(3, qam16())).detect(frames.channels[0], frames.y, {1}),
      ContainsSubstring("3 constellations, but a channel is 2 x 2"));
  CHECK_THROWS_WITH((MimoDetector<float>{qam16(), {.iterations = 0}}),
                    ContainsSubstring("iterations"));
  CHECK_THROWS_WITH((MimoDetector<float>{qam16(), {.damping = 2}}), ContainsSubstring("damping"));
}

}  // namespace oamp::mimo_test
