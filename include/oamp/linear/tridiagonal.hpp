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
    double lost = 0;
    Wide carried = 0;
    for (Index i = 0; i < size(); ++i) {
      const double pivot = diagonal(i) + shift - lost;
      const double inverse = 1 / pivot;
      lost = square(beside(i)) * inverse;
      ratios[i] = beside(i) * inverse;
      const Wide reduced = Wide(z(i)) - carried;
      partial[i] = reduced * inverse;
      carried = reduced * ratios[i];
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
