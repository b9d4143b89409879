#pragma once

#include <algorithm>
#include <complex>
#include <numbers>
#include <vector>

#include <oamp/operators/kernels/mixed_radix.hpp>

namespace oamp::detail {

/// The DFT, with exp(-2 pi i k n / N) in row k, or the DCT-II.
enum class Basis { fourier, cosine };

/// sqrt(N) times a unitary transform of packed lines of any length, in place. Entry n goes in at
/// `slot(n)`, and frequency k comes out at `position(k)`. Immutable.
template <std::floating_point Real>
class LineTransform {
  using Lines = PackedLines<Real>;
  using Pack = typename Lines::Pack;
  using Complex = std::complex<Real>;

 public:
  LineTransform(Basis basis, Index size) : size_(size), stages_(length_for(size)) {
    const bool cosine = basis == Basis::cosine;
    for (Index n = 0; n < size; ++n) {
      // Makhoul's folding: the even entries, then the odd ones backwards.
      slots_.push_back(!cosine ? n : n % 2 == 0 ? n / 2 : size - 1 - n / 2);
      positions_.push_back(stages_.size() == size ? stages_.position(n) : n);
    }
    for (Index k = 0; cosine && 2 * k < size; ++k) {
      rotations_.emplace_back(unit_root(k, 4 * size) / std::numbers::sqrt2);
    }
    if (stages_.size() != size) make_chirp();
  }

  [[nodiscard]] Index size() const { return size_; }
  /// The entries that `transform` works in. Those past `size()` are scratch.
  [[nodiscard]] Index room() const { return stages_.size(); }
  [[nodiscard]] Index slot(Index entry) const { return slots_[std::size_t(entry)]; }
  [[nodiscard]] Index position(Index frequency) const { return positions_[std::size_t(frequency)]; }

  template <bool Adjoint>
  void transform(Lines lines) const {
    if (Adjoint) rotate<true>(lines);
    if (chirp_.empty()) {
      stages_.template transform<Adjoint>(lines);
    } else {
      convolve<Adjoint>(lines);
    }
    if (!Adjoint) rotate<false>(lines);
  }

 private:
  /// A length with a large prime factor becomes a convolution with a chirp (Bluestein).
  static Index length_for(Index size) {
    if (MixedRadix<Real>::is_smooth(size)) return size;
    Index length = 2 * size - 1;
    while (!MixedRadix<Real>::is_smooth(length, 5)) ++length;
    return length;
  }

  void make_chirp() {
    std::vector<Real> taps(std::size_t(room() * Lines::reals));
    for (Index n = 0; n < size_; ++n) {
      const std::complex<double> chirp = unit_root(n * n, 2 * size_);
      chirp_.emplace_back(chirp);
      for (const Index at : {n, (room() - n) % room()}) {
        taps[std::size_t(at * Lines::reals)] = Real(chirp.real() / double(room()));
        taps[std::size_t(at * Lines::reals + 1)] = Real(-chirp.imag() / double(room()));
      }
    }
    stages_.template transform<false>({taps.data()});
    for (std::size_t at = 0; at < taps.size(); at += Lines::reals) {
      filter_.emplace_back(taps[at], taps[at + 1]);
    }
  }

  template <bool Adjoint>
  void convolve(Lines lines) const {
    lines.template scale<Adjoint>(chirp_);
    std::fill(lines.from(size_).data, lines.from(room()).data, Real{0});
    stages_.template transform<false>(lines);
    lines.template scale<Adjoint>(filter_);
    stages_.template transform<true>(lines);
    lines.template scale<Adjoint>(chirp_);
  }

  /// Frequencies k and N - k of the folded line become those two cosine coefficients. The map is
  /// linear over the complex numbers, so it keeps two real lines apart.
  template <bool Adjoint>
  void rotate(const Lines lines) const {
    for (Index k = 1; k < std::ssize(rotations_); ++k) {
      const Complex rotation = rotations_[std::size_t(k)];
      const Index low = position(k);
      const Index high = position(size_ - k);
      if constexpr (Adjoint) {
        const Pack a = lines.load(low);
        const Pack b = Lines::times_i(lines.load(high));
        lines.store(low, Lines::template times<true>(a - b, rotation));
        lines.store(high, Lines::template times<false>(a + b, rotation));
      } else {
        const Pack a = Lines::template times<false>(lines.load(low), rotation);
        const Pack b = Lines::template times<true>(lines.load(high), rotation);
        lines.store(low, a + b);
        lines.store(high, Lines::times_i(a - b));
      }
    }
  }

  Index size_;
  MixedRadix<Real> stages_;
  std::vector<Index> slots_;
  std::vector<Index> positions_;
  std::vector<Complex> rotations_;
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

}  // namespace oamp::detail
