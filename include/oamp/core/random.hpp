#pragma once

#include <cmath>
#include <cstdint>

#include <oamp/core/types.hpp>

namespace oamp {

/// Seeded random numbers that are the same with every standard library (SplitMix64 underneath).
class Random {
 public:
  /// Each `stream` of a seed is an independent sequence; use one for each trial.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0)
      : state_(mix(mix(seed + increment) ^ stream)) {}

  /// 64 random bits.
  std::uint64_t bits() { return mix(state_ += increment); }

  /// Uniform on [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

  /// Uniform on 0, ..., count - 1.
  Index below(Index count) { return static_cast<Index>(uniform() * static_cast<double>(count)); }

  /// -1 or +1.
  double sign() { return (bits() >> 63U) != 0 ? -1.0 : 1.0; }

  /// Gaussian with mean 0 and E|.|^2 = 1; circular if complex.
  template <Number S = double>
  S normal() {
    if constexpr (is_complex<S>) {
      return S(gaussian_pair() * std::sqrt(0.5));
    } else {
      has_spare_ = !has_spare_;
      if (!has_spare_) return static_cast<S>(spare_);
      const std::complex<double> pair = gaussian_pair();
      spare_ = pair.imag();
      return static_cast<S>(pair.real());
    }
  }

  /// A matrix of `normal()` entries.
  template <Number S = double>
  Matrix<S> normal(Index rows, Index cols) {
    Matrix<S> values(rows, cols);
    for (Index i = 0; i < values.size(); ++i) values(i) = normal<S>();
    return values;
  }

 private:
  static constexpr std::uint64_t increment = 0x9e3779b97f4a7c15U;

  static constexpr std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }

  /// Marsaglia's polar method.
  std::complex<double> gaussian_pair() {
    while (true) {
      const double a = 2 * uniform() - 1;
      const double b = 2 * uniform() - 1;
      const double radius2 = a * a + b * b;
      if (radius2 >= 1 || radius2 == 0) continue;
      const double gain = std::sqrt(-2 * std::log(radius2) / radius2);
      return {a * gain, b * gain};
    }
  }

  std::uint64_t state_;
  double spare_ = 0;
  bool has_spare_ = false;
};

}  // namespace oamp
