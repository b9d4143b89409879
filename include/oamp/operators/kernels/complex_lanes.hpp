#pragma once

#include <algorithm>
#include <complex>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <oamp/core/lanes.hpp>

namespace oamp::detail {

/// The widest SIMD register of `Real`, in entries, up to 8.
template <std::floating_point Real>
inline constexpr int native_width = std::min<int>(8, Lanes<Real>::width);

/// `Width` complex numbers in two registers.
template <std::floating_point Real, int Width>
struct ComplexLanes {
  using Part = Lanes<Real, Width>;
  Part re;
  Part im;

  static ComplexLanes broadcast(const std::complex<Real>& value) {
    return {Part(value.real()), Part(value.imag())};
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
