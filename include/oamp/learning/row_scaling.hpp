#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include <oamp/linear/prepare.hpp>
#include <oamp/operators/compose.hpp>
#include <oamp/operators/diagonal.hpp>

namespace oamp::detail {

/// Factors that give the rows of A one norm, if their norms are far apart. The generalised solvers
/// keep one variance for all rows, and exact signs and magnitudes lose nothing by such scaling.
template <Number S>
std::optional<Vector<S>> row_equaliser(Operator<S> op) {
  // The columns themselves if they are few, and otherwise random sums of them.
  constexpr Index panel = 16;
  const Index count = std::min<Index>(op.cols(), op.rows() <= Index{1} << 16U ? 256 : 64);
  Random random(0, 2);
  Eigen::ArrayXd energies = Eigen::ArrayXd::Zero(op.rows());
  for (Index first = 0; first < count; first += panel) {
    Matrix<S> probes = Matrix<S>::Zero(op.cols(), std::min(panel, count - first));
    for (Index k = 0; k < probes.cols(); ++k) {
      if (count == op.cols()) probes(first + k, k) = 1;
      for (Index j = 0; count < op.cols() && j < op.cols(); ++j)
        probes(j, k) = RealOf<S>(random.sign());
    }
    Matrix<S> images(op.rows(), probes.cols());
    op.apply(probes, images);
    for (Index k = 0; k < images.cols(); ++k) {
      for (Index i = 0; i < op.rows(); ++i)
        energies(i) += std::norm(std::complex<double>(images(i, k)));
    }
  }
  const double mean = energies.mean();
  if (!((energies / mean - 1).square().mean() > 0.1)) return std::nullopt;
  Vector<S> factors(op.rows());
  for (Index i = 0; i < op.rows(); ++i) {
    factors(i) =
        RealOf<S>(energies(i) > square(epsilon<S>) * mean ? std::sqrt(mean / energies(i)) : 1);
  }
  return factors;
}

/// diag(factors) A, ready for one solve.
template <Number S>
System<S> scale_rows(const Operator<S>& op, const Vector<S>& factors) {
  return operator_system(as_operator(compose(Diagonal<S>(factors), op)), {.many_solves = false});
}

}  // namespace oamp::detail
