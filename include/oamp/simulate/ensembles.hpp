#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include <oamp/core/random.hpp>
#include <oamp/core/spectrum.hpp>
#include <oamp/linear/reflectors.hpp>
#include <oamp/linear/tridiagonal_eigen.hpp>

// Random matrices, normalised as in the paper: tr(A^H A) = N. The partial DCT, DFT and Hadamard
// ensembles are the `random` functions of operators/partial_transform.hpp.

namespace oamp {
namespace detail {

/// U top, where U has `size` rows and Haar-distributed orthonormal columns. The reflections of a
/// Gaussian matrix's QR factorisation are independent (Stewart's method), so they are drawn
/// directly.
template <Number S>
Matrix<S> haar_times(Index size, ConstMatrixRef<S> top, Random& random) {
  Matrix<S> vectors = allocate<S>(size, top.rows());
  Matrix<S> product = allocate<S>(size, top.cols());
  Vector<S> tau(top.rows());
  vectors.setZero();
  product.setZero();
  product.topRows(top.rows()) = top;
  for (Index j = 0; j < top.rows(); ++j) {
    for (Index i = j; i < size; ++i) vectors(i, j) = random.normal<S>();
    const Reflection<S> reflection = make_reflection<S>(vectors.col(j).tail(size - j));
    tau(j) = reflection.tau;
    // Q is Haar only once R has a positive diagonal.
    if (reflection.beta < 0) product.row(j) = -product.row(j);
  }
  Matrix<S> scratch;
  Reflectors<S>(std::move(vectors), tau, 0).apply(Form::plain, product, scratch);
  return product;
}

/// The squared norm of `count` Gaussian entries of unit variance, by Marsaglia and Tsang's sampler
/// for the gamma distribution.
inline double gaussian_energy(Index count, Field field, Random& random) {
  const double unit = field == Field::real ? 2 : 1;
  const double shape = static_cast<double>(count) / unit;
  if (shape < 1) return count == 0 ? 0 : square(random.normal());
  const double mode = shape - 1.0 / 3;
  while (true) {
    const double normal = random.normal();
    const double cube = std::pow(1 + normal / std::sqrt(9 * mode), 3);
    if (cube <= 0) continue;
    if (std::log(1 - random.uniform()) < square(normal) / 2 + mode * (1 - cube + std::log(cube))) {
      return unit * mode * cube;
    }
  }
}

inline void require_singular_values(ConstVectorRef<double> values, Index rows, Index cols) {
  require_size("the number of singular values", values.size(),
               std::min(require_count("rows", rows), require_count("cols", cols)));
  for (const double value : values) require_non_negative("a singular value", value);
}

}  // namespace detail

/// IID Gaussian entries of variance 1 / rows.
template <Number S = double>
Matrix<S> gaussian_matrix(Index rows, Index cols, Random& random) {
  Matrix<S> a =
      random.normal<S>(detail::require_count("rows", rows), detail::require_count("cols", cols));
  a *= static_cast<RealOf<S>>(std::sqrt(detail::ratio(1, rows)));
  return a;
}

/// Singular values with exactly the law of a `gaussian_matrix`'s, largest first, in O(min(M, N)^2)
/// operations: reflections reduce such a matrix to a bidiagonal one with independent entries.
inline Vector<double> gaussian_singular_values(Index rows, Index cols, Random& random,
                                               Field field = Field::real) {
  const Index rank =
      std::min(detail::require_count("rows", rows), detail::require_count("cols", cols));
  detail::Tridiagonal gram{Vector<double>(rank), Vector<double>(rank)};
  double below = 0;
  for (Index i = 0; i < rank; ++i) {
    const double pivot = detail::gaussian_energy(std::max(rows, cols) - i, field, random);
    gram.diagonal(i) = pivot + below;
    below = detail::gaussian_energy(rank - 1 - i, field, random);
    gram.beside(i) = std::sqrt(pivot * below);
  }
  const Vector<double> eigenvalues = detail::eigenvalues_of<double>(gram);
  return (eigenvalues.reverse() / static_cast<double>(rows)).cwiseSqrt();
}

/// V diag(singular_values) U^H with independent Haar factors. It takes min(rows, cols) values.
template <Number S = double>
Matrix<S> haar_matrix(ConstVectorRef<double> singular_values, Index rows, Index cols,
                      Random& random) {
  detail::require_singular_values(singular_values, rows, cols);
  const Index rank = singular_values.size();
  Matrix<S> core = Matrix<S>::Zero(rank, rank);
  core.diagonal() = singular_values.cast<S>();
  core = detail::haar_times<S>(rank, core, random).adjoint();
  Matrix<S> tall = detail::haar_times<S>(std::max(rows, cols), core, random);
  if (rows < cols) return tall.adjoint();
  return tall;
}

/// The partial orthogonal matrix (45): rows of a Haar matrix, times sqrt(N / M).
template <Number S = double>
Matrix<S> partial_haar_matrix(Index rows, Index cols, Random& random) {
  const double bound = Spectrum::partial_orthogonal(rows, cols).eigenvalues()(0);
  const Matrix<S> gain = Matrix<S>::Identity(rows, rows) * static_cast<RealOf<S>>(std::sqrt(bound));
  return detail::haar_times<S>(cols, gain, random).adjoint();
}

/// The n = min(rows, cols) singular values of Section V-B: each is condition^(1/n) times the next,
/// and their squares sum to `cols`. The first over the last is so condition^((n - 1) / n).
inline Vector<double> geometric_singular_values(double condition, Index rows, Index cols) {
  if (!(condition >= 1 && condition < detail::infinity)) {
    detail::reject("condition must be finite and at least 1, but is ", condition);
  }
  Vector<double> values(
      std::min(detail::require_count("rows", rows), detail::require_count("cols", cols)));
  for (Index i = 0; i < values.size(); ++i) {
    values(i) = std::pow(condition, -detail::ratio(i, values.size()));
  }
  return values * std::sqrt(static_cast<double>(cols) / values.squaredNorm());
}

/// The spectrum of `geometric_matrix`.
inline Spectrum geometric_spectrum(double condition, Index rows, Index cols,
                                   Field field = Field::real) {
  return {geometric_singular_values(condition, rows, cols).cwiseAbs2(), rows, cols, field};
}

/// A `haar_matrix` with `geometric_singular_values`.
template <Number S = double>
Matrix<S> geometric_matrix(double condition, Index rows, Index cols, Random& random) {
  return haar_matrix<S>(geometric_singular_values(condition, rows, cols), rows, cols, random);
}

}  // namespace oamp
