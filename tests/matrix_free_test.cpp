#include <Eigen/SparseCore>
#include <algorithm>
#include <complex>
#include <vector>

#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/probed.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/evolution/oamp_evolution.hpp>
#include <oamp/linear/complexify.hpp>
#include <oamp/operators/callables.hpp>
#include <oamp/operators/compose.hpp>
#include <oamp/operators/diagonal.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/recover.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/simulate/sparse_ensemble.hpp>
#include <oamp/solvers/oamp.hpp>

#include "support/catch.hpp"

namespace matrix_free_test {

using namespace oamp;

const PrepareOptions matrix_free{.route = Route::matrix_free};
const PrepareOptions factorised{.route = Route::factorised};

template <Number S, class D>
Result<Matrix<S>> solve(const System<S>& system, const Matrix<S>& y, D denoiser, double noise,
                        double damping = 1) {
  Oamp solver{system, Lmmse{}, denoiser};
  solver.reset(y, {.noise_variance = noise, .damping = damping});
  return run(solver);
}

/// The two routes, on the same data, end within 0.3 dB of each other.
template <class A>
void check_routes_agree(const A& a, double sparsity, double snr_db, Index count = 1) {
  using S = ScalarOf<A>;
  const System<S> exact = prepare(a, factorised);
  const BernoulliGaussian prior{sparsity};
  const double noise = noise_variance_at(snr_db, exact.spectrum());
  Random random(2);
  const Matrix<S> x = draw_signals<S>(prior.law(), a.cols(), count, random);
  const Matrix<S> y = measure(a, x, noise, random);
  const auto expected = solve(exact, y, prior, noise);
  const auto result = solve(prepare(a, matrix_free), y, prior, noise);
  CHECK(result.status == Status::converged);
  CHECK_THAT(decibels(mean_squared_error(result.estimate, x)),
             WithinAbs(decibels(mean_squared_error(expected.estimate, x)), 0.3));
  CHECK_THAT(decibels(result.mse), WithinAbs(decibels(expected.mse), 0.5));
}

TEST_CASE("The matrix-free route ends where the factorised one does") {
  Random random(1);
  SECTION("Figure 3") {
    check_routes_agree(geometric_matrix(GENERATE(5.0, 100.0), 200, 400, random), 0.2, 60);
  }
  SECTION("tall, with several right-hand sides") {
    check_routes_agree(gaussian_matrix(300, 150, random), 0.3, 40, 3);
  }
  SECTION("square") { check_routes_agree(gaussian_matrix(150, 150, random), 0.2, 40); }
  SECTION("with repeated rows") {
    Matrix<double> a = gaussian_matrix(240, 400, random);
    a.bottomRows(40) = a.topRows(40);
    check_routes_agree(a, 0.1, 50);
  }
  SECTION("with a mean") {
    check_routes_agree(Matrix<double>(random.normal(200, 400).array() + 10), 0.1, 70);
  }
  SECTION("complex single precision, in any units") {
    using S = std::complex<float>;
    check_routes_agree(Matrix<S>(gaussian_matrix<S>(150, 300, random) * GENERATE(1e-9F, 1e9F)), 0.1,
                       40);
  }
  SECTION("sparse, in both storage orders") {
    const Eigen::SparseMatrix<double> a = sparse_matrix(250, 500, 30, random);
    check_routes_agree(a, 0.1, 40);
    check_routes_agree(Eigen::SparseMatrix<double, Eigen::RowMajor>(a), 0.1, 40);
  }
}

TEST_CASE("Without noise the matrix-free route reaches rounding error") {
  Random random(1);
  Matrix<double> a = gaussian_matrix(GENERATE(150, 400), 300, random);
  if (GENERATE(false, true)) a.bottomRows(10) = a.topRows(10);
  const BernoulliGaussian prior{0.1};
  const Matrix<double> x = draw_signal(prior.law(), 300, random);
  const auto result = solve(prepare(a, matrix_free), Matrix<double>(a * x), prior, 0);
  CHECK(result.status == Status::converged);
  CHECK(mean_squared_error(result.estimate, x) < 1e-26);
}

TEST_CASE("Inexact solves follow the state evolution of the true spectrum") {
  const Index rows = 1 << 14;
  const Index cols = 2 * rows;
  // The rows of the transform are orthogonal, with squared norm 2.
  Vector<double> singular = geometric_singular_values(10, rows, cols) * std::sqrt(0.5);
  // In order of frequency they would make a blur, whose columns are coherent.
  Random random(3);
  for (Index i = 1; i < rows; ++i) std::swap(singular(i), singular(random.below(i + 1)));
  const auto system = prepare(compose(Diagonal{singular}, PartialDct<>::random(rows, cols, 1)));
  REQUIRE(system.matrix_free());
  const Spectrum spectrum = geometric_spectrum(10, rows, cols);
  CHECK_THAT(system.spectrum().mean(), WithinRel(1.0, 0.02));

  const BernoulliGaussian prior{0.1};
  const double noise = noise_variance_at(40, rows, cols);
  const Vector<double> x =
      draw_signal(prior.law(), cols, random).normalized() * std::sqrt(double(cols));
  Oamp solver{system, Lmmse{}, prior};
  solver.reset(measure(system, x, noise, random), {.noise_variance = noise});
  OampEvolution evolution{spectrum, Lmmse{}, DivergenceFree{prior}};
  evolution.reset(prior.law(), {.noise_variance = noise});
  for (int t = 0; t < 16; ++t) {
    CAPTURE(t);
    const Vector<double> error_of_s = solver.message() - x;
    solver.step();
    evolution.step();
    const Vector<double> error_of_r = solver.input() - x;
    CHECK_THAT(decibels(mean_squared_error(solver.input(), x)),
               WithinAbs(decibels(solver.report().input_variance), 0.3));
    // Proposition 2: the errors before and after the linear estimator are orthogonal.
    CHECK(std::abs(error_of_s.normalized().dot(error_of_r.normalized())) < 0.04);
    if (t > 2 && t < 15) continue;  // single trials scatter in the steep part
    CHECK_THAT(decibels(mean_squared_error(solver.estimate(), x)),
               WithinAbs(decibels(evolution.progress().mse), 0.5));
  }
}

TEMPLATE_TEST_CASE("Memory AMP starts OAMP near its fixed point, in any units", "", double,
                   std::complex<float>) {
  using S = TestType;
  Random random(1);
  const BernoulliGaussian sparse{0.15};
  const Matrix<S> a = geometric_matrix<S>(4, 500, 1000, random) * RealOf<S>(1e6);
  const Vector<S> x = draw_signal<S>(sparse.law(), 1000, random);
  const double noise = 1e12 * noise_variance_at(40, 500, 1000);
  const Vector<S> y = measure(a, x, noise, random);
  const auto exact = recover(prepare(a), y, sparse, {.noise_variance = noise});
  const auto system = prepare(a, {.route = Route::matrix_free});
  const auto started = recover(system, y, sparse, {.noise_variance = noise});
  CHECK(started.status == Status::converged);
  CHECK(mean_squared_error(started.estimate, exact.estimate) < 0.01 * exact.mse);
  // From zero, one step would leave a thousand times the final error.
  const auto first =
      recover(system, y, sparse,
              {.noise_variance = noise, .max_iterations = 1, .stated = StatedModel::fixed});
  CHECK(mean_squared_error(first.estimate, x) < 2 * exact.mse);
  // A wrong noise variance misleads the start, but not the answer.
  for (const double factor : {1e-3, 1e3}) {
    const auto misled = recover(system, y, sparse, {.noise_variance = factor * noise});
    CHECK(misled.contradicted);
    CHECK(mean_squared_error(misled.estimate, x) < 2 * exact.mse);
  }
}

TEST_CASE("A real matrix-free system takes complex measurements") {
  using Complex = std::complex<double>;
  Random random(1);
  const Matrix<double> a = gaussian_matrix(100, 200, random);
  const BernoulliGaussian prior{0.1};
  const Matrix<Complex> x = draw_signal<Complex>(prior.law(), 200, random);
  const auto system = complexify(prepare(a, matrix_free));
  const auto result = solve(system, measure(system, x, 1e-8, random), prior, 1e-8);
  CHECK(mean_squared_error(result.estimate, x) < 1e-8);
}

struct Ridge {
  static double response(double eigenvalue, double /*error*/, double /*noise*/) {
    return 1 / (eigenvalue + 0.1);
  }
};

TEST_CASE("prepare chooses its route by size, cost and memory") {
  Random random(1);
  const Matrix<double> a = gaussian_matrix(100, 200, random);
  CHECK_FALSE(prepare(a, {.right_hand_sides = 1}).matrix_free());
  CHECK_FALSE(prepare(sparse_matrix(100, 200, 10, random)).matrix_free());
  CHECK(prepare(sparse_matrix(2000, 4000, 10, random)).matrix_free());
  CHECK(prepare(a, {.memory_limit = 1e5}).matrix_free());
  CHECK_THROWS_WITH(prepare(a, {.memory_limit = -1}), ContainsSubstring("memory_limit"));
  CHECK_THROWS_WITH(prepare(sparse_matrix(400000, 500000, 1, random), factorised),
                    ContainsSubstring("400000 x 500000 matrix needs 5760000 MB"));

  Oamp filtered{prepare(a, matrix_free), Ridge{}, BernoulliGaussian{0.1}};
  CHECK_THROWS_WITH(filtered.reset(Vector<double>::Ones(100)), ContainsSubstring("shift()"));

  const auto nothing = prepare(Eigen::SparseMatrix<double>(30, 40), matrix_free);
  CHECK(solve(nothing, Matrix<double>(Matrix<double>::Ones(30, 1)), BernoulliGaussian{0.1}, 1)
            .estimate.isZero());
}

TEMPLATE_TEST_CASE("Probes find the divergence of a known denoiser", "", double,
                   std::complex<float>) {
  using S = TestType;
  const auto unit = GENERATE(as<RealOf<S>>{}, 1e-9, 1e9);
  const Vector<S> r = Random(1).normal<S>(20000, 1) * unit;
  const double variance = 0.5 * detail::square(unit);
  const SoftThreshold exact{1.0};
  auto denoiser = probed<S>(
      [&](ConstVectorRef<S> in, double noise, VectorRef<S> out) { exact.denoise(in, noise, out); });
  Vector<S> expected(r.size());
  Vector<S> out(r.size());
  const double slopes = exact.denoise(r, variance, expected);
  CHECK_THAT(denoiser.denoise(r, variance, out), WithinRel(slopes, 0.01));
  CHECK(out == expected);
}

TEST_CASE("A denoiser of whole groups recovers what a separable one cannot") {
  constexpr Index group = 16;
  const Index cols = 4096;
  Random random(1);
  Matrix<double> x = Matrix<double>::Zero(cols, 1);
  for (const Index g : random_rows(50, cols / group, random)) {
    x.middleRows(g * group, group) = random.normal(group, 1);
  }
  const auto system = prepare(PartialDct<>::random(1300, cols, 1));
  const Matrix<double> y = measure(system, x, 1e-6, random);
  const auto shrink_groups = probed([](ConstVectorRef<double> r, double variance) {
    Vector<double> out = r;
    auto groups = out.reshaped(group, r.size() / group);
    for (auto entries : groups.colwise()) {
      entries *= std::max(1 - 1.5 * group * variance / entries.squaredNorm(), 0.0);
    }
    return out;
  });
  const auto result = solve(system, y, shrink_groups, 1e-6, 0.7);
  const double mse = mean_squared_error(result.estimate, x);
  CHECK(result.status == Status::converged);
  CHECK(mse < 1e-5);
  CHECK_THAT(decibels(result.mse), WithinAbs(decibels(mse), 2));
  CHECK(mean_squared_error(solve(system, y, BernoulliGaussian{0.2, 0.2}, 1e-6).estimate, x) > 1e-2);

  auto wrong =
      probed([](ConstVectorRef<double>, double) { return Vector<double>::Zero(3).eval(); });
  CHECK_THROWS_WITH(wrong.denoise(x.col(0), 1, x.col(0)),
                    ContainsSubstring("must be 4096, but is 3"));
}

}  // namespace matrix_free_test
