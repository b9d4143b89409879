// A banded channel, set up and solved.
#include <benchmark/benchmark.h>

#include <complex>
#include <numbers>
#include <vector>

#include <oamp/denoisers/constellation.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/solvers/oamp.hpp>

namespace oamp::banded_bench {

using Complex = std::complex<double>;

/// Six paths of equal power over a cyclic block, each with its own delay and Doppler shift.
Eigen::SparseMatrix<Complex> channel(Index size, Random& random) {
  std::vector<Eigen::Triplet<Complex>> entries;
  for (const Index delay : {0, 1, 3, 6, 10, 15}) {
    const double cycles = 8 * random.uniform() - 4;
    const double phase = random.uniform();
    for (Index i = 0; i < size; ++i) {
      const double angle = 2 * std::numbers::pi * (phase + cycles * detail::ratio(i, size));
      entries.emplace_back(i, (i + size - delay) % size, std::polar(std::sqrt(1.0 / 6), angle));
    }
  }
  Eigen::SparseMatrix<Complex> a(size, size);
  a.setFromTriplets(entries.begin(), entries.end());
  return a;
}

/// `prepare`, and ten steps of OAMP on QPSK at 12 dB.
void banded(benchmark::State& state) {
  Random random(1);
  const auto a = channel(state.range(0), random);
  const auto qpsk = Constellation::qam(4);
  const double noise_variance = noise_variance_at(12, a.rows(), a.cols());
  const Vector<Complex> x = draw_signal<Complex>(qpsk.law(), a.cols(), random);
  const Vector<Complex> y = measure(a, x, noise_variance, random);
  Result<Matrix<Complex>> result;
  for ([[maybe_unused]] auto _ : state) {
    Oamp solver{prepare(a), Lmmse{}, qpsk};
    solver.reset(y, {.noise_variance = noise_variance});
    result = run(solver, {.max_iterations = 10, .tolerance = 0});
  }
  state.counters["mse_db"] = decibels(mean_squared_error(result.estimate, x));
}

BENCHMARK(banded)
    ->Name("scaling/banded")
    ->Arg(4096)
    ->Arg(40960)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace oamp::banded_bench
