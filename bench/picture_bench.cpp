// A scan of N and of 10 N pixels, with nothing known.
#include <benchmark/benchmark.h>

#include <cmath>
#include <complex>

#include <oamp/convex/picture.hpp>
#include <oamp/operators/kspace.hpp>
#include <oamp/simulate/signals.hpp>

namespace oamp::picture_bench {

using Sample = std::complex<float>;

/// Shaded rings and stripes under a smooth phase. One coil, a quarter of k-space, and 40 dB.
void scan(benchmark::State& state) {
  const Index side = state.range(0);
  const auto from_centre = [side](Index i) { return 2 * detail::ratio(i, side) - 1; };
  Random random(1);
  const KSpace<Sample> a(Mask::NullaryExpr(side, side, [&](Index i, Index j) {
    const double radius = std::hypot(from_centre(i), from_centre(j)) / std::sqrt(2.0);
    return random.uniform() < 2.6 * std::pow(1 - radius, 4);
  }));
  const Vector<Sample> x = Vector<Sample>::NullaryExpr(a.cols(), [&](Index at) {
    const double v = from_centre(at % side);
    const double u = from_centre(at / side);
    const double rings = std::fmod(4 * std::hypot(u, 1.3 * v), 1.0);
    return Sample(std::polar(0.2 + 0.6 * rings + 0.1 * std::sin(40 * u * v), u + v * v));
  });
  const double power = x.squaredNorm() / static_cast<double>(a.cols());
  const Vector<Sample> y = measure(a, x, 1e-4 * power, random);
  detail::ConvexResult<Sample> result;
  for ([[maybe_unused]] auto _ : state) {
    result = detail::solve_picture<Sample>(as_operator(a), y, Picture{a.shape()}, {}, nullptr);
  }
  state.counters["nmse_db"] = decibels(mean_squared_error(result.estimate, x) / power);
  state.counters["steps"] = result.iterations;
  state.counters["trusted"] = result.trustworthy() ? 1 : 0;
}

BENCHMARK(scan)
    ->Name("scaling/picture")
    ->Arg(256)
    ->Arg(810)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace oamp::picture_bench
