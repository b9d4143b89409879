// Matrices and signals as statisticians and physicists meet them.
#pragma once

#include <cmath>

#include <oamp/core/random.hpp>

namespace oamp::test {

/// Each column is correlated with the one before it.
inline Matrix<double> correlated(Index rows, Index cols, double correlation, Random& random) {
  Matrix<double> a = random.normal(rows, cols);
  for (Index j = 1; j < cols; ++j) {
    a.col(j) = correlation * a.col(j - 1) + std::sqrt(1 - correlation * correlation) * a.col(j);
  }
  return a;
}

inline Matrix<double> blur(Index size, double width) {
  return Matrix<double>::NullaryExpr(size, size, [&](Index i, Index j) {
    const double distance = double(i - j) / width;
    return std::abs(distance) < 9 ? std::exp(-distance * distance / 2) : 0;
  });
}

/// `count` entries of either sign, between 0.5 and 2.5 in size.
inline Vector<double> effects(Index size, Index count, Random& random) {
  Vector<double> x = Vector<double>::Zero(size);
  while ((x.array() != 0).count() < count) {
    const Index j = random.below(size);
    x(j) = random.sign();
    x(j) *= 0.5 + 2 * random.uniform();
  }
  return x;
}

inline Vector<double> noisy(const Vector<double>& z, double snr_db, Random& random) {
  const double deviation = z.norm() / std::sqrt(double(z.size())) * std::pow(10, -snr_db / 20);
  return z + deviation * random.normal(z.size(), 1);
}

}  // namespace oamp::test
