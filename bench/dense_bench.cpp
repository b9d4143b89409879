// The dense workloads of baseline.py, and state evolution.
#include <benchmark/benchmark.h>

#include <cmath>

#include <oamp/denoisers/bpsk.hpp>
#include <oamp/evolution/oamp_evolution.hpp>
#include <oamp/recover.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/solvers/amp.hpp>

namespace oamp::dense_bench {

constexpr Index rows = 2000;
constexpr Index cols = 4000;
constexpr Index batch = 256;
constexpr RunOptions twenty_steps{.max_iterations = 20, .tolerance = 0};
const BernoulliGaussian prior{0.2};
const double noise_variance = noise_variance_at(60, rows, cols);
/// The ratio of neighbouring singular values that makes the condition number exactly 5.
const double condition = std::pow(5.0, detail::ratio(rows, rows - 1));

struct Problem {
  Matrix<double> a;
  Matrix<double> x;
  Matrix<double> y;
};

const Problem& problem() {
  static const Problem made = [] {
    Random random(1);
    Problem p{geometric_matrix(condition, rows, cols, random),
              draw_signals(prior.law(), cols, batch, random),
              {}};
    p.y = measure(p.a, p.x, noise_variance, random);
    return p;
  }();
  return made;
}

Matrix<double> iterate(const System<double>& system, Index count) {
  Oamp solver{system, Lmmse{}, prior};
  solver.reset(problem().y.leftCols(count), {.noise_variance = noise_variance});
  return run(solver, twenty_steps).estimate;
}

/// Times `solve`, which returns estimates of the problem's first columns.
template <std::invocable<const Problem&> Solve>
void time_solve(benchmark::State& state, Solve solve) {
  const Problem& p = problem();
  Matrix<double> estimate;
  for ([[maybe_unused]] auto _ : state) estimate = solve(p);
  state.counters["mse"] = mean_squared_error(estimate, p.x.leftCols(estimate.cols()));
}

void cold(benchmark::State& state) {
  time_solve(state,
             [](const Problem& p) { return iterate(prepare(p.a, {.many_solves = false}), 1); });
}

void known_model(benchmark::State& state) {
  time_solve(state, [](const Problem& p) {
    return recover(p.a, p.y.col(0), prior, {.noise_variance = noise_variance}).estimate;
  });
}

void nothing_known(benchmark::State& state) {
  time_solve(state, [](const Problem& p) { return recover(p.a, p.y.col(0)).estimate; });
}

void prepared(benchmark::State& state, Index count) {
  static const System<double> system = prepare(problem().a);
  time_solve(state, [&](const Problem& /*p*/) { return iterate(system, count); });
}

/// Everything from the matrix on is timed, its single-precision copy included.
void amp(benchmark::State& state) {
  Random random(2);
  static const Matrix<double> a = gaussian_matrix(5324, 8192, random);
  random = Random(2, 1);
  const Vector<double> x = draw_signal(Bpsk{}.law(), a.cols(), random);
  const Vector<double> y = measure(a, x, noise_variance_at(14, a.rows(), a.cols()), random);
  Vector<double> estimate;
  for ([[maybe_unused]] auto _ : state) {
    Amp solver{a, Bpsk{}};
    solver.reset(y);
    estimate = run(solver, twenty_steps).estimate;
  }
  state.counters["ser"] = detail::ratio((estimate.array() * x.array() <= 0).count(), x.size());
}

void evolution(benchmark::State& state) {
  const Spectrum spectrum = geometric_spectrum(condition, rows, cols);
  double mse = 0;
  for ([[maybe_unused]] auto _ : state) {
    OampEvolution prediction{spectrum, Lmmse{}, prior};
    prediction.reset(prior.law(), {.noise_variance = noise_variance});
    mse = run(prediction, {.max_iterations = 50, .tolerance = 0}).mse;
  }
  state.counters["mse"] = mse;
}

const bool registered = [] {
  for (auto* workload : {benchmark::RegisterBenchmark("headline/dense_cold", cold),
                         benchmark::RegisterBenchmark("headline/dense_auto", known_model),
                         benchmark::RegisterBenchmark("headline/dense_blind", nothing_known),
                         benchmark::RegisterBenchmark("headline/dense_warm", prepared, 1),
                         benchmark::RegisterBenchmark("headline/dense_batch", prepared, batch),
                         benchmark::RegisterBenchmark("headline/amp_dense", amp),
                         benchmark::RegisterBenchmark("headline/se", evolution)}) {
    // Long enough that the first touch of fresh memory, which the baseline's median drops, is past.
    workload->MinTime(2)->UseRealTime()->Unit(benchmark::kMillisecond);
  }
  return true;
}();

}  // namespace oamp::dense_bench
