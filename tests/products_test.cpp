// Matrix products against plain loops.
#include <array>
#include <complex>
#include <limits>
#include <oamp/core/products.hpp>
#include <oamp/core/random.hpp>

#include "support/catch.hpp"
#include "support/threads.hpp"

namespace products_test {

using namespace oamp;
using detail::Form;
using detail::Update;

/// A block inside a larger matrix. NaNs surround it, and would spread if they were read.
template <Number S>
struct Framed {
  /// Small whole numbers make every sum exact, in any order.
  Framed(Index rows, Index cols, Random& random)
      : all(Matrix<S>::Constant(rows + 3, cols + 2, std::numeric_limits<RealOf<S>>::quiet_NaN())) {
    const auto whole = [&] { return static_cast<double>(random.below(9) - 4); };
    for (Index j = 0; j < cols; ++j) {
      for (Index i = 0; i < rows; ++i) all(i + 1, j + 1) = detail::in_field<S>({whole(), whole()});
    }
  }
  MatrixRef<S> block() { return all.block(1, 1, all.rows() - 3, all.cols() - 2); }
  Index numbers() const { return (all.array() == all.array()).count(); }

  Matrix<S> all;
};

template <Number S>
S entry_of(const Matrix<S>& a, Form form, Index i, Index j) {
  const S entry = form == Form::adjoint || form == Form::transpose ? a(j, i) : a(i, j);
  return form == Form::adjoint || form == Form::conjugate ? Eigen::numext::conj(entry) : entry;
}

template <Number S>
void check_multiply(Index rows, Index depth, Index cols, Form form, Update update, Random& random) {
  CAPTURE(rows, depth, cols, form, update);
  const bool flipped = form == Form::adjoint || form == Form::transpose;
  Framed<S> a(flipped ? depth : rows, flipped ? rows : depth, random);
  Framed<S> b(depth, cols, random);
  Framed<S> out(rows, cols, random);
  Matrix<S> expected = out.block();
  if (update == Update::assign) {
    expected.setZero();
    out.block().setConstant(out.all(0, 0));
  }
  const Matrix<S> left = a.block();
  const S sign = update == Update::subtract ? -1 : 1;
  for (Index j = 0; j < cols; ++j) {
    for (Index k = 0; k < depth; ++k) {
      const S factor = sign * b.block()(k, j);
      for (Index i = 0; i < rows; ++i) expected(i, j) += entry_of(left, form, i, k) * factor;
    }
  }
  detail::multiply<S>(out.block(), update, form, a.block(), b.block());
  CHECK((out.block() == expected));
  CHECK(out.numbers() == rows * cols);
}

TEMPLATE_TEST_CASE("Products of every form and awkward size equal a plain loop", "", float, double,
                   std::complex<float>, std::complex<double>) {
  Random random(1);
  const test::Threads team(GENERATE(1, 3));
  // Empty, then past one panel's height and depth, and past the columns that stay in cache.
  const std::array<std::array<Index, 3>, 8> shapes{{{0, 3, 2},
                                                    {3, 0, 2},
                                                    {3, 2, 0},
                                                    {1, 300, 7},
                                                    {131, 523, 9},
                                                    {64, 256, 12},
                                                    {5, 3, 1601},
                                                    {67, 530, 1}}};
  for (const Form form : {Form::plain, Form::adjoint, Form::transpose, Form::conjugate}) {
    for (const Update update : {Update::assign, Update::add, Update::subtract}) {
      for (const auto& [rows, depth, cols] : shapes) {
        check_multiply<TestType>(rows, depth, cols, form, update, random);
      }
      for (Index cols = 1; cols <= 13; ++cols) {
        const Index rows = 1 + random.below(80);
        check_multiply<TestType>(rows, 1 + random.below(40), cols, form, update, random);
      }
    }
  }
  check_multiply<TestType>(66, 1100, 97, Form::adjoint, Update::assign, random);
}

TEMPLATE_TEST_CASE("An update of a lower triangle equals a plain loop", "", float, double,
                   std::complex<float>, std::complex<double>) {
  using S = TestType;
  Random random(2);
  const test::Threads team(GENERATE(1, 3));
  const std::array<std::array<Index, 2>, 7> shapes{
      {{0, 2}, {4, 0}, {1, 1}, {7, 3}, {65, 17}, {101, 263}, {811, 3}}};
  S sign = 1;
  for (const auto& shape : shapes) {
    const Index size = shape[0];
    const Index depth = shape[1];
    CAPTURE(size, depth);
    sign = -sign;
    Framed<S> a(size, depth, random);
    Framed<S> b(size, depth, random);
    Framed<S> out(size, size, random);
    const Matrix<S> before = out.block();
    detail::update_lower<S>(out.block(), sign, a.block(), b.block());
    Index wrong = 0;
    for (Index j = 0; j < size; ++j) {
      for (Index i = j; i < size; ++i) {
        S sum = 0;
        for (Index k = 0; k < depth; ++k) {
          sum += a.all(i + 1, k + 1) * Eigen::numext::conj(b.all(j + 1, k + 1));
        }
        if (out.all(i + 1, j + 1) != before(i, j) + sign * sum) ++wrong;
      }
    }
    CHECK(wrong == 0);
    CHECK(out.numbers() == size * size);
  }
}

}  // namespace products_test
