// Seeded problems y = A x + n.
#pragma once

#include <cstdint>

#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/signals.hpp>

namespace oamp::test {

template <Number S>
struct Problem {
  Matrix<S> a;
  Vector<S> x;
  Vector<S> y;
  double noise_variance;
};

/// An IID Gaussian matrix and a Bernoulli-Gaussian signal of unit power.
template <Number S = double>
Problem<S> sparse_problem(Index rows, Index cols, double sparsity, double noise_variance,
                          std::uint64_t seed = 1) {
  Random random(seed);
  Matrix<S> a = gaussian_matrix<S>(rows, cols, random);
  Vector<S> x = draw_signal<S>(BernoulliGaussian(sparsity).law(), cols, random);
  Vector<S> y = measure(a, x, noise_variance, random);
  return {std::move(a), std::move(x), std::move(y), noise_variance};
}

/// |a - b| / |b| for vectors or matrices of one shape, in double.
template <Dense A, Dense B>
double relative_error(const A& a, const B& b) {
  double error = 0;
  double size = 0;
  for (Index j = 0; j < b.cols(); ++j) {
    for (Index i = 0; i < b.rows(); ++i) {
      error += std::norm(std::complex<double>(a(i, j)) - std::complex<double>(b(i, j)));
      size += std::norm(std::complex<double>(b(i, j)));
    }
  }
  return std::sqrt(error / size);
}

}  // namespace oamp::test
