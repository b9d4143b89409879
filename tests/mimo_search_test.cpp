// The search, the choice among methods, and what both are for: small, uneven and estimated links.
#include <cmath>
#include <complex>
#include <cstddef>
#include <span>
#include <vector>

#include <oamp/detection/mimo_detector.hpp>
#include <oamp/simulate/exact_detection.hpp>
#include <oamp/simulate/mimo_frames.hpp>

#include "support/allocations.hpp"
#include "support/catch.hpp"
#include "support/mimo.hpp"
#include "support/mimo_reference.hpp"

namespace oamp::mimo_test {

double information(const MimoFrames<float>& frames, MimoMethod method,
                   const Constellation& constellation = qam16()) {
  return frames.information(detect(frames, method, constellation)).mean();
}

/// Frames with a constellation for each stream.
MimoFrames<float> mixed_frames(const MimoLink& link, const std::vector<Constellation>& streams,
                               Index count) {
  auto frames = draw_mimo_frames<float>(link, Constellation::qpsk(), count, 21);
  Index bits = 0;
  for (const Constellation& each : streams) bits += each.bits_per_symbol();
  frames.bits.resize(bits, count);
  Random random(22);
  for (Index k = 0; k < count; ++k) {
    for (Index i = 0, row = 0; const Constellation& each : streams) {
      const Index label = random.below(each.size());
      const std::complex<float> sent(each.point(label));
      frames.y.col(k) += (sent - frames.symbols(i, k)) * frames.channels[std::size_t(k)].col(i);
      frames.symbols(i++, k) = sent;
      for (int b = each.bits_per_symbol(); b-- > 0;) frames.bits(row++, k) = (label >> b & 1) != 0;
    }
  }
  return frames;
}

TEST_CASE("The information of LLRs is 0 for silence, and 1 for certainty") {
  const auto frames = draw_mimo_frames<float>({2, 2}, qam16(), 3, 1);
  const auto at = [&](float margin) {
    return frames.information({.llr = margin * (1 - 2 * frames.bits.cast<float>())}).mean();
  };
  CHECK_THAT(at(0), WithinAbs(0, 1e-12));
  CHECK_THAT(at(std::log(3.0F)), WithinAbs(1 + std::log2(0.75), 1e-6));
  CHECK_THAT(at(-std::log(3.0F)), WithinAbs(-1, 1e-6));
  CHECK_THAT(at(1e4), WithinAbs(1, 1e-12));
}

TEST_CASE("A spread of powers keeps their mean") {
  const auto frames = draw_mimo_frames<float>(
      {.antennas = 20'000, .streams = 3, .power_spread_db = 20}, qam16(), 1, 2);
  const Eigen::Array3f powers = frames.channels[0].colwise().squaredNorm();
  CHECK(((powers / (Eigen::Array3f(1, 0.1F, 0.01F) / 0.37F) - 1).abs() < 0.03F).all());
}

TEST_CASE("Exact detection agrees with trying every vector") {
  const auto [constellation, link] = GENERATE(table<Constellation, MimoLink>(
      {{qam16(), {3, 3, 14, 0.8}}, {Constellation::psk(8), {2, 3, 15}}}));
  const auto frames = draw_mimo_frames<double>(link, constellation, 20, 3);
  const auto exact = detect_exactly(frames, constellation);
  for (Index k = 0; k < 20; ++k) {
    const Eigen::ArrayXd expected = test::exhaustive_max_log(
        constellation, frames.channels[std::size_t(k)], frames.y.col(k), frames.noise_variance);
    CHECK(difference(exact.llr.col(k), expected.min(max_exact_llr).max(-max_exact_llr)) < 1e-9);
  }
  CHECK(((frames.symbol_errors(exact) > 0) == (frames.bit_errors(exact) > 0)).all());
  CHECK_THROWS_WITH(detect_exactly(draw_mimo_frames<float>({9, 9}, qam16(), 1, 1), qam16()),
                    ContainsSubstring("9 streams carry 36"));
}

TEST_CASE("On few streams the default tells as much as exact max-log") {
  const auto [order, link, count] =
      GENERATE(table<Index, MimoLink, Index>({{256, {2, 2, 34, 0.9}, 500},
                                              {16, {3, 3, 22, 0.8}, 1000},
                                              {16, {4, 4, 17}, 1000},
                                              {16, {4, 4, 24, 0.9}, 500},
                                              {64, {4, 4, 35, 0.9}, 200},
                                              {4, {2, 4, 15}, 1000},
                                              {16, {6, 6, 18}, 300}}));
  CAPTURE(order, link.antennas, link.streams);
  const Constellation qam = Constellation::qam(order);
  const auto frames = draw_mimo_frames<float>(link, qam, count, 4);
  const double exact = frames.information(detect_exactly(frames, qam)).mean();
  CHECK(information(frames, automatic, qam) > exact - 0.015);
  CHECK(information(frames, ep, qam) < exact - 0.03);
}

TEST_CASE(
    "The search is near exhaustive MAP with priors, and with a constellation for each stream") {
  const Constellation levels({-3.0, -1.0, 3.0, 1.0}, {1, 1, 1, 1});
  const Constellation bpsk = Constellation::bpsk();
  const auto streams = GENERATE_COPY(
      std::vector{qam16(), qam16(), qam16()},
      std::vector{Constellation::qpsk(), qam16(), bpsk, Constellation::qpsk()},
      std::vector{Constellation::psk(8), levels, qam16()}, std::vector{bpsk, levels, bpsk, levels});
  const float strength = GENERATE(0.0F, 2.5F);
  const auto frames = mixed_frames({3, std::ssize(streams), 12, 0.6}, streams, 100);
  const Eigen::MatrixXf prior =
      strength * (strength / 2 * (1 - 2 * frames.bits.cast<float>()) +
                  Random(5).normal<float>(frames.bits.rows(), 100).array());
  MimoResult<float> exact{.llr = -prior};
  for (Index k = 0; k < 100; ++k) {
    exact.llr.col(k).array() +=
        test::exhaustive_llr(streams, frames.channels[std::size_t(k)].cast<Complex>(),
                             frames.y.col(k).cast<Complex>(), frames.noise_variance,
                             prior.col(k).cast<double>())
            .cast<float>();
  }
  const auto result = MimoDetector<float>{streams, {search}}.detect(
      frames.channels, frames.y,
      {.noise_variance = frames.noise_variance, .prior_llr = strength > 0 ? &prior : nullptr});
  CAPTURE(frames.bits.rows(), strength);
  CHECK(((result.llr.array() / 2).tanh() - (exact.llr.array() / 2).tanh()).abs().mean() < 0.02);
}

TEST_CASE("Every method takes a constellation for each stream, at any scale") {
  const std::vector streams{Constellation::qam(64), Constellation::bpsk(), Constellation::psk(8),
                            Constellation(std::vector<Complex>{{2, 2}, {0, -2}}),
                            Constellation::qam(64)};
  const auto frames = mixed_frames({24, 5, 30}, streams, 40);
  const MimoMethod method = GENERATE(automatic, search, ep, oamp, amp, lmmse);
  CAPTURE(method);
  const auto result = MimoDetector<float>{streams, {method}}.detect(frames.channels, frames.y,
                                                                    {frames.noise_variance});
  CHECK(result.symbols == frames.symbols);
  CHECK(frames.bit_errors(result).sum() == 0);
  const Eigen::ArrayXf errors = (result.equalized - frames.symbols).cwiseAbs2().rowwise().mean();
  CHECK(errors.maxCoeff() < 0.01);
}

TEST_CASE("Prior LLRs of zero change nothing") {
  const Constellation qam = Constellation::qam(GENERATE(4, 16, 256));
  const MimoMethod method = GENERATE(search, ep, oamp);
  const auto frames = draw_mimo_frames<double>({4, 3, GENERATE(5.0, 25.0)}, qam, 16, 6);
  const Eigen::MatrixXd zero = Eigen::MatrixXd::Zero(frames.bits.rows(), 16);
  const auto informed = MimoDetector<double>{qam, {method}}.detect(
      frames.channels, frames.y, {.noise_variance = frames.noise_variance, .prior_llr = &zero});
  CAPTURE(qam.size(), method);
  // With priors the search meets its leaves in another order, and its sums are good to 0.05.
  CHECK(difference(informed.llr, detect(frames, method, qam).llr) <
        (method == search ? 0.05 : 1e-6));
}

TEST_CASE("The default is never worse than LMMSE") {
  const auto [link, count] = GENERATE(table<MimoLink, Index>({{{2, 2, 0, 0.9}, 2000},
                                                              {{4, 4, 8, 0.9}, 1000},
                                                              {{8, 8, 14, 0.9}, 300},
                                                              {{8, 8, 22, 0.9}, 300},
                                                              {{16, 16, 14}, 100},
                                                              {{100, 50, 4, 0, 6}, 16},
                                                              {{100, 50, 16, 0, 20}, 16},
                                                              {{100, 50, 10}, 16}}));
  CAPTURE(link.streams, link.snr_db);
  const auto frames = draw_mimo_frames<float>(link, qam16(), count, 7);
  // At the lowest SNRs the two tie, up to the sampling error.
  CHECK(information(frames, automatic) > information(frames, lmmse) - 0.002);
}

TEST_CASE("An estimated channel raises the noise, and does no harm at high SNR") {
  const auto [link, method] = GENERATE(table<MimoLink, MimoMethod>({{{4, 4, 60}, automatic},
                                                                    {{16, 16, 60}, automatic},
                                                                    {{16, 16, 60}, ep},
                                                                    {{100, 50, 60}, automatic}}));
  const Index count = 3200 / link.streams;
  auto frames = draw_mimo_frames<float>(link, qam16(), count, 8);
  const double error_db = link.antennas > link.streams ? 14 : link.streams > 4 ? 25 : 22;
  const double share = std::pow(10, -error_db / 10);
  Random random(9);
  for (auto& h : frames.channels) {
    h += float(std::sqrt(share / double(h.rows()))) *
         random.normal<std::complex<float>>(h.rows(), h.cols());
  }
  const auto with = [&, chosen = method](double noise_variance, bool raise) {
    MimoDetector<float> detector{qam16(), {.method = chosen, .raise_noise = raise}};
    return frames.information(detector.detect(frames.channels, frames.y, {noise_variance})).mean();
  };
  const double told = with(share * double(link.streams) / double(link.antennas), false);
  CAPTURE(link.streams, method, told);
  CHECK(with(frames.noise_variance, true) > told - 0.03);
  CHECK(with(frames.noise_variance, false) < told - 0.03);
}

TEST_CASE("What the default chooses for a problem does not depend on its neighbours") {
  const auto [link, count] = GENERATE(table<MimoLink, Index>(
      {{{4, 3, 2}, 48}, {{8, 2, 12}, 48}, {{8, 8, 20}, 48}, {{70, 50, 14, 0, 1.5}, 8}}));
  auto frames = draw_mimo_frames<float>(link, qam16(), count, 10);
  for (Index k = 0; k < count; k += 5) frames.y.col(k) *= 1.3F;  // These raise their noise.
  const auto together = detect(frames, automatic);
  MimoDetector<float> detector{qam16()};
  for (Index k = 0; k < count; ++k) {
    const auto alone = detector.detect(std::span(frames.channels).subspan(std::size_t(k), 1),
                                       frames.y.col(k), {frames.noise_variance});
    CAPTURE(link.streams, k);
    CHECK((alone.llr == together.llr.col(k) && alone.symbols == together.symbols.col(k)));
    CHECK(alone.equalized == together.equalized.col(k));
  }
}

TEST_CASE("With reused storage, detection allocates nothing") {
  const auto frames = draw_mimo_frames<float>({8, GENERATE(3, 8), 15}, qam16(), 8, 11);
  MimoDetector<float> detector{qam16()};
  MimoResult<float> result;
  const auto call = [&] {
    detector.detect(frames.channels, frames.y, {frames.noise_variance}, result);
  };
  call();
  CHECK(test::allocations_in(call) == 0);
}

}  // namespace oamp::mimo_test
