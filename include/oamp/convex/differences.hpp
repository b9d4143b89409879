#pragma once

#include <cmath>
#include <numbers>

#include <oamp/core/norms.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/operators/kernels/line_transform.hpp>
#include <oamp/operators/sampling.hpp>

namespace oamp::detail {

/// D: for each pixel, the differences to its four neighbours, over sqrt(2). Past the picture's
/// border they are zero. Unlike two forward differences, they favour no diagonal.
template <Number S>
class Differences {
 public:
  static constexpr Index per_pixel = 4;
  static constexpr double mean_eigenvalue = 4;  ///< Of D^H D.

  explicit Differences(Shape shape) : shape_(shape) {}

  /// out = D x. It leaves the zeros at the border as they are.
  void apply(const Vector<S>& x, Matrix<S>& out) const {
    for_each_column([&](Index first) {
      for_each_side(first, [&](Index side, Index at, Index beside, Index size) {
        reals(&out(at, side), size) = gain * (reals(&x(beside), size) - reals(&x(at), size));
      });
    });
  }

  /// out = D^H values.
  void apply_adjoint(const Matrix<S>& values, Vector<S>& out) const {
    sum_over_sides(out, [&](Index side, Index at, Index beside, Index size) {
      return gain * (reals(&values(beside, side ^ 1), size) - reals(&values(at, side), size));
    });
  }

  /// out = D^H D x.
  void apply_gram(const Vector<S>& x, Vector<S>& out) const {
    sum_over_sides(out, [&](Index /*side*/, Index at, Index beside, Index size) {
      return reals(&x(at), size) - reals(&x(beside), size);
    });
  }

  /// One axis's share of the eigenvalue of D^H D at a frequency. For the DFT that is of a picture
  /// whose borders are joined, which bounds it from above.
  static double eigenvalue(Basis basis, Index frequency, Index size) {
    const Index period = basis == Basis::fourier ? size : 2 * size;
    return square(2 * std::sin(std::numbers::pi * ratio(frequency, period)));
  }

 private:
  static constexpr RealOf<S> gain = std::numbers::sqrt2_v<RealOf<S>> / 2;

  void for_each_column(FunctionRef<void(Index)> visit) const {
    for_each_block(shape_.size(), shape_.height, workers_for(shape_.size(), vector_grain),
                   [&](Block column) { visit(column.offset); });
  }

  /// Calls `visit(side, pixel, its neighbour, count)` for the pixels of a column that have one.
  /// Opposite sides differ in their last bit.
  template <std::invocable<Index, Index, Index, Index> Visit>
  void for_each_side(Index first, const Visit& visit) const {
    const Index height = shape_.height;
    if (height > 1) {
      visit(0, first, first + 1, height - 1);
      visit(1, first + 1, first, height - 1);
    }
    if (first + height < shape_.size()) visit(2, first, first + height, height);
    if (first > 0) visit(3, first, first - height, height);
  }

  template <std::invocable<Index, Index, Index, Index> Term>
  void sum_over_sides(Vector<S>& out, const Term& term) const {
    for_each_column([&](Index first) {
      reals(&out(first), shape_.height).setZero();
      for_each_side(first, [&](Index side, Index at, Index beside, Index size) {
        reals(&out(at), size) += term(side, at, beside, size);
      });
    });
  }

  Shape shape_;
};

}  // namespace oamp::detail
