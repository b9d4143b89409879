// Partial transforms: their products, and whole OAMP solves on them.
#include <benchmark/benchmark.h>

#include <cmath>
#include <string>

#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/operators/partial_transform_2d.hpp>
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

/// A x and then A^H y, with 35% of the rows. `size` is a length or a `Shape`.
template <class Transform, class Size>
void add_products(const std::string& name, Size size, Index cols) {
  const auto products = [=](benchmark::State& state) {
    using S = typename Transform::Scalar;
    auto a = Transform::random(std::lround(0.35 * static_cast<double>(cols)), size, 3);
    const Vector<S> x = Random(3).normal<S>(cols, 1);
    Vector<S> y(a.rows());
    Vector<S> back(cols);
    for ([[maybe_unused]] auto _ : state) {
      a.apply(x, y);
      a.apply_adjoint(y, back);
      benchmark::ClobberMemory();
    }
  };
  benchmark::RegisterBenchmark(("product/" + name).c_str(), products)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

const bool registered = [] {
  add<PartialDct<>>("headline/dct_8192", 8192);
  add<PartialDct<>>("headline/dct_1048576", 1 << 20);
  add<PartialHadamard<>>("headline/hadamard", 1 << 20);

  add<PartialDct<>>("scaling/dct/100000", 100000);
  add<PartialDct<>>("scaling/dct/1000000", 1000000);

  for (const Index cols : {8192, 49152, 1000000}) {
    add_products<PartialDct<>>("dct_" + std::to_string(cols), cols, cols);
    add_products<PartialDft<>>("dft_" + std::to_string(cols), cols, cols);
  }
  for (const Shape shape : {Shape{512, 512}, Shape{320, 368}}) {
    const std::string size = std::to_string(shape.height) + "x" + std::to_string(shape.width);
    add_products<PartialDct2d<>>("dct_" + size, shape, shape.size());
    add_products<PartialDft2d<>>("dft_" + size, shape, shape.size());
  }
  return true;
}();

}  // namespace oamp::transform_bench
