#pragma once

#include <array>
#include <complex>
#include <numbers>
#include <utility>
#include <vector>

#include <oamp/operators/kernels/line_pack.hpp>

namespace oamp::detail {

/// exp(-2 pi i k / size).
inline std::complex<double> unit_root(Index k, Index size) {
  return std::polar(1.0, -2 * std::numbers::pi * ratio(k % size, size));
}

/// The unscaled DFT of packed lines whose length has only small prime factors, in place, by
/// decimation in frequency. Nothing is reordered: the adjoint runs the stages backwards. Immutable.
template <std::floating_point Real>
class MixedRadix {
  using Lines = PackedLines<Real>;
  using Pack = typename Lines::Pack;
  using Complex = std::complex<Real>;

 public:
  /// Past this prime, a butterfly's square cost exceeds that of a convolution with a chirp.
  static constexpr Index largest_radix = 61;

  /// Whether no prime factor of `size` exceeds `largest`.
  static bool is_smooth(Index size, Index largest = largest_radix) {
    for (Index factor = 2; factor <= largest; ++factor) {
      while (size % factor == 0) size /= factor;
    }
    return size == 1;
  }

  explicit MixedRadix(Index size) : size_(size) {
    for (Index length = size; length > 1; length = stages_.back().stride) {
      Stage stage{.radix = first_radix(length)};
      stage.stride = length / stage.radix;
      for (Index k = 0; k < stage.radix; ++k) stage.roots.emplace_back(unit_root(k, stage.radix));
      for (Index j = 0; j < stage.stride; ++j) {
        for (Index k = 1; k < stage.radix; ++k)
          stage.twiddles.emplace_back(unit_root(j * k, length));
      }
      stages_.push_back(std::move(stage));
    }
  }

  [[nodiscard]] Index size() const { return size_; }

  /// Where the transform leaves a frequency.
  [[nodiscard]] Index position(Index frequency) const {
    Index at = 0;
    for (const Stage& stage : stages_) {
      at += frequency % stage.radix * stage.stride;
      frequency /= stage.radix;
    }
    return at;
  }

  template <bool Adjoint>
  void transform(Lines lines) const {
    for (std::size_t i = 0; i < stages_.size(); ++i) {
      const Stage& stage = stages_[Adjoint ? stages_.size() - 1 - i : i];
      switch (stage.radix) {
        case 2:
          pass<Adjoint, 2>(stage, lines);
          break;
        case 3:
          pass<Adjoint, 3>(stage, lines);
          break;
        case 4:
          pass<Adjoint, 4>(stage, lines);
          break;
        case 5:
          pass<Adjoint, 5>(stage, lines);
          break;
        case 8:
          pass<Adjoint, 8>(stage, lines);
          break;
        default:
          prime_pass<Adjoint>(stage, lines);
      }
    }
  }

 private:
  struct Stage {
    Index radix = 0;
    Index stride = 0;
    std::vector<Complex> roots = {};
    std::vector<Complex> twiddles = {};  // radix - 1 for each butterfly of a block
  };

  /// 16 is taken as 4 x 4, which is cheaper than 8 x 2.
  static Index first_radix(Index length) {
    if (length % 8 == 0 && length % 32 != 16) return 8;
    if (length % 4 == 0) return 4;
    Index prime = 2;
    while (length % prime != 0) ++prime;
    return prime;
  }

  /// a - i b and a + i b; the other way round for the adjoint.
  template <bool Adjoint>
  OAMP_FLATTENED static void quarter_turns(Pack a, Pack b, Pack& first, Pack& second) {
    const Pack turned = Lines::times_i(b);
    first = Adjoint ? a + turned : a - turned;
    second = Adjoint ? a - turned : a + turned;
  }

  /// The DFT of an odd number of packs, from the sums and differences of mirrored entries.
  template <bool Adjoint, std::size_t Room>
  OAMP_FLATTENED static void odd_butterfly(std::array<Pack, Room>& v,
                                           std::array<Pack, Room>& folded, std::size_t radix,
                                           const Complex* roots) {
    const Pack first = v[0];
    for (std::size_t n = 1; 2 * n < radix; ++n) {
      folded[n] = v[n] + v[radix - n];
      folded[radix - n] = v[n] - v[radix - n];
      v[0] = v[0] + folded[n];
    }
    for (std::size_t k = 1; 2 * k < radix; ++k) {
      Pack even = first + folded[1] * roots[k].real();
      Pack odd = folded[radix - 1] * roots[k].imag();
      for (std::size_t n = 2, at = k; 2 * n < radix; ++n) {
        at = at + k < radix ? at + k : at + k - radix;
        even = even + folded[n] * roots[at].real();
        odd = odd + folded[radix - n] * roots[at].imag();
      }
      quarter_turns<Adjoint>(even, odd, v[radix - k], v[k]);
    }
  }

  template <bool Adjoint, std::size_t Radix>
  OAMP_FLATTENED static void butterfly(std::array<Pack, Radix>& v, const Complex* roots) {
    if constexpr (Radix % 2 == 1) {
      std::array<Pack, Radix> folded;
      odd_butterfly<Adjoint>(v, folded, Radix, roots);
    } else if constexpr (Radix == 2) {
      v = {v[0] + v[1], v[0] - v[1]};
    } else {
      constexpr std::size_t half = Radix / 2;
      auto even = tabulate<half>([&](std::size_t i) { return v[2 * i]; });
      auto odd = tabulate<half>([&](std::size_t i) { return v[2 * i + 1]; });
      butterfly<Adjoint>(even, roots);
      butterfly<Adjoint>(odd, roots);
      unrolled<half>([&](std::size_t k) {
        if (k % 2 == 1 && Radix == 8) {  // an eighth of a turn
          const Pack turned = Lines::times_i(odd[k]);
          odd[k] =
              (Adjoint ? odd[k] + turned : odd[k] - turned) * (std::numbers::sqrt2_v<Real> / 2);
        }
        if (2 * k >= half) return quarter_turns<Adjoint>(even[k], odd[k], v[k], v[k + half]);
        v[k] = even[k] + odd[k];
        v[k + half] = even[k] - odd[k];
      });
    }
  }

  template <bool Adjoint, std::size_t Radix>
  [[gnu::flatten]] void pass(const Stage& stage, const Lines lines) const {
    // Local copies cannot alias the stores.
    const Index stride = stage.stride;
    const Complex* const twiddles = stage.twiddles.data();
    const auto roots = tabulate<Radix>([&](std::size_t k) { return stage.roots[k]; });
    const auto step = [&](Lines part, const auto& turn) {
      auto v = tabulate<Radix>([&](std::size_t k) { return part.load(Index(k) * stride); });
      if (Adjoint) turn(v);
      butterfly<Adjoint>(v, roots.data());
      if (!Adjoint) turn(v);
      unrolled<Radix>([&](std::size_t k) { part.store(Index(k) * stride, v[k]); });
    };
    for (Index block = 0, size = size_; block < size; block += stride * Index{Radix}) {
      step(lines.from(block), [](auto& /*unturned*/) {});
      for (Index j = 1; j < stride; ++j) {
        step(lines.from(block + j), [factors = twiddles + j * Index{Radix - 1}](auto& v) {
          unrolled<Radix, 1>(
              [&](std::size_t k) { v[k] = Lines::template times<Adjoint>(v[k], factors[k - 1]); });
        });
      }
    }
  }

  template <bool Adjoint>
  [[gnu::flatten]] void prime_pass(const Stage& stage, const Lines lines) const {
    const auto radix = static_cast<std::size_t>(stage.radix);
    std::array<Pack, largest_radix> v;
    std::array<Pack, largest_radix> folded;
    for (Index block = 0; block < size_; block += stage.stride * stage.radix) {
      for (Index j = 0; j < stage.stride; ++j) {
        const Lines part = lines.from(block + j);
        const Complex* factors = stage.twiddles.data() + j * (stage.radix - 1);
        const auto turn = [&] {
          for (std::size_t k = 1; k < radix; ++k) {
            v[k] = Lines::template times<Adjoint>(v[k], factors[k - 1]);
          }
        };
        for (std::size_t k = 0; k < radix; ++k) v[k] = part.load(Index(k) * stage.stride);
        if (Adjoint && j > 0) turn();
        odd_butterfly<Adjoint>(v, folded, radix, stage.roots.data());
        if (!Adjoint && j > 0) turn();
        for (std::size_t k = 0; k < radix; ++k) part.store(Index(k) * stage.stride, v[k]);
      }
    }
  }

  Index size_;
  std::vector<Stage> stages_;
};

}  // namespace oamp::detail
