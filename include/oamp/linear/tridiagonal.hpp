#pragma once

#include <algorithm>
#include <cmath>

#include <oamp/core/types.hpp>
#include <oamp/linear/gram_solver.hpp>

namespace oamp::detail {

/// A real symmetric tridiagonal matrix T.
struct Tridiagonal {
  Vector<double> diagonal;
  Vector<double> beside;  ///< Entry i joins rows i and i + 1; the last is zero.

  [[nodiscard]] Index size() const { return diagonal.size(); }

  /// u = gain (T + shift)^-1 z for a positive definite sum, with two scratch vectors.
  template <Number S>
  SolveEnergies solve(double shift, double gain, ConstVectorRef<S> z, VectorRef<S> u,
                      double* ratios, WithPrecision<S, double>* partial) const {
    using Wide = WithPrecision<S, double>;
    // A pivot is a ratio of leading minors, whose recurrence needs no division. It starts afresh
    // every few rows, before the minors can leave the range of double.
    constexpr Index stretch = 8;
    double lost = 0;
    double unit = 1 / (diagonal(0) + shift);
    Wide carried = 0;
    for (Index first = 0; first < size(); first += stretch) {
      double minor = 1;
      double coupling = lost * unit;

      const Index end = std::min(first + stretch, size());
      for (Index i = first; i < end; ++i) {
        const double last = minor;
        minor = (diagonal(i) + shift) * unit * last - coupling;
        coupling = square(beside(i) * unit) * last;
        const double inverse = unit * (last / minor);
        ratios[i] = beside(i) * inverse;
        const Wide reduced = Wide(z(i)) - carried;
        partial[i] = reduced * inverse;
        carried = reduced * ratios[i];
      }
      lost = beside(end - 1) * ratios[end - 1];
      if (end < size()) unit = 1 / (diagonal(end) + shift);
    }
    SolveEnergies energies;
    Wide below = 0;
    for (Index i = size() - 1; i >= 0; --i) {
      const Wide w = partial[i] - ratios[i] * below;
      const double power = Eigen::numext::abs2(w);
      energies.plain += power;
      energies.weighted +=
          diagonal(i) * power +
          2 * beside(i) * (std::real(w) * std::real(below) + std::imag(w) * std::imag(below));
      u(i) = static_cast<S>(gain * w);
      below = w;
    }
    return energies;
  }
};

}  // namespace oamp::detail
