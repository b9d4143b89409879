#pragma once

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <stdexcept>

#include <oamp/linear/tridiagonal.hpp>

namespace oamp::detail {

/// T = vectors diag(values) vectors^T, in increasing order.
struct TridiagonalEigen {
  Vector<double> values;
  Matrix<double> vectors;
};

/// The values take O(size^2) operations; the vectors, if asked for, O(size^3).
inline TridiagonalEigen diagonalise(const Tridiagonal& t, bool with_vectors) {
  // Eigen's deflation test assumes entries of order one.
  const double unit = std::max(t.diagonal.maxCoeff(), 1e-300);
  Eigen::SelfAdjointEigenSolver<Matrix<double>> solver;
  solver.computeFromTridiagonal(t.diagonal / unit, t.beside.head(t.size() - 1) / unit,
                                with_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (solver.info() != Eigen::Success) throw std::runtime_error("the eigenvalues did not converge");
  return {solver.eigenvalues() * unit, with_vectors ? solver.eigenvectors() : Matrix<double>()};
}

}  // namespace oamp::detail
