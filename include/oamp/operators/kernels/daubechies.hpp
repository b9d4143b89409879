#pragma once

#include <cmath>
#include <complex>
#include <cstddef>
#include <numbers>
#include <numeric>
#include <vector>

namespace oamp::detail {

/// The roots of a polynomial with simple roots, lowest coefficient first (Durand and Kerner).
inline std::vector<std::complex<double>> polynomial_roots(const std::vector<double>& coefficients) {
  std::vector<std::complex<double>> roots(coefficients.size() - 1);
  std::complex<double> guess = 1;
  for (auto& root : roots) root = guess *= std::complex<double>(0.4, 0.9);
  constexpr int sweeps = 200;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (auto& root : roots) {
      std::complex<double> value = 0;
      for (auto c = coefficients.rbegin(); c != coefficients.rend(); ++c) value = value * root + *c;
      std::complex<double> slope = coefficients.back();
      for (const auto& other : roots) slope *= &other == &root ? 1.0 : root - other;
      root -= value / slope;
    }
  }
  return roots;
}

/// The 2 `moments` taps of Daubechies' minimum-phase low-pass filter. Its squared response is
/// (1 - y)^moments P(y), with y = sin^2(w / 2) and P(y) = sum C(moments - 1 + k, k) y^k.
inline std::vector<double> daubechies_filter(int moments) {
  std::vector<double> p{1};
  for (int k = 1; k < moments; ++k) p.push_back(p.back() * (moments - 1 + k) / k);

  std::vector<std::complex<double>> zeros(static_cast<std::size_t>(moments), -1.0);
  for (const std::complex<double> y : polynomial_roots(p)) {
    const std::complex<double> z = 1.0 - 2.0 * y + 2.0 * std::sqrt(y * (y - 1.0));
    zeros.push_back(std::abs(z) < 1 ? z : 1.0 / z);
  }
  std::vector<std::complex<double>> product{1};
  for (const std::complex<double> zero : zeros) {
    product.emplace_back(0);
    for (std::size_t i = product.size() - 1; i > 0; --i) product[i] -= zero * product[i - 1];
  }
  const double sum = std::accumulate(product.begin(), product.end(), std::complex<double>()).real();
  std::vector<double> taps;
  taps.reserve(product.size());
  for (const auto tap : product) taps.push_back(tap.real() * std::numbers::sqrt2 / sum);
  return taps;
}

}  // namespace oamp::detail
