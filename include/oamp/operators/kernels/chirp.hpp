#pragma once

#include <algorithm>
#include <bit>
#include <complex>
#include <cstdint>
#include <numbers>

#include <oamp/operators/kernels/fourier_tree.hpp>

namespace oamp::detail {

/// The first frequencies of a DFT of any length in O(N log N), as a convolution with a chirp
/// (Bluestein). A convolution does not care in which order its spectrum is. Immutable.
template <std::floating_point Real>
class ChirpTransform {
 public:
  /// Frequency k < `outputs` of `size` entries comes out at position k, times `weight(k)`.
  ChirpTransform(Index size, Index outputs, FunctionRef<std::complex<double>(Index)> weight)
      : length_(static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(size + outputs - 1)))),
        tree_(length_),
        before_(size, 2),
        filter_(Matrix<Real>::Zero(length_, 2)),
        after_(outputs, 2) {
    const auto set = [](Matrix<Real>& table, Index at, std::complex<double> value) {
      table.row(at) << static_cast<Real>(value.real()), static_cast<Real>(value.imag());
    };
    for (Index n = 0; n < size; ++n) {
      const auto chirp = std::polar(1.0, -std::numbers::pi * ratio(n * n % (2 * size), size));
      const auto tap = std::conj(chirp) * ratio(1, length_);
      set(before_, n, chirp);
      set(filter_, (length_ - n) % length_, tap);
      if (n >= outputs) continue;
      set(filter_, n, tap);
      set(after_, n, chirp * weight(n));
    }
    tree_.template transform<false>({filter_.data(), filter_.data() + length_}, length_);
  }

  /// Entries that each of the two arrays given to `transform` must have.
  [[nodiscard]] Index length() const { return length_; }

  /// In place. Whatever lies past the input is ignored.
  template <bool Adjoint>
  void transform(Split<Real> data) const {
    const Matrix<Real>& first = Adjoint ? after_ : before_;
    multiply<Adjoint>(data, first);
    std::fill(data.re + first.rows(), data.re + length_, Real{0});
    std::fill(data.im + first.rows(), data.im + length_, Real{0});
    tree_.template transform<false>(data, length_);
    multiply<Adjoint>(data, filter_);
    tree_.template transform<true>(data, length_);
    multiply<Adjoint>(data, Adjoint ? before_ : after_);
  }

 private:
  template <bool Conjugate>
  static void multiply(Split<Real> values, const Matrix<Real>& table) {
    for_each_share(table.rows(), [&](Block block) {
      const Split<Real> data = values;
      const Split<const Real> factors{table.data(), table.data() + table.rows()};
      const auto step = [&]<int Width>(Index at) {
        const auto factor = factors.template load<Width>(at);
        data.store(at, data.template load<Width>(at).template times<Conjugate>(factor));
      };
      constexpr int width = native_width<Real>;
      const Index end = block.offset + block.size;
      Index at = block.offset;
      for (; at + width <= end; at += width) step.template operator()<width>(at);
      for (; at < end; ++at) step.template operator()<1>(at);
    });
  }

  Index length_;
  FourierTree<Real> tree_;
  Matrix<Real> before_;  // each table has its real parts in column 0, imaginary parts in column 1
  Matrix<Real> filter_;
  Matrix<Real> after_;
};

}  // namespace oamp::detail
