#pragma once

#include <algorithm>
#include <complex>
#include <type_traits>
#include <vector>

#include <oamp/core/lanes.hpp>

namespace oamp::detail {

/// Several lines of a picture side by side, so that one SIMD register, a "pack", holds the same
/// entry of each. Its numbers are read as complex pairs; two real lines pass for one complex line.
template <std::floating_point Real>
struct PackedLines {
  static constexpr bool vectorised = Lanes<Real>::width > 1;
  using Pack = std::conditional_t<vectorised, Lanes<Real>, std::complex<Real>>;
  /// The real numbers in a pack.
  static constexpr int reals = std::max(2, Lanes<Real>::width);

  Real* data = nullptr;

  [[nodiscard]] PackedLines from(Index entry) const { return {data + entry * reals}; }

  [[nodiscard]] Pack load(Index entry) const {
    if constexpr (vectorised) {
      return Pack::load(data + entry * reals);
    } else {
      return {data[2 * entry], data[2 * entry + 1]};
    }
  }

  void store(Index entry, const Pack& pack) const {
    if constexpr (vectorised) {
      pack.store(data + entry * reals);
    } else {
      data[2 * entry] = pack.real();
      data[2 * entry + 1] = pack.imag();
    }
  }

  static Pack times_i(const Pack& pack) {
    if constexpr (vectorised) {
      return pack.times_i();
    } else {
      return {-pack.imag(), pack.real()};
    }
  }

  /// The product with `factor`, or with its conjugate.
  template <bool Conjugate>
  static Pack times(const Pack& pack, const std::complex<Real>& factor) {
    const Pack turned = times_i(pack) * factor.imag();
    return Conjugate ? pack * factor.real() - turned : pack * factor.real() + turned;
  }

  /// The same with a factor for each line. `parts` has a pack of their real parts, each twice, and
  /// then one of their imaginary parts.
  template <bool Conjugate>
  static Pack times_each(const Pack& pack, const Real* parts) {
    if constexpr (vectorised) {
      const Pack turned = times_i(pack) * Pack::load(parts + reals);
      return Conjugate ? pack * Pack::load(parts) - turned : pack * Pack::load(parts) + turned;
    } else {
      return times<Conjugate>(pack, {parts[0], parts[reals]});
    }
  }

  /// Multiplies the first entries of the lines by `factors`, or by their conjugates.
  template <bool Conjugate>
  void scale(const std::vector<std::complex<Real>>& factors) const {
    const PackedLines lines = *this;  // a copy cannot alias the stores
    for (Index n = 0; const std::complex<Real>& factor : factors) {
      lines.store(n, times<Conjugate>(lines.load(n), factor));
      ++n;
    }
  }
};

/// How many lines of `S` share a pack.
template <Number S>
inline constexpr int packed_lines = PackedLines<RealOf<S>>::reals / axes<S>;

// g++ warns about the placeholder operands in its own AVX-512 shuffles, and about the alignment of
// a register type that is a template argument.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
/// Transposes a square of packs: entry j of `from(i)` becomes entry i of `to(j)`.
template <Number S, std::invocable<Index> From, std::invocable<Index> To>
[[gnu::flatten]] void transpose_packs(const From& from, const To& to) {
  namespace simd = Eigen::internal;
  constexpr int side = packed_lines<S>;
  if constexpr (side > 1 && simd::packet_traits<S>::size == side) {
    using Packet = typename simd::packet_traits<S>::type;
    simd::PacketBlock<Packet, side> square;
    unrolled<side>([&](std::size_t i) { square.packet[i] = simd::ploadu<Packet>(from(Index(i))); });
    simd::ptranspose(square);
    unrolled<side>([&](std::size_t j) { simd::pstoreu(to(Index(j)), square.packet[j]); });
  } else {
    for (Index i = 0; i < side; ++i) {
      for (Index j = 0; j < side; ++j) to(j)[i] = from(i)[j];
    }
  }
}
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

}  // namespace oamp::detail
