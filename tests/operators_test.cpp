#include <Eigen/SparseCore>
#include <complex>
#include <limits>
#include <numeric>
#include <vector>

#include <oamp/operators/compose.hpp>
#include <oamp/operators/diagonal.hpp>
#include <oamp/operators/kspace.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/operators/partial_transform_2d.hpp>
#include <oamp/operators/wavelet.hpp>

#include "support/catch.hpp"
#include "support/operators.hpp"

namespace operators_test {

using namespace oamp;
using Complex = std::complex<double>;
using test::check_products;

template <LinearOperator A>
Matrix<typename A::Scalar> matrix_of(A op) {
  using S = typename A::Scalar;
  Matrix<S> matrix(op.rows(), op.cols());
  for (Index j = 0; j < op.cols(); ++j) op.apply(Vector<S>::Unit(op.cols(), j), matrix.col(j));
  return matrix;
}

template <Number S>
Matrix<S> mostly_zero(Index rows, Index cols) {
  Random random(1);
  return Matrix<S>::NullaryExpr(rows, cols,
                                [&] { return random.uniform() < 0.3 ? random.normal<S>() : S(0); });
}

TEMPLATE_TEST_CASE("A sparse matrix is an operator in every Eigen form", "", double,
                   std::complex<float>) {
  using S = TestType;
  const Index rows = GENERATE(1, 7, 400);  // the largest is shared among threads
  const Matrix<S> dense = mostly_zero<S>(rows, 2 * rows + 5);
  Eigen::SparseMatrix<S> columns = dense.sparseView();
  const Eigen::SparseMatrix<S, Eigen::RowMajor, long> by_rows = columns;
  check_products(as_operator(columns), dense);
  check_products(as_operator(by_rows), dense);
  check_products(as_operator(Eigen::SparseMatrix<S>(columns)), dense);
  check_products(as_operator(columns.adjoint()), Matrix<S>(dense.adjoint()));
  columns.reserve(Eigen::VectorXi::Constant(columns.cols(), 2));
  REQUIRE_FALSE(columns.isCompressed());
  check_products(as_operator(columns), dense);
  CHECK_THAT(as_operator(columns).squared_norm(), WithinRel(double(dense.squaredNorm()), 1e-4));
}

TEST_CASE("A named sparse matrix is borrowed, and a bad one is refused") {
  Eigen::SparseMatrix<double, Eigen::RowMajor> a(2, 3);
  a.insert(1, 2) = 1;
  auto op = as_operator(a);
  a.coeffRef(1, 2) = 5;
  CHECK(matrix_of(op)(1, 2) == 5);
  a.coeffRef(1, 2) = std::numeric_limits<double>::quiet_NaN();
  CHECK_THROWS_WITH(as_operator(a), ContainsSubstring("A(1, 2) must be finite"));
  CHECK_THROWS_WITH(as_operator(Eigen::SparseMatrix<double>(0, 3)), ContainsSubstring("empty"));
}

TEST_CASE("Diagonal operators multiply entry by entry") {
  const Vector<Complex> factors = Random(1).normal<Complex>(9, 1);
  check_products(Diagonal{factors}, Matrix<Complex>(factors.asDiagonal()));
  const RandomSigns signs(1000, 1);
  CHECK((signs.factors().array().abs() == 1).all());
  CHECK(std::abs(signs.factors().mean()) < 0.15);
  CHECK(signs.factors() != RandomSigns(1000, 2).factors());
  CHECK_THROWS_WITH(Diagonal<>(Vector<double>{{1.0, detail::infinity}}),
                    ContainsSubstring("factors(1)"));
}

TEST_CASE("Daubechies filters match the closed forms and have their vanishing moments") {
  const double root3 = std::sqrt(3.0);
  const std::vector<double> closed{1 + root3, 3 + root3, 3 - root3, 1 - root3};
  for (std::size_t t = 0; t < closed.size(); ++t) {
    CHECK_THAT(detail::daubechies_filter(2)[t], WithinAbs(closed[t] / std::sqrt(32.0), 1e-15));
  }
  for (int moments = 1; moments <= 10; ++moments) {
    const Vector<double> polynomial =
        Vector<double>::LinSpaced(128, -1, 1).array().pow(moments - 1);
    Vector<double> coefficients(128);
    Wavelet(128, {.moments = moments, .levels = 1}).apply_adjoint(polynomial, coefficients);
    // The last details wrap around the end.
    CHECK(coefficients.segment(64, 65 - moments).norm() < 1e-14);
  }
}

TEST_CASE("The Haar wavelet of a small picture has its sub-bands in order") {
  Vector<double> coefficients(4);
  Wavelet(Shape{2, 2}, {.moments = 1, .levels = 1})
      .apply_adjoint(Eigen::Vector4d(1, 2, 4, 8), coefficients);
  CHECK((2 * coefficients - Eigen::Vector4d(15, -5, -9, 3)).norm() < 1e-14);
  CHECK(Wavelet(Shape{7, 4}, {.levels = 1}).band_sizes() == std::vector<Index>{8, 6, 8, 6});
  CHECK(Wavelet(64).band_sizes() == std::vector<Index>{4, 4, 8, 16, 32});
}

TEMPLATE_TEST_CASE("Wavelets of any size are orthogonal", "", double, std::complex<float>) {
  using S = TestType;
  const auto shape = GENERATE(Shape{8, 1}, Shape{1, 37}, Shape{601, 1}, Shape{16, 8}, Shape{13, 21},
                              Shape{150, 4});
  const int moments = GENERATE(1, 4, 10);
  CAPTURE(shape.height, shape.width, moments);
  Wavelet<S> wavelet(shape, {.moments = moments, .levels = 3});
  check_products(wavelet, matrix_of(wavelet));
  const Vector<S> x = Random(1).normal<S>(shape.size(), 1);
  Vector<S> back(x.size());
  wavelet.apply(x, back);
  wavelet.apply_adjoint(back, back);
  CHECK(double((back - x).norm() / x.norm()) < 100 * detail::epsilon<S>);
  const std::vector<Index> bands = wavelet.band_sizes();
  CHECK(std::accumulate(bands.begin(), bands.end(), Index{0}) == shape.size());
}

TEST_CASE("Wavelets refuse impossible options") {
  CHECK_THROWS_WITH(Wavelet(8, {.moments = 11}), ContainsSubstring("moments must be from 1 to 10"));
  CHECK_THROWS_WITH(Wavelet(8, {.levels = 4}), ContainsSubstring("levels must be from 0 to 3"));
  CHECK_THROWS_WITH(Wavelet(Shape{4, 0}), ContainsSubstring("width must be at least 1"));
  CHECK_THROWS_AS(Wavelet(Shape{1 << 20, 1 << 20}), std::invalid_argument);
}

template <class A, class Entry>
void check_2d(Shape shape, double share, Entry entry) {
  using S = typename A::Scalar;
  Random random(1);
  const Mask mask =
      Mask::NullaryExpr(shape.height, shape.width, [&] { return random.uniform() < share; });
  const Vector<double> signs = random_signs(shape.size(), random);
  Matrix<S> matrix(mask.count(), shape.size());
  const double gain = std::sqrt(detail::ratio(matrix.cols(), matrix.rows()));
  for (Index k = 0, row = 0; k < mask.size(); ++k) {
    if (!mask(k)) continue;
    for (Index n = 0; n < mask.size(); ++n) {
      matrix(row, n) = S(gain * signs(n) * entry(k % shape.height, n % shape.height, shape.height) *
                         entry(k / shape.height, n / shape.height, shape.width));
    }
    ++row;
  }
  check_products(A(mask, signs), matrix);
}

TEST_CASE("2-D transforms equal their formulas") {
  check_2d<PartialDct2d<>>({16, 9}, 0.5, test::dct_entry);
  check_2d<PartialDct2d<>>({256, 150}, 3e-4, test::dct_entry);
  check_2d<PartialDft2d<>>({7, 32}, 0.5, test::dft_entry);
  CHECK(PartialDct2d<>::random(10, {5, 6}, 1).rows() == 10);
  CHECK_THROWS_WITH(PartialDct2d<>(Mask::Constant(3, 3, false)), ContainsSubstring("mask"));
}

TEST_CASE("2-D transforms take every kind of length") {
  // Each radix, a prime butterfly, a chirp, and sides that do not fill a register.
  for (const Shape shape :
       {Shape{1, 1}, {3, 2}, {1, 67}, {64, 30}, {49, 23}, {134, 20}, {25, 72}}) {
    CAPTURE(shape.height, shape.width);
    const double share = std::min(1.0, detail::ratio(30, shape.size()));
    check_2d<PartialDct2d<>>(shape, share, test::dct_entry);
    check_2d<PartialDct2d<float>>(shape, share, test::dct_entry);
    check_2d<PartialDct2d<Complex>>(shape, share, test::dct_entry);
    check_2d<PartialDft2d<>>(shape, share, test::dft_entry);
    check_2d<PartialDft2d<std::complex<float>>>(shape, share, test::dft_entry);
  }
}

TEST_CASE("K-space is centred on both sides, with a block of rows for each coil") {
  const Shape shape = GENERATE(Shape{9, 12}, Shape{10, 7});
  const Index coils = GENERATE(0, 3);
  Random random(1);
  const Mask mask =
      Mask::NullaryExpr(shape.height, shape.width, [&] { return random.uniform() < 0.4; });
  std::vector<Matrix<Complex>> maps;
  while (std::ssize(maps) < coils)
    maps.push_back(random.normal<Complex>(shape.height, shape.width));
  const auto entry = [](Index k, Index n, Index size) {
    return test::dft_entry(k + size - size / 2, n + size - size / 2, size);
  };
  const Matrix<Complex> whole =
      Matrix<Complex>::NullaryExpr(shape.size(), shape.size(), [&](Index k, Index n) {
        return entry(k % shape.height, n % shape.height, shape.height) *
               entry(k / shape.height, n / shape.height, shape.width);
      });

  const KSpace<> a(mask, maps);
  const Vector<Complex> x = random.normal<Complex>(shape.size(), 1);
  Matrix<Complex> matrix(a.rows(), a.cols());
  std::vector<Matrix<Complex>> scan;
  for (Index c = 0, row = 0; c < a.coils(); ++c) {
    Matrix<Complex> seen = whole;
    if (coils > 0) seen *= maps[std::size_t(c)].reshaped().asDiagonal();
    scan.emplace_back((seen * x).reshaped(shape.height, shape.width));
    for (Index k = 0; k < mask.size(); ++k) {
      if (mask(k)) matrix.row(row++) = seen.row(k);
    }
  }
  check_products(a, matrix);
  CHECK(a.samples_of(scan).isApprox(matrix * x));
  CHECK_THROWS_WITH(KSpace<>(mask, {Matrix<Complex>::Ones(2, 2)}), ContainsSubstring("is 2 x 2"));
  CHECK_THROWS_WITH(a.samples_of({}), ContainsSubstring("number of coils"));
}

TEST_CASE("A composition is the product, and is tight only if its factors are") {
  const auto sensing = PartialDct<>::random(20, 64, 1);
  const Wavelet wavelet(64);
  const RandomSigns signs(64, 2);
  const auto tight = compose(sensing, signs, wavelet);
  const Matrix<double> product = matrix_of(sensing) * matrix_of(signs) * matrix_of(wavelet);
  check_products(tight, product);
  check_products(tight.reordered(), Matrix<double>(product(tight.row_order(), Eigen::seqN(0, 64))));
  const Matrix<double> gram = product * product.transpose() / tight.frame_bound();
  CHECK(gram.isIdentity(1e-13));

  const Matrix<double> dense = Random(3).normal(64, 10);
  const auto loose = compose(sensing, dense);
  STATIC_REQUIRE_FALSE(TightFrame<std::remove_const_t<decltype(loose)>>);
  check_products(loose, Matrix<double>(matrix_of(sensing) * dense));
  CHECK_THROWS_WITH(compose(sensing, Wavelet(32)), ContainsSubstring("must be 64, but is 32"));
}

}  // namespace operators_test
