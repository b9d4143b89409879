#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include <oamp/core/types.hpp>

namespace oamp::detail {

/// exp(x) to two units in the last place, where that is a normal number: |x| up to 87 in float and
/// 708 in double. Posteriors clamp their exponents anyway, and without the handling of other
/// arguments it takes half the time of Eigen's. A NaN is passed on.
template <std::floating_point Real>
struct BoundedExp {
  Real operator()(Real x) const { return std::exp(x); }

  template <class Packet>
  EIGEN_ALWAYS_INLINE Packet packetOp(const Packet& x) const {
    namespace simd = Eigen::internal;
#ifdef __GNUC__
    constexpr bool single = std::same_as<Real, float>;
    const auto constant = [](double value) {
      return simd::pset1<Packet>(static_cast<Real>(value));
    };
    // x = n ln 2 + rest. The first part of ln 2 has so few bits that its product is exact.
    constexpr double head = 0.693145751953125;
    constexpr double tail = 1.42860682030941723212e-6;
    const Packet n = simd::print(simd::pmul(x, constant(std::numbers::log2e)));
    const Packet rest = simd::pmadd(n, constant(-tail), simd::pmadd(n, constant(-head), x));

    // Taylor's series, with its even and odd terms side by side to halve the wait.
    const Packet squared = simd::pmul(rest, rest);
    constexpr int pairs = single ? 4 : 7;
    double term = single ? 1.0 / 5040 : 1.0 / 6227020800;  // 1 / (2 pairs - 1)!
    Packet odd = constant(term);
    Packet even = constant(term *= 2 * pairs - 1);
#pragma GCC unroll 6
    for (int k = 2 * pairs - 2; k > 2; k -= 2) {
      odd = simd::pmadd(odd, squared, constant(term *= k));
      even = simd::pmadd(even, squared, constant(term *= k - 1));
    }

    // The largest terms come last, so that their rounding is all that counts.
    const Packet beyond_one = simd::pmadd(simd::pmadd(odd, rest, even), squared, rest);

    // This sum leaves the biased n in the lowest bits, from where it moves to the exponent's place.
    constexpr int mantissa = std::numeric_limits<Real>::digits - 1;
    constexpr double bias = 1 / epsilon<Real> + (std::numeric_limits<Real>::max_exponent - 1);
    using Word = std::conditional_t<single, std::uint32_t, std::uint64_t>;
    using Words [[gnu::vector_size(sizeof(Packet))]] = Word;
    const Words power = std::bit_cast<Words>(simd::padd(n, constant(bias))) << mantissa;
    return simd::pmul(simd::padd(beyond_one, constant(1)), std::bit_cast<Packet>(power));
#else
    return simd::pexp(x);
#endif
  }
};

/// `BoundedExp` of each entry, as an expression.
template <class Derived>
auto bounded_exp(const Eigen::ArrayBase<Derived>& x) {
  return x.unaryExpr(BoundedExp<typename Derived::Scalar>{});
}

}  // namespace oamp::detail

/// Tells Eigen that `BoundedExp` takes packets.
template <std::floating_point Real>
struct Eigen::internal::functor_traits<oamp::detail::BoundedExp<Real>> {
  static constexpr int Cost = 20;
  static constexpr bool PacketAccess = packet_traits<Real>::HasExp;
};
