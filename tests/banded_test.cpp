#include <Eigen/Cholesky>
#include <Eigen/SparseCore>
#include <complex>
#include <vector>

#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/linear/prepare.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/simulate/sparse_ensemble.hpp>
#include <oamp/solvers/oamp.hpp>

#include "support/catch.hpp"
#include "support/problems.hpp"

namespace banded_test {

using namespace oamp;

/// Five random entries in each row around a diagonal that wraps, with the rows shuffled.
template <Number S>
Eigen::SparseMatrix<S> hidden_band(Index rows, Index cols, Random& random) {
  std::vector<Eigen::Triplet<S>> entries;
  for (Index i = 0; i < rows; ++i) {
    for (const Index lag : {0, 1, 2, 4, 7}) {
      entries.emplace_back(i * 7 % rows, (i * cols / rows + lag) % cols, random.normal<S>());
    }
  }
  Eigen::SparseMatrix<S> a(rows, cols);
  a.setFromTriplets(entries.begin(), entries.end());
  return a;
}

double mean_inverse(const Spectrum& spectrum, double shift) {
  return (spectrum.weights().array() / (spectrum.eigenvalues().array() + shift)).sum();
}

TEMPLATE_TEST_CASE("A band is found in any order, and solved exactly", "", double,
                   std::complex<float>) {
  using S = TestType;
  using Wide = detail::WithPrecision<S, double>;
  const Index rows = GENERATE(150, 200, 260);
  Random random(1);
  Eigen::SparseMatrix<S> a = hidden_band<S>(rows, 200, random);
  // Columns of many sizes would slow conjugate gradients.
  for (Index j = 0; j < a.cols(); ++j) a.col(j) *= S(float(1 + j % 30) / 16);
  a.prune([](Index row, Index /*col*/, const S& /*value*/) { return row != 3; });
  const auto system = detail::banded_system(as_operator(a), {});
  REQUIRE(system);
  const Matrix<Wide> dense = Matrix<S>(a).template cast<Wide>();
  const Spectrum exact = prepare(dense).spectrum();
  CHECK_THAT(system->spectrum().mean(), WithinRel(exact.mean(), 0.05));

  auto solver = system->factorisation().gram;
  solver->reserve(1, 1, false);
  const Vector<S> z = random.normal<S>(rows, 1);
  Vector<S> u(rows);
  for (const double shift : {1e-2, 1.0, 1e9}) {
    CAPTURE(rows, shift);
    const Matrix<Wide> shifted =
        dense * dense.adjoint() + shift * Matrix<Wide>::Identity(rows, rows);
    const Vector<Wide> w = shifted.llt().solve(z.template cast<Wide>());
    const auto energies = solver->solve(shift, 2, z, u, {});
    CHECK(test::relative_error(u, (2 * w).eval()) < 1e4 * detail::epsilon<S>);
    CHECK_THAT(energies.plain, WithinRel(w.squaredNorm(), 1e-9));
    CHECK_THAT(energies.weighted, WithinRel((dense.adjoint() * w).squaredNorm(), 1e-9));
    const auto trace = [shift](const Spectrum& spectrum) {
      return mean_inverse(spectrum, shift) + spectrum.null_fraction() / shift;
    };
    CHECK_THAT(trace(system->spectrum()), WithinRel(trace(exact), 0.1));
  }
}

TEST_CASE("OAMP on a band ends where it does after a dense reduction") {
  Random random(1);
  const auto a = hidden_band<double>(600, 600, random);
  const BernoulliGaussian prior{0.3};
  const double noise = 1e-3;
  const Vector<double> x = draw_signal(prior.law(), a.cols(), random);
  const Vector<double> y = measure(a, x, noise, random);
  const auto error_by = [&](const System<double>& system) {
    Oamp solver{system, Lmmse{}, prior};
    solver.reset(y, {.noise_variance = noise, .damping = 0.7});
    return decibels(mean_squared_error(run(solver, {.max_iterations = 40}).estimate, x));
  };
  const auto banded = prepare(a);
  CHECK(banded.matrix_free());
  CHECK_THAT(error_by(banded), WithinAbs(error_by(prepare(a, {.route = Route::factorised})), 0.5));
}

TEST_CASE("A wide band, or one past the memory limit, goes to conjugate gradients") {
  Random random(1);
  const auto scattered = sparse_matrix(2000, 2000, 4, random);
  CHECK_FALSE(detail::banded_system(as_operator(scattered), {}));
  CHECK(prepare(scattered).matrix_free());
  CHECK_FALSE(detail::banded_system(as_operator(hidden_band<double>(200, 200, random)),
                                    {.memory_limit = 1e4}));
}

TEST_CASE("A Gauss rule has the moments of its tridiagonal matrix") {
  const Index size = GENERATE(1, 2, 60);
  Random random(1);
  detail::Tridiagonal t{2 + random.normal(size, 1).array().abs(), random.normal(size, 1) / 2};
  t.beside(size - 1) = 0;
  const detail::GaussRule rule = detail::gauss_rule_of(t);
  Matrix<double> dense = t.diagonal.asDiagonal();
  for (Index i = 0; i + 1 < size; ++i) dense(i + 1, i) = dense(i, i + 1) = t.beside(i);
  Vector<double> image = Vector<double>::Unit(size, 0);
  for (int power = 0; power < 30; ++power, image = dense * image) {
    CHECK_THAT((rule.weights.array() * rule.nodes.array().pow(power)).sum(),
               WithinRel(image(0), 1e-9));
  }
}

}  // namespace banded_test
