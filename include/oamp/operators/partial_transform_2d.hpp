#pragma once

#include <cmath>
#include <cstdint>
#include <memory>

#include <oamp/operators/kernels/sampled_picture.hpp>

namespace oamp {

/// A unitary transform down the columns and along the rows of a picture, kept where a mask is true,
/// times sqrt(N / M). Pictures and measurements are both taken column by column. Use one copy for
/// each thread.
template <Number S, detail::Basis basis>
class PartialTransform2d {
 public:
  using Scalar = S;

  /// The picture has the shape of `mask`, whose entry (0, 0) stands for its mean. `signs`, if
  /// given, multiply the picture first; each is -1 or +1.
  explicit PartialTransform2d(const Mask& mask, const Vector<double>& signs = {})
      : sampled_(basis, mask, {0, 0}),
        signs_(std::make_shared<const detail::Signs>(detail::checked_signs(signs, cols()))) {}

  /// Keeps `rows` frequencies chosen at random.
  static PartialTransform2d random(Index rows, Shape shape, std::uint64_t seed,
                                   SensingOptions options = {}) {
    const detail::RandomSampling sampling(rows, detail::require_shape(shape), seed, options);
    Mask mask = Mask::Constant(shape.height, shape.width, false);
    for (const Index i : sampling.rows) mask(i) = true;
    return PartialTransform2d(mask, sampling.signs);
  }

  [[nodiscard]] Index rows() const { return sampled_.samples(); }
  [[nodiscard]] Index cols() const { return sampled_.shape().size(); }
  /// A A^H = (N / M) I, as in (45).
  [[nodiscard]] double frame_bound() const { return detail::ratio(cols(), rows()); }

  /// y = A x.
  void apply(ConstVectorRef<S> x, VectorRef<S> y) {
    detail::require_product_sizes(*this, x.size(), y.size());
    sampled_.forward(
        [in = x.data(), signs = signs_->data()](auto pixels, Index first) {
          for (Index i = 0; i < pixels.size(); ++i)
            pixels(i) = Real(signs[first + i]) * in[first + i];
        },
        [out = y.data(), gain = gain()](Index row, S value) { out[row] = gain * value; });
  }

  /// x = A^H y.
  void apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x) {
    detail::require_product_sizes(*this, x.size(), y.size());
    sampled_.adjoint([in = y.data(), gain = gain()](Index row) { return gain * in[row]; },
                     [out = x.data(), signs = signs_->data()](const auto& pixels, Index first) {
                       for (Index i = 0; i < pixels.size(); ++i) {
                         out[first + i] = Real(signs[first + i]) * pixels(i);
                       }
                     });
  }

 private:
  using Real = RealOf<S>;

  [[nodiscard]] Real gain() const { return Real(std::sqrt(detail::ratio(1, rows()))); }

  detail::SampledPicture<S> sampled_;
  std::shared_ptr<const detail::Signs> signs_;
};

/// Part of a picture's orthonormal 2-D DCT-II.
template <Number S = double>
using PartialDct2d = PartialTransform2d<S, detail::Basis::cosine>;

/// Part of a picture's unitary 2-D DFT. `KSpace` has the conventions of MRI.
template <Number S = std::complex<double>>
requires is_complex<S>
using PartialDft2d = PartialTransform2d<S, detail::Basis::fourier>;

}  // namespace oamp
