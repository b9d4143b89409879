#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <oamp/recovery/survey.hpp>
#include <oamp/solvers/linear_stage.hpp>

// Ridge estimates, and what they show of a prepared matrix.
namespace oamp::detail {

/// A^H (A A^H + shift)^-1 y for every column, in single precision if `rough` and faster.
template <Number S>
Matrix<S> ridge_estimate(const System<S>& system, ConstMatrixRef<S> y, double shift,
                         bool rough = false) {
  LinearStage<S> stage(system);
  stage.load(y, 1, false);
  double gain = 1;
  for (Index k = 0; k < y.cols(); ++k) gain = stage.solve(shift, {k, 0}).filter.gain;
  Matrix<S> x(system.cols(), y.cols());
  stage.allow_coarse(rough);
  stage.back_project(x);
  x *= static_cast<RealOf<S>>(1 / gain);
  return x;
}

/// The eigenvalue with half of the positive ones' weight below it.
inline double median_eigenvalue(const Spectrum& spectrum) {
  std::vector<std::pair<double, double>> sorted;
  for (Index i = 0; i < spectrum.eigenvalues().size(); ++i) {
    sorted.emplace_back(spectrum.eigenvalues()(i), spectrum.weights()(i));
  }
  std::sort(sorted.begin(), sorted.end());
  double remaining = (1 - spectrum.null_fraction()) / 2;
  for (const auto& [value, weight] : sorted) {
    remaining -= weight;
    if (remaining <= 0) return value;
  }
  return spectrum.mean();
}

/// The leverage h of each column is its entry on the diagonal of H = A^H (A A^H + shift)^-1 A. In
/// simulated Gaussian problems, the estimate has the variance h and its error 1 - h.
struct Leverages {
  Vector<double> explained;
  Vector<double> unexplained;
};

template <Number S>
Leverages simulate_leverages(const System<S>& system, double shift, Index count) {
  Random random(0, 4);
  Matrix<S> x = random.normal<S>(system.cols(), count);
  Matrix<S> y(system.rows(), count);
  Operator<S>(system.op()).apply(x, y);
  y += static_cast<RealOf<S>>(std::sqrt(shift)) * random.normal<S>(y.rows(), count);
  const Matrix<S> estimate = ridge_estimate<S>(system, y, shift);
  x -= estimate;
  return {row_energies<S>(estimate), row_energies<S>(x)};
}

/// Whether the matrix is unlike a random one. OAMP gives all entries one variance, which holds if
/// H is nearly a multiple of I; this takes a few of its columns exactly.
template <Number S>
bool has_coherent_columns(const System<S>& system) {
  const Spectrum& spectrum = system.spectrum();
  const Index rows = system.rows();
  const Index cols = system.cols();
  // With enough rows, the spectrum shows a dependence among any number of columns.
  const double edge = square(1 - std::sqrt(ratio(cols, rows))) * spectrum.mean();
  if (lacks_rank(system) ||
      (rows >= cols && spectrum.eigenvalues().minCoeff() < threshold::dependent_eigenvalue * edge))
    return true;

  // Each column costs a solve, which only a factorisation makes cheap beside the iteration.
  const bool factorised = !system.matrix_free() && spectrum.eigenvalues().size() > 1;
  const Index count = std::min<Index>(factorised ? 16 : 4, cols);
  Random random(0);
  Matrix<S> units = Matrix<S>::Zero(cols, count);
  std::vector<Index> picked;
  for (Index k = 0; k < count; ++k) {
    // One from each stretch, and always the first, where a basis keeps its coarsest vectors.
    picked.push_back(k * (cols / count) + (k == 0 ? 0 : random.below(cols / count)));
    units(picked.back(), k) = 1;
  }
  Matrix<S> columns(rows, count);
  Operator<S>(system.op()).apply(units, columns);
  const double shift = median_eigenvalue(spectrum);
  Matrix<S> h = ridge_estimate<S>(system, columns, shift, true);
  const double mean = 1 / decorrelate_shifted(spectrum, shift).gain;
  Index k = 0;
  return std::any_of(picked.begin(), picked.end(), [&](Index j) {
    const double leverage = std::abs(std::exchange(h(j, k), S(0)));
    const double coupling = std::sqrt(h.col(k++).cwiseAbs2().maxCoeff());
    return std::abs(leverage - mean) > threshold::uneven_spread * mean ||
           coupling > threshold::strong_coupling * mean;
  });
}

}  // namespace oamp::detail
