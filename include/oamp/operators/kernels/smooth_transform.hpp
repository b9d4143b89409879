#pragma once

#include <cmath>
#include <complex>
#include <numbers>

#include <oamp/operators/kernels/butterflies.hpp>
#include <oamp/operators/kernels/picture_transform.hpp>

namespace oamp::detail {

/// sqrt(N) times the unitary DFT or DCT-II of a vector whose length has only small prime factors.
/// The vector is folded into a picture that is about square, whose lines share the SIMD lanes. A
/// cosine coefficient is the real part of its frequency. Copies own their spectrum.
template <std::floating_point Real, Basis basis>
class SmoothTransform {
  using Complex = std::complex<Real>;

 public:
  /// A power of two has a faster network of its own.
  static bool suits(Index size) {
    return !is_power_of_two(size) && MixedRadix<Real>::is_smooth(size);
  }

  explicit SmoothTransform(Index size)
      : picture_(PictureTransform<Complex>::of_one_line(basis, shape_for(size))) {}

  /// The frequencies, with gaps of no meaning between them.
  Complex* spectrum() { return picture_.spectrum().data(); }
  [[nodiscard]] Index spectrum_size() const { return picture_.spectrum_size(); }
  void clear() { picture_.clear(); }

  [[nodiscard]] Index position(Index frequency) const {
    return picture_.position(frequency / picture_.shape().width,
                             frequency % picture_.shape().width);
  }

  /// Fills `spectrum()` from `entry(n)`, which for a DCT is real.
  template <std::invocable<Index> Entry>
  void forward(const Entry& entry) {
    picture_.forward([entry, source = source()](auto pixels, Index first) {
      for (Index i = 0; i < pixels.size(); ++i) pixels(i) = entry(source(first + i));
    });
    scale_mean();
  }

  /// Uses up `spectrum()`, and calls `take(n, value)` for each entry. A DCT has the real part.
  template <std::invocable<Index, Complex> Take>
  void adjoint(const Take& take) {
    scale_mean();
    picture_.adjoint([take, source = source()](const auto& pixels, Index first) {
      for (Index i = 0; i < pixels.size(); ++i) take(source(first + i), pixels(i));
    });
  }

 private:
  /// The height is the least divisor from the square root up.
  static Shape shape_for(Index size) {
    auto height = static_cast<Index>(std::sqrt(static_cast<double>(size)));
    while (size % height != 0) ++height;
    return {height, size / height};
  }

  /// Makhoul's folding: the even entries, then the odd ones backwards.
  [[nodiscard]] auto source() const {
    return [size = picture_.shape().size()](Index n) {
      return basis == Basis::fourier ? n : 2 * n < size ? 2 * n : 2 * (size - n) - 1;
    };
  }

  void scale_mean() {
    if (basis == Basis::cosine) spectrum()[position(0)] *= std::numbers::sqrt2_v<Real> / 2;
  }

  PictureTransform<Complex> picture_;
};

}  // namespace oamp::detail
