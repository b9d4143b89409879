#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <type_traits>

#include <oamp/core/exponential.hpp>
#include <oamp/core/types.hpp>

// For the helpers of a kernel that is marked `flatten`. That attribute reaches only one call deep
// in clang, while in g++ it stops at a function that is always inlined.
#ifdef __clang__
#define OAMP_FLATTENED [[gnu::always_inline, gnu::flatten]] inline
#else
#define OAMP_FLATTENED inline
#endif

namespace oamp::detail {

/// Calls `body` with First, ..., Count - 1, which become constants.
template <std::size_t Count, std::size_t First = 0, class Body>
OAMP_FLATTENED void unrolled(const Body& body) {
  if constexpr (First < Count) {
    body(First);
    unrolled<Count, First + 1>(body);
  }
}

/// The array of `entry(0)`, ..., `entry(Count - 1)`, with nothing initialised twice.
template <std::size_t Count, class Entry, class... Made>
OAMP_FLATTENED auto tabulate(const Entry& entry, const Made&... made) {
  if constexpr (sizeof...(Made) == Count) {
    return std::array<decltype(entry(0)), Count>{made...};
  } else {
    return tabulate<Count>(entry, made..., entry(sizeof...(Made)));
  }
}

/// One SIMD register of numbers that never mix: neighbouring entries of a long vector, or the same
/// entry of several problems.
///
/// It wraps the packet functions under Eigen's arrays, because a fixed-size Eigen 3.4 array has no
/// vectorised selection and no fused multiply-add.
template <std::floating_point Real, int Width = Eigen::internal::packet_traits<Real>::size>
class Lanes {
  using Packet = std::conditional_t<Width == 1, Real,
                                    typename Eigen::internal::find_best_packet<Real, Width>::type>;

 public:
  static constexpr int width = Width;
  /// The lanes one by one.
  using Values = Eigen::Array<Real, width, 1>;

  Lanes() : Lanes(Real(0)) {}
  Lanes(Real value) : packet_(Eigen::internal::pset1<Packet>(value)) {}

  /// Reads `width` numbers at any alignment.
  static Lanes load(const Real* source) { return {Eigen::internal::ploadu<Packet>(source), Raw{}}; }
  void store(Real* target) const { Eigen::internal::pstoreu(target, packet_); }

  [[nodiscard]] Values values() const {
    Values result;
    store(result.data());
    return result;
  }

  /// The same, for a loaded value that is used more than once. g++ would load it for each use.
  [[nodiscard]] Lanes held() const {
    Packet packet = packet_;
#if defined(__GNUC__) && !defined(__clang__) && defined(EIGEN_VECTORIZE_AVX512)
    asm("" : "+v"(packet));
#endif
    return {packet, Raw{}};
  }

  [[nodiscard]] Real sum() const { return Eigen::internal::predux(packet_); }

  /// Reads each pair of lanes as a complex number, and multiplies it by i.
  [[nodiscard]] Lanes times_i() const requires(Width > 1) {
    using Pairs = typename Eigen::internal::find_best_packet<std::complex<Real>, Width / 2>::type;
    return {Eigen::internal::pcplxflip(Eigen::internal::pconj(Pairs(packet_))).v, Raw{}};
  }

// g++ 12 warns about the placeholder operands in its own AVX-512 shuffles.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
  /// Lane j of entry i trades places with lane i of entry j.
  static void transpose(std::array<Lanes, std::size_t{width}>& square) {
    Eigen::internal::PacketBlock<Packet, width> block;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < square.size(); ++i) block.packet[i] = square[i].packet_;
    Eigen::internal::ptranspose(block);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < square.size(); ++i) square[i].packet_ = block.packet[i];
  }
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

  friend Lanes operator+(const Lanes& a, const Lanes& b) {
    return {Eigen::internal::padd(a.packet_, b.packet_), Raw{}};
  }
  friend Lanes operator-(const Lanes& a, const Lanes& b) {
    return {Eigen::internal::psub(a.packet_, b.packet_), Raw{}};
  }
  friend Lanes operator*(const Lanes& a, const Lanes& b) {
    return {Eigen::internal::pmul(a.packet_, b.packet_), Raw{}};
  }
  friend Lanes operator/(const Lanes& a, const Lanes& b) {
    return {Eigen::internal::pdiv(a.packet_, b.packet_), Raw{}};
  }
  Lanes operator-() const { return Lanes() - *this; }
  Lanes& operator+=(const Lanes& other) { return *this = *this + other; }
  Lanes& operator-=(const Lanes& other) { return *this = *this - other; }
  Lanes& operator*=(const Lanes& other) { return *this = *this * other; }

  /// Adds a b, in one instruction where the processor has it.
  void add_product(const Lanes& a, const Lanes& b) {
    packet_ = Eigen::internal::pmadd(a.packet_, b.packet_, packet_);
  }

  /// Like std::min and std::max, these pass on a NaN in `a`.
  friend Lanes min(const Lanes& a, const Lanes& b) {
    return {Eigen::internal::pmin(a.packet_, b.packet_), Raw{}};
  }
  friend Lanes max(const Lanes& a, const Lanes& b) {
    return {Eigen::internal::pmax(a.packet_, b.packet_), Raw{}};
  }
  friend Lanes clamp(const Lanes& a, const Lanes& low, const Lanes& high) {
    return min(max(a, low), high);
  }

  /// a < b ? then : otherwise, lane by lane.
  friend Lanes if_less(const Lanes& a, const Lanes& b, const Lanes& then, const Lanes& otherwise) {
#if defined(__GNUC__) && defined(EIGEN_VECTORIZE_AVX512)
    // Eigen 3.4 would take the mask through a vector register.
    return {a.packet_ < b.packet_ ? then.packet_ : otherwise.packet_, Raw{}};
#else
    const Packet mask = Eigen::internal::pcmp_lt(a.packet_, b.packet_);
    return {Eigen::internal::pselect(mask, then.packet_, otherwise.packet_), Raw{}};
#endif
  }

  friend Lanes round(const Lanes& a) { return {Eigen::internal::print(a.packet_), Raw{}}; }
  friend Lanes sqrt(const Lanes& a) { return {Eigen::internal::psqrt(a.packet_), Raw{}}; }
  friend Lanes exp(const Lanes& a) { return {Eigen::internal::pexp(a.packet_), Raw{}}; }
  friend Lanes bounded_exp(const Lanes& a) {
    if constexpr (Width == 1) return exp(a);
    return {BoundedExp<Real>{}.packetOp(a.packet_), Raw{}};
  }
  friend Lanes log(const Lanes& a) { return {Eigen::internal::plog(a.packet_), Raw{}}; }

 private:
  struct Raw {};
  Lanes(const Packet& packet, Raw /*tag*/) : packet_(packet) {}

  Packet packet_;
};

}  // namespace oamp::detail
