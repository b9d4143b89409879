#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>
#include <numbers>
#include <vector>

#include <oamp/operators/kernels/butterflies.hpp>

// The power-of-two FFT as polynomial division. Node b holds the signal's polynomial modulo
// z^size - root(b)^2, and its halves are the remainders modulo z^(size / 2) -+ root(b). One twiddle
// serves a whole node, and leaf p ends up with the frequency whose bits are those of p reversed.
namespace oamp::detail {

/// The lowest `bits` bits of `value` in the opposite order.
constexpr Index reverse_bits(Index value, int bits) {
  auto word = static_cast<std::uint64_t>(value);
  std::uint64_t mask = 0xffffU;
  for (unsigned shift = 16; shift > 0; shift /= 2, mask ^= mask << shift) {
    word = ((word >> shift) & mask) | ((word & mask) << shift);
  }
  return static_cast<Index>((word & 0xffffffffU) >> (32 - bits));
}

/// exp(-i pi 0.b0 b1 b2 ...) for the bits of b. If a and b share no bit, root(a + b) is
/// root(a) root(b), which keeps the tables far smaller than the data.
inline std::complex<double> root(Index node) {
  return std::polar(1.0, -std::numbers::pi * 0x1p-32 * static_cast<double>(reverse_bits(node, 32)));
}

/// The twiddles of a tree of `leaves` leaves, for registers of `Width` entries.
template <std::floating_point Real, int Width>
struct RootTables {
  static constexpr std::size_t levels = log2_of(Width);
  using Complex = std::complex<Real>;
  using Register = ComplexLanes<Real, Width>;

  std::vector<Complex> of_node;
  /// What a tile's number gives to the twiddles of each level within it, and to the rotation.
  std::vector<std::array<Complex, levels + 1>> of_tile;
  /// What the lanes give, as a heap of levels; the rotations of the rows come last.
  std::array<Register, 2 * Width> of_lanes{};

  explicit RootTables(Index leaves) {
    for (Index node = 0; node < leaves / (2 * Width); ++node) of_node.emplace_back(root(node));
    for (Index tile = 0; tile < leaves / (Width * Width); ++tile) {
      auto& factors = of_tile.emplace_back();
      for (std::size_t level = 0; level < levels; ++level) {
        factors[level] = Complex(root(tile * Width << level));
      }
      factors[levels] = Complex(std::complex<double>(0, 1) * root(2 * tile * Width * Width));
    }
    for (std::size_t slot = 1; slot < of_lanes.size(); ++slot) {
      const auto level = std::bit_width(slot) - 1;
      std::array<Real, Width> re{};
      std::array<Real, Width> im{};
      for (std::size_t lane = 0; lane < Width; ++lane) {
        const auto node = static_cast<Index>((lane << level) + slot - std::bit_floor(slot));
        const Complex value(root(slot < Width ? node : 2 * node));
        re[lane] = value.real();
        im[lane] = value.imag();
      }
      of_lanes[slot] = Split<Real>{re.data(), im.data()}.template load<Width>(0);
    }
  }
};

/// Fourier butterflies. With `Rotate`, frequency k of N is then multiplied by i exp(-i pi k / 2N),
/// which turns it into two cosine coefficients.
template <std::floating_point Real, int Width, bool Rotate>
struct FourierRule {
  static constexpr int width = Width;
  static constexpr int levels_per_pass = 2;  // a third would need 16 ways of cache
  using Value = ComplexLanes<Real, Width>;
  using Tile = std::array<Value, Width>;
  using Twiddle = Value;

  Split<Real> data;
  const RootTables<Real, Width>* roots = nullptr;

  [[nodiscard]] Value load(Index at) const { return data.template load<Width>(at); }
  void store(Index at, const Value& value) const { data.store(at, value); }

  OAMP_FLATTENED static void transpose(Tile& tile) {
    auto re = tabulate<Width>([&](std::size_t i) { return tile[i].re; });
    auto im = tabulate<Width>([&](std::size_t i) { return tile[i].im; });
    Value::Part::transpose(re);
    Value::Part::transpose(im);
    unrolled<Width>([&](std::size_t i) {
      tile[i].re = re[i];
      tile[i].im = im[i];
    });
  }

  [[nodiscard]] Twiddle twiddle(Index node) const {
    return Value::broadcast(roots->of_node[static_cast<std::size_t>(node)]);
  }

  [[nodiscard]] Twiddle lane_twiddle(Index tile, std::size_t level, std::size_t child) const {
    return Value::broadcast(roots->of_tile[static_cast<std::size_t>(tile)][level])
        .times(roots->of_lanes[(std::size_t{1} << level) + child]);
  }

  template <bool Adjoint>
  static void butterfly(Value& low, Value& high, const Twiddle& twiddle) {
    const Value turned = Adjoint ? high : high.times(twiddle);
    const Value difference = low - turned;
    low = low + turned;
    high = Adjoint ? difference.template times<true>(twiddle) : difference;
  }

  template <bool Adjoint>
  void finish(Tile& values, Index tile) const {
    if constexpr (Rotate) {
      unrolled<Width>([&](std::size_t row) {
        values[row] = values[row].template times<Adjoint>(lane_twiddle(tile, log2_of(Width), row));
      });
    }
  }
};

/// Transforms the nodes of a Fourier tree in place, without scaling. Immutable.
template <std::floating_point Real>
class FourierTree {
 public:
  explicit FourierTree(Index leaves)
      : wide_(leaves), narrow_(std::min<Index>(leaves, 2 * width * width)) {}

  /// Transforms `size` entries as node `id`, which is at most 3.
  template <bool Adjoint, bool Rotate = false>
  void transform(Split<Real> data, Index size, Index id = 0) const {
    if (size < width * width) {
      run_butterflies<Adjoint>(FourierRule<Real, 1, Rotate>{data, &narrow_}, {0, size, id});
    } else {
      run_butterflies<Adjoint>(FourierRule<Real, width, Rotate>{data, &wide_}, {0, size, id},
                               workers_for(size, vector_grain));
    }
  }

  /// Where `transform` leaves leaf `leaf` of a node.
  static Index position(Index leaf, Index size) { return tiled_position(leaf, size, width); }

 private:
  static constexpr int width = native_width<Real>;

  RootTables<Real, width> wide_;
  RootTables<Real, 1> narrow_;
};

}  // namespace oamp::detail
