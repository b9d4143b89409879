#pragma once

#include <complex>
#include <numbers>
#include <vector>

#include <oamp/operators/kernels/line_transform.hpp>

namespace oamp::detail {

/// The factors that make a picture's 2-D DFT the 1-D DFT of all its pixels, with frequency
/// along + width down at (down, along). Between the passes, row i of frequency k is turned by
/// exp(-2 pi i i k / N). For `Basis::cosine`, frequency k is also multiplied by
/// sqrt(2) exp(-i pi k / 2N). Immutable.
template <std::floating_point Real>
class SplitTwiddles {
  using Lines = PackedLines<Real>;
  using Complex = std::complex<Real>;
  static constexpr Index lanes = packed_lines<Complex>;

 public:
  SplitTwiddles(Basis basis, const LineTransform<Real>& down, const LineTransform<Real>& along)
      : width_(along.size()),
        of_lanes_(std::size_t(2 * width_ * Lines::reals)),
        of_rows_(std::size_t((down.size() + lanes - 1) / lanes * width_)) {
    const Index size = down.size() * width_;
    const Index quarter = basis == Basis::cosine ? 1 : 0;
    for (Index k = 0; k < width_; ++k) {
      const Index at = along.position(k);
      for (Index i = 0; i < Lines::reals; ++i) {
        const Complex turn(unit_root(i / 2 * k, size));
        of_lanes_[std::size_t(2 * at * Lines::reals + i)] = turn.real();
        of_lanes_[std::size_t((2 * at + 1) * Lines::reals + i)] = turn.imag();
      }
      for (Index row = 0; row < down.size(); row += lanes) {
        of_rows_[std::size_t(row / lanes * width_ + at)] =
            Complex(unit_root((4 * row + quarter) * k, 4 * size));
      }
    }
    of_frequencies_.resize(std::size_t(quarter * down.size()));
    for (Index k = 0; k < std::ssize(of_frequencies_); ++k) {
      of_frequencies_[std::size_t(down.position(k))] =
          Complex(std::numbers::sqrt2 * unit_root(k, 4 * down.size()));
    }
  }

  /// For the pack of rows that starts at `row`.
  template <bool Adjoint>
  void between(const Lines lines, Index row) const {
    const Complex* shared = of_rows_.data() + row / lanes * width_;
    for (Index k = 0, width = width_; k < width; ++k) {
      const auto pack = Lines::template times<Adjoint>(lines.load(k), shared[k]);
      lines.store(k, Lines::template times_each<Adjoint>(
                         pack, &of_lanes_[std::size_t(2 * k * Lines::reals)]));
    }
  }

  /// For a panel whose columns are transformed.
  template <bool Adjoint>
  void after(const Lines lines) const {
    lines.template scale<Adjoint>(of_frequencies_);
  }

 private:
  Index width_;
  std::vector<Real>
      of_lanes_;  // for each frequency, a pack of real parts and one of imaginary parts
  std::vector<Complex> of_rows_;
  std::vector<Complex> of_frequencies_;
};

}  // namespace oamp::detail
