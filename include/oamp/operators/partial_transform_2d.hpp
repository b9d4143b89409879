#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include <oamp/core/concepts.hpp>
#include <oamp/operators/partial_transform.hpp>

namespace oamp {

/// Which frequencies of a picture are measured; entry (0, 0) is its mean.
using Mask = Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic>;

/// The transform `Line` down the columns and along the rows of a picture, kept where a mask is
/// true, times sqrt(N / M). Pictures and measurements are both taken column by column. Use one
/// copy for each thread.
template <LinearOperator Line>
class PartialTransform2d {
 public:
  using Scalar = typename Line::Scalar;

  /// The picture has the shape of `mask`. `signs`, if given, multiply it first; each is -1 or +1.
  explicit PartialTransform2d(const Mask& mask, const Vector<double>& signs = {})
      : shape_{mask.rows(), mask.cols()},
        picture_(detail::require_shape(shape_)),
        turned_(mask.size()) {
    auto tables = std::make_shared<Tables>(Tables{detail::checked_signs(signs, cols()), {}});
    tables->places.resize(
        detail::require_count("the number of true entries of mask", mask.count()));
    for (Index j = 0, next = 0; j < shape_.width; ++j) {
      for (Index i = 0; i < shape_.height; ++i) {
        if (mask(i, j)) tables->places(next++) = static_cast<std::uint32_t>(i * shape_.width + j);
      }
    }
    tables_ = std::move(tables);
    const auto workers =
        static_cast<std::size_t>(detail::workers_for(cols(), detail::vector_grain));
    down_.assign(workers, whole(shape_.height));
    along_.assign(workers, whole(shape_.width));
  }

  /// Keeps `rows` frequencies chosen at random.
  static PartialTransform2d random(Index rows, Shape shape, std::uint64_t seed,
                                   SensingOptions options = {}) {
    const detail::RandomSampling sampling(rows, detail::require_shape(shape), seed, options);
    Mask mask = Mask::Constant(shape.height, shape.width, false);
    for (const Index i : sampling.rows) mask(i) = true;
    return PartialTransform2d(mask, sampling.signs);
  }

  [[nodiscard]] Index rows() const { return tables_->places.size(); }
  [[nodiscard]] Index cols() const { return shape_.size(); }
  /// A A^H = (N / M) I, as in (45).
  [[nodiscard]] double frame_bound() const { return detail::ratio(cols(), rows()); }

  /// y = A x.
  void apply(ConstVectorRef<Scalar> x, VectorRef<Scalar> y) {
    detail::require_product_sizes(*this, x.size(), y.size());
    for (Index i = 0; i < cols(); ++i) (*picture_)(i) = Real(tables_->signs(i)) * x(i);
    transform_columns<false>(down_, *picture_);
    transpose(*picture_, shape_.height, *turned_);
    transform_columns<false>(along_, *turned_);
    const Real gain = std::sqrt(Real(frame_bound()));
    for (Index i = 0; i < rows(); ++i) y(i) = gain * (*turned_)(tables_->places(i));
  }

  /// x = A^H y.
  void apply_adjoint(ConstVectorRef<Scalar> y, VectorRef<Scalar> x) {
    detail::require_product_sizes(*this, x.size(), y.size());
    turned_->setZero();
    const Real gain = std::sqrt(Real(frame_bound()));
    for (Index i = 0; i < rows(); ++i) (*turned_)(tables_->places(i)) = gain * y(i);
    transform_columns<true>(along_, *turned_);
    transpose(*turned_, shape_.width, *picture_);
    transform_columns<true>(down_, *picture_);
    for (Index i = 0; i < cols(); ++i) x(i) = Real(tables_->signs(i)) * (*picture_)(i);
  }

 private:
  using Real = RealOf<Scalar>;

  struct Tables {
    detail::Signs signs;
    detail::Positions places;  // in the transposed spectrum
  };

  static Line whole(Index size) {
    std::vector<Index> all(static_cast<std::size_t>(size));
    std::iota(all.begin(), all.end(), Index{0});
    return Line(size, all);
  }

  /// In place: a partial transform has read all of its input before it writes.
  template <bool Adjoint>
  static void transform_columns(std::vector<Line>& lines, Vector<Scalar>& values) {
    const Index length = lines.front().cols();
    const int workers = std::min(static_cast<int>(lines.size()), detail::available_workers());
    detail::for_each_block(values.size(), length, workers, [&](Block block) {
      Line& line = lines[static_cast<std::size_t>(block.worker)];
      auto column = values.segment(block.offset, length);
      Adjoint ? line.apply_adjoint(column, column) : line.apply(column, column);
    });
  }

  static void transpose(const Vector<Scalar>& in, Index height, Vector<Scalar>& out) {
    constexpr Index tile = 8;
    const Index width = in.size() / height;
    const int workers = detail::workers_for(in.size(), detail::vector_grain);
    detail::for_each_block(width, tile, workers, [&](Block columns) {
      for (Index i = 0; i < height; ++i) {
        for (Index j = columns.offset; j < columns.offset + columns.size; ++j) {
          out(i * width + j) = in(j * height + i);
        }
      }
    });
  }

  Shape shape_;
  detail::Scratch<Scalar> picture_;
  detail::Scratch<Scalar> turned_;
  std::shared_ptr<const Tables> tables_;
  std::vector<Line> down_;  // one for each thread
  std::vector<Line> along_;
};

/// Part of a picture's orthonormal 2-D DCT-II.
template <Number S = double>
using PartialDct2d = PartialTransform2d<PartialDct<S>>;

/// Part of a picture's unitary 2-D DFT, as in MRI.
template <Number S = std::complex<double>>
requires is_complex<S>
using PartialDft2d = PartialTransform2d<PartialDft<S>>;

}  // namespace oamp
