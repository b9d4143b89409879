#include <Eigen/SparseCore>
#include <cmath>
#include <complex>
#include <vector>

#include <oamp/convex/l1.hpp>
#include <oamp/convex/picture.hpp>
#include <oamp/operators/callables.hpp>
#include <oamp/operators/kspace.hpp>

#include "support/catch.hpp"
#include "support/problems.hpp"

namespace convex_test {

using namespace oamp;
using Complex = std::complex<double>;
using ComplexFloat = std::complex<float>;

template <Number S>
detail::ConvexResult<S> lasso(const Matrix<S>& a, const Vector<S>& y, L1 prior = {},
                              const PrepareOptions& options = {}) {
  return detail::solve_l1<S>(prepare(a, options), y, prior, {}, nullptr);
}

template <Number S>
double objective(const Matrix<S>& a, const Vector<S>& y, double lambda, const Vector<S>& x) {
  return double((y - a * x).squaredNorm()) / 2 + lambda * double(x.template lpNorm<1>());
}

/// The Lasso solution by plain coordinate descent.
template <Number S>
Vector<S> by_coordinates(const Matrix<S>& a, Vector<S> residual, double lambda, int sweeps) {
  using Real = RealOf<S>;
  Vector<S> x = Vector<S>::Zero(a.cols());
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (Index j = 0; j < a.cols(); ++j) {
      const Real energy = a.col(j).squaredNorm();
      const S pull = a.col(j).dot(residual) + energy * x(j);
      const S next = pull * std::max<Real>(1 - Real(lambda) / std::abs(pull), 0) / energy;
      residual -= (next - x(j)) * a.col(j);
      x(j) = next;
    }
  }
  return x;
}

Matrix<double> blur(Index size, double width) {
  return Matrix<double>::NullaryExpr(size, size, [=](Index i, Index j) {
    return std::exp(-detail::square(double(i - j) / width) / 2);
  });
}

/// What `converged` promises: the error is not understated tenfold, nor overstated a hundredfold.
template <Number S>
void check_honest(const detail::ConvexResult<S>& result, const Vector<S>& x) {
  CHECK(result.status == Status::converged);
  CHECK(mean_squared_error(result.estimate, x) < 10 * result.mse);
  CHECK(mean_squared_error(result.estimate, x) > result.mse / 100);
}

TEMPLATE_TEST_CASE("A given lambda yields the Lasso solution", "", double, Complex, float) {
  const Index rows = GENERATE(40, 120);
  const Route route = GENERATE(Route::factorised, Route::matrix_free);
  const auto p = test::sparse_problem<TestType>(rows, 80, 0.1, 1e-3);
  const double lambda = 0.05;
  const auto result = lasso(p.a, p.y, L1{lambda}, {.route = route});
  const Vector<TestType> expected = by_coordinates(p.a, p.y, lambda, 300);
  CHECK(result.status == Status::converged);
  CHECK(objective(p.a, p.y, lambda, result.estimate) ==
        Approx(objective(p.a, p.y, lambda, expected)).epsilon(1e-5));
  CHECK(test::relative_error(result.estimate, expected) < 1e-2);
}

TEST_CASE("The Lasso converges on nearly parallel and on equal columns") {
  Matrix<double> a = blur(60, 2);
  a.col(7) = a.col(30);
  Random random(GENERATE(1U, 2U, 3U));
  const Vector<double> x = draw_signal(BernoulliGaussian(0.1).law(), 60, random);
  const Vector<double> y = measure(a, x, 1e-2, random);
  const auto result = lasso(a, y, L1{0.1});
  CHECK(result.status == Status::converged);
  CHECK(objective(a, y, 0.1, result.estimate) <=
        (1 + 1e-6) * objective(a, y, 0.1, by_coordinates(a, y, 0.1, 5000)));
}

TEMPLATE_TEST_CASE("A tuned lambda is near the best, in any units", "", double, Complex) {
  const auto p = test::sparse_problem<TestType>(100, 200, 0.06, 1e-2, GENERATE(1U, 2U));
  const auto result = lasso(p.a, p.y);
  check_honest(result, p.x);
  double best = detail::infinity;
  for (const double lambda : {0.02, 0.04, 0.08, 0.16, 0.32}) {
    best = std::min(best, mean_squared_error(by_coordinates(p.a, p.y, lambda, 100), p.x));
  }
  CHECK(decibels(mean_squared_error(result.estimate, p.x)) < decibels(best) + 2);
  const auto scaled = lasso<TestType>(1e-6 * p.a, 1e9 * p.y);
  CHECK(test::relative_error(1e-15 * scaled.estimate, result.estimate) < 0.01);
}

TEST_CASE("The Lasso at its ends") {
  const auto p = test::sparse_problem(50, 100, 0.05, 0);
  CHECK(test::relative_error(lasso(p.a, p.y).estimate, p.x) < 1e-9);
  const auto too_large = lasso(p.a, p.y, L1{1e3});
  CHECK(too_large.status == Status::converged);
  CHECK(too_large.estimate.isZero(0));
  CHECK(lasso<double>(p.a, 0 * p.y).estimate.isZero(0));
  CHECK_THROWS_WITH(lasso(p.a, p.y, L1{-1}), ContainsSubstring("lambda must be positive"));
  CHECK(
      detail::solve_l1<double>(prepare(p.a), p.y, L1{1e-3}, {.max_iterations = 1}, nullptr).status >
      Status::converged);
}

/// A disc and a bar on a slope.
template <Number S>
Vector<S> scene(Shape shape) {
  return Vector<S>::NullaryExpr(shape.size(), [=](Index at) {
    const double v = detail::ratio(at % shape.height, shape.height);
    const double u = detail::ratio(at / shape.height, shape.width);
    const double level = std::hypot(u - 0.4, v - 0.5) < 0.25 ? 1
                         : u > 0.75 && v > 0.2               ? 0.6
                                                             : 0.3 * v;
    return detail::in_field<S>(std::polar(level, is_complex<S> ? u : 0));
  });
}

template <Number S, class A>
detail::ConvexResult<S> picture(const A& a, const Vector<S>& y, Shape shape) {
  return detail::solve_picture<S>(as_operator(a), y, Picture{shape}, {}, nullptr);
}

template <Number S>
KSpace<S> scanner(Shape shape, Index coils, Random& random) {
  const Mask mask = Mask::NullaryExpr(shape.height, shape.width, [&](Index i, Index j) {
    const double radius =
        std::hypot(detail::ratio(i, shape.height) - 0.5, detail::ratio(j, shape.width) - 0.5);
    return random.uniform() < 0.02 + std::exp(-detail::square(radius / 0.28)) || radius < 0.06;
  });
  std::vector<Matrix<S>> maps;
  for (Index c = 0; c < coils; ++c) {
    maps.push_back(Matrix<S>::NullaryExpr(shape.height, shape.width, [&](Index i, Index j) {
      const double u = detail::ratio(c == 0 ? i : j, 50);
      return S(std::polar(0.5 + u, double(c) * u));
    }));
  }
  return KSpace<S>(mask, maps);
}

TEMPLATE_TEST_CASE("A scan is recovered with nothing to tune, in any units", "", Complex,
                   ComplexFloat) {
  using S = TestType;
  const Shape shape{45, 52};
  Random random(1);
  const KSpace<S> a = scanner<S>(shape, GENERATE(0, 2), random);
  const Vector<S> x = scene<S>(shape);
  const Vector<S> y = measure(a, x, 1e-4, random);
  const auto result = picture(a, y, shape);
  check_honest(result, x);
  CHECK(test::relative_error(result.estimate, x) < 0.03);
  const RealOf<S> unit = 1e-12F;
  CHECK(test::relative_error(picture<S>(a, unit * y, shape).estimate / unit, result.estimate) <
        0.01);
}

TEST_CASE("Coarse waves that a mask leaves out count in the error") {
  // Every other line folds the picture onto itself, and the lines that are kept cannot show it.
  const KSpace<> a(Mask::NullaryExpr(48, 48, [](Index /*i*/, Index j) { return j % 2 == 0; }));
  const Vector<Complex> x = Vector<Complex>::NullaryExpr(a.cols(), [](Index at) {
    return std::polar(1.0, detail::square(detail::ratio(at / 48, 20)) + detail::ratio(at % 48, 30));
  });
  Random random(1);
  const auto result = picture(a, measure(a, x, 1e-4, random), a.shape());
  REQUIRE(test::relative_error(result.estimate, x) > 0.3);
  check_honest(result, x);
}

TEST_CASE("A scan converges although its maps are cut to the body") {
  const Shape shape{48, 56};
  const Matrix<Complex> body = Matrix<Complex>::NullaryExpr(
      shape.height, shape.width,
      [](Index i, Index j) { return std::hypot(double(i - 24), double(j - 28)) < 21; });
  std::vector<Matrix<Complex>> maps(4, body);
  for (Index j = 0; j < shape.width; ++j) {
    for (int c = 0; auto& map : maps) map.col(j) *= std::polar(0.5, 0.05 * double(j * c++));
  }
  const KSpace<> a(
      Mask::NullaryExpr(shape.height, shape.width, [](Index /*i*/, Index j) { return j % 3 == 1; }),
      maps);
  const Vector<Complex> x = scene<Complex>(shape);
  Random random(1);
  const auto result = picture(a, measure(a, x, 1e-5, random), shape);
  CHECK(result.status == Status::converged);
  CHECK(test::relative_error(result.estimate.cwiseProduct(body.reshaped()).eval(),
                             x.cwiseProduct(body.reshaped()).eval()) < 0.03);
}

TEST_CASE("A blurred picture is sharpened, whatever its background") {
  const Shape shape{40, 33};
  const Matrix<double> down = blur(shape.height, 1.2) / 3;
  const Matrix<double> along = blur(shape.width, 1.2) / 3;
  const auto product = [&](ConstVectorRef<double> in, VectorRef<double> out) {
    out = (down * Matrix<double>::Map(in.data(), shape.height, shape.width) * along).reshaped();
  };
  const auto a = make_operator<double>(shape.size(), shape.size(), product, product);
  Random random(1);
  const Vector<double> plain = scene<double>(shape);
  const Vector<double> x = plain.array() + GENERATE(0.0, 1000.0);
  const auto result = picture(a, measure(a, x, 1e-4, random), shape);
  check_honest(result, x);
  CHECK(result.noise_variance == Approx(1e-4).epsilon(0.5));
  Vector<double> blurred(shape.size());
  product(plain, blurred);
  CHECK(mean_squared_error(result.estimate, x) < mean_squared_error(blurred, plain) / 10);
}

TEST_CASE("A picture at its ends") {
  const Shape shape{20, 16};
  Eigen::SparseMatrix<double> identity(shape.size(), shape.size());
  identity.setIdentity();
  const Vector<double> flat = Vector<double>::Constant(shape.size(), GENERATE(0.0, 0.3));
  const auto result = picture(identity, flat, shape);
  CHECK(result.status == Status::converged);
  CHECK((result.estimate - flat).isZero(1e-12));

  const Vector<double> x = scene<double>(shape);
  for (const Shape line : {Shape{1, shape.size()}, {shape.size(), 1}}) {
    CHECK(test::relative_error(picture(identity, x, line).estimate, x) < 0.1);
  }
  CHECK_THROWS_WITH(picture(identity, x, {20, 17}), ContainsSubstring("340 pixels, but A has 320"));
}

TEST_CASE("A picture is unreliable if too little, or not its brightness, is measured") {
  const Matrix<double> one = Matrix<double>::Constant(1, 1, 2);
  const auto pixel = picture<double>(one, Vector<double>::Ones(1), {1, 1});
  CHECK(pixel.status == Status::unreliable);
  CHECK(pixel.estimate(0) == Approx(0.5));

  Mask mask = Mask::Constant(24, 24, true);
  mask(12, 12) = false;
  const KSpace<> a(mask);
  Random random(1);
  const auto result = picture(a, measure(a, scene<Complex>(a.shape()), 1e-4, random), a.shape());
  CHECK(result.status == Status::unreliable);
  CHECK(result.estimate.allFinite());
}

}  // namespace convex_test
