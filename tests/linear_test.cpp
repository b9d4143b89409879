#include <cmath>
#include <complex>

#include <oamp/linear/complexify.hpp>
#include <oamp/operators/callables.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/solvers/linear_stage.hpp>
#include <oamp/solvers/oamp.hpp>

#include "support/catch.hpp"
#include "support/operators.hpp"
#include "support/plain.hpp"
#include "support/problems.hpp"

namespace oamp::linear_test {

using Complex = std::complex<double>;
using test::relative_error;

/// An estimator without `shift`, which so takes the route through eigenvectors.
struct InverseRoot {
  static double response(double eigenvalue, double /*error_variance*/, double /*noise_variance*/) {
    return 1 / std::sqrt(eigenvalue);
  }
};
static_assert(LinearEstimator<InverseRoot> && !ShiftedEstimator<InverseRoot> &&
              ShiftedEstimator<Lmmse>);

/// B = I - W A for the W that the solver really applies: its first r is W y.
template <Number S, LinearEstimator E>
void check_decorrelated(const Matrix<S>& a, const System<S>& system, E estimator) {
  Oamp solver{system, estimator, BernoulliGaussian(0.5)};
  solver.reset(Matrix<S>::Identity(a.rows(), a.rows()).eval(),
               {.noise_variance = 0.1, .variance_rule = VarianceRule::propagated});
  solver.step();
  const Matrix<S>& w = solver.input();
  const Matrix<S> b = Matrix<S>::Identity(a.cols(), a.cols()) - test::times(w, a);
  const auto n = static_cast<double>(a.cols());
  CHECK(std::abs(b.trace()) < 1e-6);
  CHECK_THAT(solver.report().input_variance,
             WithinRel((b.squaredNorm() + 0.1 * w.squaredNorm()) / n, 1e-6));
}

TEMPLATE_TEST_CASE("Every estimator has tr(I - W A) = 0 and the variance (31)", "", double,
                   Complex) {
  using S = TestType;
  const auto [rows, cols, rank] = GENERATE(table<Index, Index, Index>({{1, 1, 1},
                                                                       {1, 5, 1},
                                                                       {5, 1, 1},
                                                                       {30, 70, 30},
                                                                       {40, 40, 40},
                                                                       {90, 35, 35},
                                                                       {30, 50, 20},
                                                                       {50, 30, 20}}));
  CAPTURE(rows, cols, rank);
  Random random(1);
  Vector<double> values = Vector<double>::LinSpaced(std::min(rows, cols), 3, 0.5);
  values.tail(values.size() - rank).setZero();
  const Matrix<S> a = haar_matrix<S>(values, rows, cols, random);
  const System<S> system = prepare(a, {.many_solves = GENERATE(false, true)});

  REQUIRE(system.spectrum().eigenvalues().size() == rank);
  CHECK(relative_error(system.spectrum().eigenvalues(),
                       values.head(rank).reverse().cwiseAbs2().eval()) < 1e-13);
  CHECK_THAT(system.spectrum().null_fraction(), WithinAbs(detail::ratio(cols - rank, cols), 1e-14));
  check_decorrelated(a, system, MatchedFilter{});
  check_decorrelated(a, system, PseudoInverse{});
  check_decorrelated(a, system, Lmmse{});
  if constexpr (!is_complex<S>) check_decorrelated(a, system, InverseRoot{});
}

TEST_CASE("The spectrum of a matrix of many panels is accurate across twelve decades") {
  Random random(2);
  const Vector<double> squares = geometric_singular_values(1e6, 150, 200).reverse().cwiseAbs2();
  const Spectrum spectrum = prepare(geometric_matrix(1e6, 150, 200, random)).spectrum();
  REQUIRE(spectrum.eigenvalues().size() == 150);
  CHECK((spectrum.eigenvalues() - squares).cwiseAbs().maxCoeff() < 1e-14 * squares.maxCoeff());
}

TEMPLATE_TEST_CASE("A dense operator multiplies in either storage order", "", float, Complex) {
  using S = TestType;
  Random random(3);
  const Matrix<S> a = random.normal<S>(23, 41);
  const Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> by_rows = a;
  test::check_products(as_operator(a), a);
  test::check_products(as_operator(by_rows), a);
  const auto part = by_rows.block(2, 3, 11, 17);
  test::check_products(as_operator(part), Matrix<S>(part));
  if constexpr (!is_complex<S>) {
    test::check_products(complexify(as_operator(a)),
                         Matrix<std::complex<S>>(a.template cast<std::complex<S>>()));
  }
}

TEST_CASE("A pair of callables is prepared like its matrix, unless its adjoint is wrong") {
  Random random(4);
  const bool tight = GENERATE(false, true);
  const Matrix<double> a =
      tight ? partial_haar_matrix(20, 50, random) : gaussian_matrix(20, 50, random);
  const auto forward = [&](ConstVectorRef<double> x, VectorRef<double> y) {
    y = test::times<double>(a, x);
  };
  const auto adjoint = [&](const Vector<double>& y) {
    return test::times<double>(a.transpose(), y);
  };
  const System<double> system = prepare(make_operator(20, 50, forward, adjoint));
  CHECK(system.spectrum().eigenvalues().size() == (tight ? 1 : 20));
  check_decorrelated(a, system, Lmmse{});

  const auto doubled = [&](const Vector<double>& y) -> Vector<double> { return 1.1 * adjoint(y); };
  CHECK_THROWS_WITH(prepare(make_operator(20, 50, forward, doubled)),
                    ContainsSubstring("not the adjoint"));
}

TEMPLATE_TEST_CASE("A very tall matrix gives the least-squares answer at any condition", "", float,
                   Complex) {
  using S = TestType;
  const double condition = GENERATE(3.0, 20.0, std::same_as<S, float> ? 300.0 : 1e5);
  Random random(1);
  const Matrix<S> a = geometric_matrix<S>(condition, 150, 20, random) * RealOf<S>(1e5);
  const Vector<S> x = random.normal<S>(20, 1);
  const Vector<S> y = measure(a, x, 0, random);
  const Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> by_rows = a;
  for (const System<S>& system : {prepare(a), prepare(by_rows)}) {
    detail::LinearStage<S> stage(system);
    stage.load(y, 1, false);
    const double gain = stage.solve(0, {}).filter.gain;
    Vector<S> found(20);
    stage.back_project(found);
    CHECK(relative_error(found / RealOf<S>(gain), x) <
          20 * condition * std::max(detail::epsilon<S>, condition * detail::epsilon<double>));

    // At a shift of zero, all the energy that x cannot explain counts as noise.
    const Vector<S> noise = random.normal<S>(150, 1);
    stage.load(noise, 1, false);
    const auto solve = stage.solve(0, {});
    const double unexplained = 130 * stage.inferred_noise(solve, 0);
    stage.back_project(found);
    const Vector<S> residual = noise - a.lazyProduct(found) / RealOf<S>(gain);
    CHECK_THAT(unexplained, WithinRel(double(residual.squaredNorm()), 1e-3));
  }
}

/// Keeps the first half of x.
struct FirstHalf {
  using Scalar = double;
  double bound;
  [[nodiscard]] Index rows() const { return 4; }
  [[nodiscard]] Index cols() const { return 8; }
  [[nodiscard]] double frame_bound() const { return bound; }
  void apply(ConstVectorRef<double> x, VectorRef<double> y) const { y = x.head(4); }
  void apply_adjoint(ConstVectorRef<double> y, VectorRef<double> x) const {
    x.setZero().head(4) = y;
  }
};

TEST_CASE("A declared frame bound is checked") {
  CHECK(prepare(FirstHalf{1}).spectrum().mean() == 0.5);
  CHECK_THROWS_WITH(prepare(FirstHalf{2}), ContainsSubstring("frame_bound() is 2"));
}

TEST_CASE("An empty matrix, or an entry that is not finite, is named") {
  CHECK_THROWS_WITH(prepare(Matrix<double>(0, 3)), ContainsSubstring("0 x 3"));
  Matrix<double> a = Matrix<double>::Ones(4, 6);
  a(2, 5) = NAN;
  CHECK_THROWS_WITH(prepare(a), StartsWith("A(2, 5) must be finite"));
  const auto transposed = a.transpose();
  CHECK_THROWS_WITH(prepare(transposed), StartsWith("A(5, 2) must be finite"));
  a(2, 5) = 1e200;
  CHECK_THROWS_WITH(prepare(a), ContainsSubstring("1e+200"));
}

}  // namespace oamp::linear_test
