// Whole OAMP solves on partial transforms.
#include <benchmark/benchmark.h>

#include <cmath>

#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/solvers/oamp.hpp>

namespace oamp::transform_bench {

/// 20 undamped iterations at M = 0.35 N, 10% non-zeros and 50 dB, from y to an owned estimate.
template <class Transform>
void solve(benchmark::State& state, Index cols) {
  const Index rows = std::lround(0.35 * static_cast<double>(cols));
  const auto a = Transform::random(rows, cols, 3, {.flip_signs = false});
  const BernoulliGaussian prior{0.1};
  const double noise_variance = noise_variance_at(50, rows, cols);
  Random random(3);
  const Vector<double> x = draw_signal(prior.law(), cols, random);
  const Vector<double> y = measure(a, x, noise_variance, random);

  Result<Matrix<double>> result;
  for ([[maybe_unused]] auto _ : state) {
    Oamp solver{a, Lmmse{}, prior};
    solver.reset(y, {.noise_variance = noise_variance});
    result = run(solver, {.max_iterations = 20, .tolerance = 0});
  }
  state.counters["mse"] = mean_squared_error(result.estimate, x);
}

template <class Transform>
void add(const char* name, Index cols) {
  benchmark::RegisterBenchmark(name, solve<Transform>, cols)
      ->MinTime(1)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

const bool registered = [] {
  add<PartialDct<>>("headline/dct_8192", 8192);
  add<PartialDct<>>("headline/dct_1048576", 1 << 20);
  add<PartialHadamard<>>("headline/hadamard", 1 << 20);

  add<PartialDct<>>("scaling/dct/100000", 100000);
  add<PartialDct<>>("scaling/dct/1000000", 1000000);
  return true;
}();

}  // namespace oamp::transform_bench
