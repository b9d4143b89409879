#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <utility>

#include <oamp/core/types.hpp>

// The only file that touches Eigen's SIMD packets. Eigen's arrays cannot keep a tile in registers
// across a transposition, which is what the transforms' speed rests on.
namespace oamp::detail {

/// Calls `body` with 0, ..., Count - 1 as compile-time constants, at any optimisation level.
template <std::size_t Count, class Body>
EIGEN_ALWAYS_INLINE void unrolled(const Body& body) {
  [&]<std::size_t... I>(std::index_sequence<I...>) { (body(I), ...); }
  (std::make_index_sequence<Count>{});
}

/// The widest SIMD register of `Real`, in entries, up to 8.
template <std::floating_point Real>
inline constexpr int native_width = std::min<int>(8, Eigen::internal::packet_traits<Real>::size);

/// `Width` real numbers in one register.
template <std::floating_point Real, int Width>
struct Lanes {
  std::conditional_t<Width == 1, Real,
                     typename Eigen::internal::find_best_packet<Real, Width>::type>
      packet;
  using Packet = decltype(packet);

  static Lanes load(const Real* from) { return {Eigen::internal::ploadu<Packet>(from)}; }
  static Lanes broadcast(Real value) { return {Eigen::internal::pset1<Packet>(value)}; }
  void store(Real* to) const { Eigen::internal::pstoreu(to, packet); }

  friend Lanes operator+(Lanes a, Lanes b) { return {Eigen::internal::padd(a.packet, b.packet)}; }
  friend Lanes operator-(Lanes a, Lanes b) { return {Eigen::internal::psub(a.packet, b.packet)}; }
  friend Lanes operator*(Lanes a, Lanes b) { return {Eigen::internal::pmul(a.packet, b.packet)}; }

// g++ 12 warns about the placeholder operands in its own AVX-512 shuffles.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
  /// Transposes the square tile whose rows are `row(0)`, ..., `row(Width - 1)`.
  template <class Row>
  static void transpose(const Row& row) {
    if constexpr (Width > 1) {
      Eigen::internal::PacketBlock<Packet, Width> tile;
      unrolled<Width>([&](std::size_t i) { tile.packet[i] = row(i).packet; });
      Eigen::internal::ptranspose(tile);
      unrolled<Width>([&](std::size_t i) { row(i).packet = tile.packet[i]; });
    }
  }
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
};

/// `Width` complex numbers in two registers.
template <std::floating_point Real, int Width>
struct ComplexLanes {
  using Part = Lanes<Real, Width>;
  Part re;
  Part im;

  static ComplexLanes broadcast(const std::complex<Real>& value) {
    return {Part::broadcast(value.real()), Part::broadcast(value.imag())};
  }

  friend ComplexLanes operator+(const ComplexLanes& a, const ComplexLanes& b) {
    return {a.re + b.re, a.im + b.im};
  }
  friend ComplexLanes operator-(const ComplexLanes& a, const ComplexLanes& b) {
    return {a.re - b.re, a.im - b.im};
  }

  /// The product with `factor`, or with its conjugate.
  template <bool Conjugate = false>
  [[nodiscard]] ComplexLanes times(const ComplexLanes& factor) const {
    if constexpr (Conjugate) {
      return {re * factor.re + im * factor.im, im * factor.re - re * factor.im};
    } else {
      return {re * factor.re - im * factor.im, im * factor.re + re * factor.im};
    }
  }
};

/// Complex numbers stored as an array of real parts and an array of imaginary parts.
template <class Real>
struct Split {
  Real* re = nullptr;
  Real* im = nullptr;

  template <int Width>
  [[nodiscard]] auto load(Index at) const {
    using Value = ComplexLanes<std::remove_const_t<Real>, Width>;
    return Value{Value::Part::load(re + at), Value::Part::load(im + at)};
  }

  template <int Width>
  void store(Index at, const ComplexLanes<std::remove_const_t<Real>, Width>& value) const {
    value.re.store(re + at);
    value.im.store(im + at);
  }
};

}  // namespace oamp::detail
