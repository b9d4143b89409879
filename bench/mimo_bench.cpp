#include <benchmark/benchmark.h>

#include <oamp/detection/mimo_detector.hpp>
#include <oamp/simulate/mimo_frames.hpp>

namespace oamp::mimo_bench {

// The baseline's settings. Its EP keeps 0.9 of each old site, which is part of that method.
const MimoSettings oamp_8{.method = MimoMethod::oamp, .iterations = 8, .damping = 1};
const MimoSettings ep_10{.method = MimoMethod::ep, .iterations = 10, .damping = 0.1};
const MimoSettings lmmse{.method = MimoMethod::lmmse};
const MimoLink tall{.antennas = 64, .streams = 32, .snr_db = 14};
const MimoLink square{.antennas = 16, .streams = 16, .snr_db = 22};
const MimoLink tiny{.antennas = 4, .streams = 4, .snr_db = 22};
const MimoLink large{.antennas = 256, .streams = 128, .snr_db = 14};
const MimoLink two_streams{.antennas = 4, .streams = 2, .snr_db = 14};

/// Times everything from separate 16-QAM channel matrices to symbols and LLRs.
template <std::floating_point Real>
void detect(benchmark::State& state, const MimoSettings& settings, const MimoLink& link,
            Index problems) {
  const Constellation qam = Constellation::qam(16);
  const auto frames = draw_mimo_frames<Real>(link, qam, problems, 4);
  MimoDetector<Real> detector{qam, settings};
  MimoResult<Real> result;
  for ([[maybe_unused]] auto _ : state) {
    detector.detect(frames.channels, frames.y, {.noise_variance = frames.noise_variance}, result);
    benchmark::ClobberMemory();
  }
  state.counters["ser"] = frames.symbol_errors(result).mean() / static_cast<double>(link.streams);
  state.counters["problems"] = static_cast<double>(problems);
  state.SetItemsProcessed(state.iterations() * problems);
}

template <std::floating_point Real = float>
void add(const char* name, const MimoSettings& settings, const MimoLink& link, Index problems) {
  benchmark::RegisterBenchmark(name, detect<Real>, settings, link, problems)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

const bool registered = [] {
  add("headline/mimo_64x32", oamp_8, tall, 4096);
  add("headline/mimo_16x16", oamp_8, square, 4096);
  add("headline/mimo_ep_64x32", ep_10, tall, 1024);
  add("headline/mimo_ep_16x16", ep_10, square, 1024);

  add("mimo/latency/oamp_64x32", oamp_8, tall, 1);
  add("mimo/latency/oamp_16x16", oamp_8, square, 1);
  add("mimo/latency/oamp_256x128", oamp_8, large, 1);
  add("mimo/latency/ep_64x32", ep_10, tall, 1);
  add("mimo/latency/ep_16x16", ep_10, square, 1);
  add("mimo/latency/ep_4x4", ep_10, tiny, 1);
  add("mimo/batch_of_7/oamp_64x32", oamp_8, tall, 7);
  add("mimo/batch_of_7/ep_16x16", ep_10, square, 7);
  add<double>("mimo/double/oamp_64x32", oamp_8, tall, 1024);
  add<double>("mimo/double/ep_16x16", ep_10, square, 1024);
  add("mimo/throughput/oamp_256x128", oamp_8, large, 64);
  add("mimo/throughput/ep_4x4", ep_10, tiny, 4096);
  add("mimo/throughput/lmmse_16x16", lmmse, square, 4096);
  add("mimo/throughput/lmmse_4x2", lmmse, two_streams, 4096);
  add("mimo/throughput/default_4x2", {}, two_streams, 4096);
  add("mimo/throughput/default_4x4", {}, tiny, 4096);
  add("mimo/throughput/default_16x16", {}, square, 1024);
  return true;
}();

}  // namespace oamp::mimo_bench
