// Problems that are never factorised: sparse matrices at N and 10 N, and the two routes compared.
#include <benchmark/benchmark.h>

#include <oamp/recover.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/simulate/sparse_ensemble.hpp>

namespace oamp::large_bench {

/// The error of the linear MMSE estimate on the true support.
double true_support_mse(const Eigen::SparseMatrix<double>& a, const Vector<double>& x,
                        const Vector<double>& y, double shift) {
  Eigen::SparseMatrix<double> pick(a.cols(), (x.array() != 0).count());
  for (Index j = 0, next = 0; j < x.size(); ++j) {
    if (x(j) != 0) pick.insert(j, next++) = 1;
  }
  const auto system = prepare(a * pick, {.route = Route::matrix_free});
  Vector<double> estimate = Vector<double>::Zero(pick.cols());
  for (int pass = 0; pass < 2; ++pass) {  // the second pass removes the inexact solve's error
    estimate += detail::ridge_estimate<double>(system, y - a * (pick * estimate), shift);
  }
  return mean_squared_error(pick * estimate, x);
}

/// M = N / 2, 50 entries a column, 10% non-zeros, 40 dB, and nothing known.
void sparse(benchmark::State& state) {
  const Index cols = state.range(0);
  Random random(1);
  const auto a = sparse_matrix(cols / 2, cols, 50, random);
  const double noise_variance = noise_variance_at(40, a.rows(), cols);
  const Vector<double> x = draw_signal(BernoulliGaussian{0.1}.law(), cols, random);
  const Vector<double> y = measure(a, x, noise_variance, random);
  Recovery<Vector<double>> result;
  for ([[maybe_unused]] auto _ : state) result = recover(a, y);
  state.counters["mse_db"] = decibels(mean_squared_error(result.estimate, x));
  state.counters["bound_db"] = decibels(true_support_mse(a, x, y, 0.1 * noise_variance));
  state.counters["steps"] = result.iterations;
  state.counters["trusted"] = result.trustworthy() ? 1 : 0;
}

/// Times `recover` with nothing known, and reports the error of its fit.
template <Measurement A>
void time_blind(benchmark::State& state, const A& a, const Vector<double>& x, double snr_db) {
  const Vector<double> z = a * x;
  Random random(2);
  const Vector<double> y =
      measure(a, x, z.squaredNorm() / double(z.size()) * std::pow(10, -snr_db / 10), random);
  Recovery<Vector<double>> result;
  for ([[maybe_unused]] auto _ : state) result = recover(a, y);
  state.counters["fit_db"] = decibels((a * result.estimate - z).squaredNorm() / z.squaredNorm());
  state.counters["trusted"] = result.trustworthy() ? 1 : 0;
}

/// A Gaussian blur of 17 taps, 3% non-zeros and 50 dB.
void sparse_blur(benchmark::State& state) {
  const Index size = state.range(0);
  Eigen::SparseMatrix<double> a(size, size);
  a.reserve(Eigen::VectorXi::Constant(size, 17));
  for (Index j = 0; j < size; ++j) {
    for (Index i = std::max<Index>(j - 8, 0); i < std::min(j + 9, size); ++i) {
      a.insert(i, j) = std::exp(-detail::square(double(i - j) / 1.5) / 2);
    }
  }
  Random random(1);
  time_blind(state, a, draw_signal(BernoulliGaussian{0.03}.law(), size, random), 50);
}

/// 600 rows, neighbouring columns correlated by 0.95, ten effects and 10 dB.
void wide_correlated(benchmark::State& state) {
  Random random(1);
  Matrix<double> a = random.normal(600, state.range(0));
  for (Index j = 1; j < a.cols(); ++j)
    a.col(j) = 0.95 * a.col(j - 1) + std::sqrt(1 - 0.95 * 0.95) * a.col(j);
  Vector<double> x = Vector<double>::Zero(a.cols());
  for (int effect = 0; effect < 10; ++effect) x(random.below(x.size())) = 1;
  time_blind(state, a, x, 10);
}

/// The problem of Figure 3 at a given condition number, set-up included.
void figure_3(benchmark::State& state, Route route) {
  Random random(1);
  const auto a = geometric_matrix(static_cast<double>(state.range(0)), 2000, 4000, random);
  const BernoulliGaussian prior{0.2};
  const double noise_variance = noise_variance_at(60, a.rows(), a.cols());
  const Vector<double> x = draw_signal(prior.law(), a.cols(), random);
  const Vector<double> y = measure(a, x, noise_variance, random);
  Recovery<Vector<double>> result;
  for ([[maybe_unused]] auto _ : state) {
    const auto system = prepare(a, {.many_solves = false, .route = route, .right_hand_sides = 1});
    result = recover(system, y, prior, {.noise_variance = noise_variance});
  }
  state.counters["mse_db"] = decibels(mean_squared_error(result.estimate, x));
  state.counters["steps"] = result.iterations;
}

const bool registered = [] {
  const auto timed = [](auto* entry) { entry->UseRealTime()->Unit(benchmark::kMillisecond); };
  timed(benchmark::RegisterBenchmark("scaling/sparse", sparse)->Arg(10000)->Arg(100000));
  timed(benchmark::RegisterBenchmark("scaling/sparse_blur", sparse_blur)->Arg(5000)->Arg(50000));
  timed(benchmark::RegisterBenchmark("scaling/wide_correlated", wide_correlated)
            ->Arg(4000)
            ->Arg(40000));
  for (const auto& [name, route] : {std::pair{"route/factorised", Route::factorised},
                                    {"route/matrix_free", Route::matrix_free},
                                    {"route/automatic", Route::automatic}}) {
    timed(benchmark::RegisterBenchmark(name, figure_3, route)->Arg(5)->Arg(100));
  }
  return true;
}();

}  // namespace oamp::large_bench
