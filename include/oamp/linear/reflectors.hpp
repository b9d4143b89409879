#pragma once

#include <Eigen/Householder>
#include <algorithm>
#include <utility>
#include <vector>

#include <oamp/core/memory.hpp>
#include <oamp/core/products.hpp>

namespace oamp::detail {

/// I - tau v v^H, whose adjoint maps a vector to (beta, 0, ..., 0).
template <Number S>
struct Reflection {
  S tau;
  RealOf<S> beta;
};

/// Replaces a vector by the v of its reflection.
template <Number S>
Reflection<S> make_reflection(VectorRef<S> vector) {
  Reflection<S> reflection{};
  vector.makeHouseholderInPlace(reflection.tau, reflection.beta);
  vector(0) = 1;
  return {Eigen::numext::conj(reflection.tau), reflection.beta};
}

/// The T for which consecutive reflections multiply to I - V T V^H.
template <Number S>
Matrix<S> block_factor(ConstMatrixRef<S> v, ConstVectorRef<S> tau) {
  const Index width = v.cols();
  Matrix<S> overlaps(width, width);
  multiply<S>(overlaps, Update::assign, Form::adjoint, v, v);
  Matrix<S> factor = Matrix<S>::Zero(width, width);
  for (Index j = 0; j < width; ++j) {
    overlaps.col(j) *= tau(j);
    multiply<S>(factor.block(0, j, j, 1), Update::subtract, Form::plain, factor.topLeftCorner(j, j),
                overlaps.block(0, j, j, 1));
    factor(j, j) = tau(j);
  }
  return factor;
}

/// target = (I - V form(T) V^H) target. `scratch` has twice as many rows as T.
template <Number S>
void reflect_block(ConstMatrixRef<S> v, ConstMatrixRef<S> factor, Form form, MatrixRef<S> target,
                   MatrixRef<S> scratch) {
  const MatrixRef<S> projections = scratch.block(0, 0, v.cols(), target.cols());
  const MatrixRef<S> weights = scratch.block(v.cols(), 0, v.cols(), target.cols());
  multiply<S>(projections, Update::assign, Form::adjoint, v, target);
  multiply<S>(weights, Update::assign, form, factor, projections);
  multiply<S>(target, Update::subtract, Form::plain, v, weights);
}

/// A unitary Q as a product of reflections, grouped so that matrix products apply it.
template <Number S>
class Reflectors {
 public:
  /// Reflections in a group; scratch needs twice as many rows.
  static constexpr Index group = 64;

  /// Column j of `vectors` is the v of reflection j, with zeros above row j + `offset`.
  Reflectors(Matrix<S> vectors, const Vector<S>& tau, Index offset)
      : vectors_(std::move(vectors)), count_(tau.size()), offset_(offset) {
    for (Index first = 0; first < count_; first += group) {
      const auto v = block(first);
      factors_.push_back(block_factor<S>(v, tau.segment(first, v.cols())));
    }
  }

  [[nodiscard]] Index size() const { return vectors_.rows(); }

  /// target = Q target, or Q^H target.
  void apply(Form form, MatrixRef<S> target, Matrix<S>& scratch) const {
    if (scratch.rows() < 2 * group || scratch.cols() < target.cols()) {
      scratch.resize(2 * group, target.cols());
    }
    // Columns are independent: threads take slices that stay in cache through all the groups.
    constexpr Index widest = 128;
    const int workers =
        target.cols() > widest ? product_workers(target.size(), target.size() * count_) : 1;
    const Index slices = workers * parts_of(target.cols(), workers * widest);
    const Index slice = slices > 0 ? parts_of(target.cols(), slices) : 1;
    for_each_block(target.cols(), slice, workers, [&](Block columns) {
      for (std::size_t step = 0; step < factors_.size(); ++step) {
        const std::size_t index = form == Form::adjoint ? step : factors_.size() - 1 - step;
        const auto v = block(static_cast<Index>(index) * group);
        reflect_block<S>(v, factors_[index], form,
                         target.block(size() - v.rows(), columns.offset, v.rows(), columns.size),
                         scratch.middleCols(columns.offset, columns.size));
      }
    });
  }

 private:
  [[nodiscard]] auto block(Index first) const {
    const Index top = first + offset_;
    return vectors_.block(top, first, size() - top, std::min(group, count_ - first));
  }

  Matrix<S> vectors_;
  Index count_;
  Index offset_;
  std::vector<Matrix<S>> factors_;
};

}  // namespace oamp::detail
