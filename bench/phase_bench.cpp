#include <benchmark/benchmark.h>

#include <cmath>
#include <complex>

#include <oamp/retrieve_phase.hpp>
#include <oamp/simulate/ensembles.hpp>

namespace {

/// Noiseless complex magnitudes, M = 3 N, and a Gaussian signal of unit power.
void phase_retrieval(benchmark::State& state) {
  using Complex = std::complex<double>;
  constexpr oamp::Index cols = 1000;
  oamp::Random random(5);
  const oamp::Matrix<Complex> a = oamp::gaussian_matrix<Complex>(3 * cols, cols, random);
  const oamp::Vector<Complex> x = random.normal<Complex>(cols, 1).normalized() * std::sqrt(cols);
  oamp::Vector<Complex> z(a.rows());
  oamp::as_operator(a).apply(x, z);
  const oamp::Vector<double> magnitudes = z.cwiseAbs();

  oamp::Result<oamp::Vector<Complex>> result;
  for ([[maybe_unused]] auto pass : state) result = oamp::retrieve_phase(a, magnitudes);
  state.counters["mse"] = oamp::nmse_up_to_phase(result.estimate, x);
  state.counters["steps"] = result.iterations;
}

BENCHMARK(phase_retrieval)
    ->Name("headline/phase_retrieval")
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
