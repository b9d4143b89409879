#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <numbers>
#include <utility>

#include <oamp/core/norms.hpp>
#include <oamp/operators/partial_transform_2d.hpp>

namespace oamp {

/// Coded diffraction: for each of L masks, the unitary DFT of mask times picture, over sqrt(L).
/// The patterns follow each other in y, and every picture is taken column by column; a signal is a
/// picture of width one. The matrix is never formed. Use one copy for each thread.
template <Number S = std::complex<double>>
requires is_complex<S>
class CodedDiffraction {
 public:
  using Scalar = S;

  /// Each column of `masks` is one mask, with an entry for each pixel.
  CodedDiffraction(Shape shape, Matrix<S> masks)
      : masks_(checked(std::move(masks), detail::require_shape(shape))),
        transform_(Mask::Constant(shape.height, shape.width, true)),
        picture_(shape.size()) {}

  /// `count` masks of independent uniform phases, with which A^H A = I.
  static CodedDiffraction random(Shape shape, Index count, std::uint64_t seed) {
    const Index pixels = detail::require_shape(shape);
    detail::require_transform_size("count * pixels",
                                   detail::require_transform_size("count", count) * pixels);
    Random random(seed, detail::sensing_stream);
    Matrix<S> masks(pixels, count);
    for (S& entry : masks.reshaped()) {
      entry = S(std::polar(1.0, 2 * std::numbers::pi * random.uniform()));
    }
    return {shape, std::move(masks)};
  }

  [[nodiscard]] Index rows() const { return masks_->size(); }
  [[nodiscard]] Index cols() const { return masks_->rows(); }

  /// See `OrthogonalColumns`.
  [[nodiscard]] Vector<double> column_energies() const {
    return masks_->template cast<std::complex<double>>().rowwise().squaredNorm();
  }

  /// y = A x.
  void apply(ConstVectorRef<S> x, VectorRef<S> y) {
    detail::require_product_sizes(*this, x.size(), y.size());
    for (Index l = 0; l < masks_->cols(); ++l) {
      *picture_ = masks_->col(l).cwiseProduct(x);
      transform_.apply(*picture_, y.segment(l * cols(), cols()));
    }
  }

  /// x = A^H y.
  void apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x) {
    detail::require_product_sizes(*this, x.size(), y.size());
    x.setZero();
    for (Index l = 0; l < masks_->cols(); ++l) {
      transform_.apply_adjoint(y.segment(l * cols(), cols()), *picture_);
      x += masks_->col(l).conjugate().cwiseProduct(*picture_);
    }
  }

 private:
  static std::shared_ptr<const Matrix<S>> checked(Matrix<S> masks, Index pixels) {
    detail::require_size("the number of rows of masks", masks.rows(), pixels);
    detail::require_count("the number of masks", masks.cols());
    detail::require_finite<S>("masks", masks);
    detail::require_representable<S>(
        "masks", masks, detail::sum_of_squares(detail::reals(masks.data(), masks.size())));
    masks *= static_cast<RealOf<S>>(std::sqrt(detail::ratio(1, masks.cols())));
    return std::make_shared<const Matrix<S>>(std::move(masks));
  }

  std::shared_ptr<const Matrix<S>> masks_;  // over sqrt(L)
  PartialDft2d<S> transform_;
  detail::Scratch<S> picture_;
};

}  // namespace oamp
