#include <algorithm>
#include <complex>
#include <vector>

#include <oamp/operators/partial_transform.hpp>

#include "support/catch.hpp"
#include "support/operators.hpp"

namespace transform_test {

using namespace oamp;

static_assert(TightFrame<PartialDct<>> && ReorderableOperator<PartialDct<>>);
static_assert(TightFrame<decltype(std::declval<PartialDft<>>().reordered())>);

/// Compares `count` shuffled rows with random signs against the formula, in both row orders.
template <class A, class Entry>
void check_against_formula(Index size, Index count, Entry entry) {
  using S = typename A::Scalar;
  CAPTURE(size, count);
  Random random(static_cast<std::uint64_t>(size));
  std::vector<Index> rows = random_rows(count, size, random);
  std::rotate(rows.begin(), rows.begin() + count / 3, rows.end());
  const Vector<double> signs = random_signs(size, random);
  const double gain = std::sqrt(detail::ratio(size, count));
  const Matrix<S> matrix = Matrix<S>::NullaryExpr(count, size, [&](Index i, Index n) {
    return S(
        detail::WithPrecision<S, double>(gain * signs(n) * entry(rows[std::size_t(i)], n, size)));
  });
  const A op(size, rows, signs);
  test::check_products(op, matrix);
  test::check_products(op.reordered(), Matrix<S>(matrix(op.row_order(), Eigen::seqN(0, size))));
}

template <class A, class Entry>
void check_powers_of_two(Entry entry) {
  for (Index size = 1; size <= 512; size *= 2) check_against_formula<A>(size, size, entry);
  for (const Index size : {1024, 2048, 4096}) check_against_formula<A>(size, 100, entry);
  check_against_formula<A>(Index{1} << 18, 6, entry);  // shared among threads
}

template <class A, class Entry>
void check_other_lengths(Entry entry) {
  for (const Index size : {3, 5, 6, 7, 11, 12, 43, 67, 86, 127, 134, 210}) {
    check_against_formula<A>(size, size, entry);
  }
  for (const Index size : {1000, 6007, 3 << 14}) check_against_formula<A>(size, 12, entry);
}

TEMPLATE_TEST_CASE("The partial DCT equals its formula", "", double, std::complex<float>) {
  check_powers_of_two<PartialDct<TestType>>(test::dct_entry);
  check_other_lengths<PartialDct<TestType>>(test::dct_entry);
}

TEMPLATE_TEST_CASE("The partial Hadamard transform equals its formula", "", double,
                   std::complex<float>) {
  check_powers_of_two<PartialHadamard<TestType>>(test::hadamard_entry);
}

TEST_CASE("The partial DFT equals its formula") {
  check_powers_of_two<PartialDft<>>(test::dft_entry);
  check_other_lengths<PartialDft<>>(test::dft_entry);
}

TEST_CASE("A large partial transform is a tight frame") {
  const Index size = GENERATE(Index{1} << 18, Index{100003});
  auto op = PartialDct<>::random(size / 3, size, 5);
  const Vector<double> y = Random(2).normal(op.rows(), 1);
  Vector<double> x(size);
  Vector<double> back(op.rows());
  op.apply_adjoint(y, x);
  op.apply(x, back);
  CHECK(op.frame_bound() == detail::ratio(size, size / 3));
  CHECK((back / op.frame_bound() - y).norm() < 1e-14 * y.norm());
}

TEST_CASE("Random transforms flip signs unless told not to, and repeat with their seed") {
  const auto measure_ones = [](PartialDct<> op) {
    Vector<double> y(op.rows());
    op.apply(Vector<double>::Ones(op.cols()), y);
    return y;
  };
  const Vector<double> plain =
      measure_ones(PartialDct<>::random(256, 256, 1, {.flip_signs = false}));
  CHECK_THAT(plain(0), WithinRel(16.0, 1e-14));
  const Vector<double> spread = measure_ones(PartialDct<>::random(256, 256, 1));
  CHECK(spread.cwiseAbs().maxCoeff() < 5);
  CHECK(spread == measure_ones(PartialDct<>::random(256, 256, 1)));
  CHECK(spread != measure_ones(PartialDct<>::random(256, 256, 2)));
}

TEST_CASE("Partial transforms refuse bad rows, signs and sizes") {
  using Rows = std::vector<Index>;
  CHECK_THROWS_WITH(PartialDct<>(8, Rows{1, 8}), ContainsSubstring("rows[1] must be in [0, 8)"));
  CHECK_THROWS_WITH(PartialDct<>(8, Rows{-1}), ContainsSubstring("but is -1"));
  CHECK_THROWS_WITH(PartialDct<>(8, Rows{3, 1, 3}), ContainsSubstring("rows[2] repeats 3"));
  CHECK_THROWS_AS(PartialDct<>(8, Rows{}), std::invalid_argument);
  CHECK_THROWS_AS(PartialDct<>(0, Rows{0}), std::invalid_argument);
  CHECK_THROWS_WITH(PartialDct<>(2, Rows{0}, Vector<double>{{1.0, 0.5}}),
                    ContainsSubstring("signs(1)"));
  CHECK_THROWS_WITH(PartialDct<>(3, Rows{0}, Vector<double>{{1.0, 1.0}}),
                    ContainsSubstring("signs"));
  CHECK_THROWS_WITH(PartialDct<>::random(9, 8, 1), ContainsSubstring("at most cols = 8"));
  CHECK_THROWS_WITH(PartialDct<>::random(9, Index{1} << 40, 1), ContainsSubstring("cols must be"));
  CHECK_THROWS_WITH(PartialHadamard<>::random(4, 12, 1), ContainsSubstring("power of two"));
  Vector<double> y(4);
  CHECK_THROWS_WITH(PartialDct<>::random(4, 8, 1).apply(Vector<double>(7), y),
                    ContainsSubstring("size of x must be 8"));
}

}  // namespace transform_test
