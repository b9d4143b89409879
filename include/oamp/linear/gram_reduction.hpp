#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include <oamp/linear/reflectors.hpp>
#include <oamp/linear/tridiagonal_eigen.hpp>
#include <oamp/linear/tridiagonal_reduction.hpp>
#include <oamp/operators/dense_storage.hpp>

namespace oamp::detail {

/// A A^H = Q T Q^H, formed and reduced in the precision of `Work`. A shifted solve with T costs
/// O(M) for any shift, and T's eigenvalues need no eigenvectors.
template <Number Work>
class GramReduction {
 public:
  template <Number S>
  static std::shared_ptr<const GramReduction> of(const DenseStorage<S>& a) {
    const double unit = a.unit();
    Matrix<Work> gram = allocate<Work>(a.rows(), a.rows());
    gram.setZero();
    constexpr Index panel = 256;
    // Columns an odd number of cache lines apart keep a row's entries from evicting each other.
    constexpr Index line = cache_line_bytes / Index{sizeof(Work)};
    const Index stride = (parts_of(a.rows(), line) | 1) * line;
    Matrix<Work> columns = allocate<Work>(stride, std::min(panel, a.cols()));
    for (Index first = 0; first < a.cols(); first += panel) {
      const MatrixRef<Work> part = columns.block(0, 0, a.rows(), std::min(panel, a.cols() - first));
      a.template copy_columns<Work>(first, 1 / unit, part);
      update_lower<Work>(gram, 1, part, part);
    }
    return std::make_shared<const GramReduction>(TridiagonalReduction<Work>(std::move(gram)),
                                                 square(unit));
  }

  GramReduction(TridiagonalReduction<Work>&& reduction, double unit)
      : q_(reduction.take_q()), t_(reduction.take_t()) {
    t_.diagonal *= unit;
    t_.beside *= unit;
    eigenvalues_ = eigenvalues_of<RealOf<Work>>(t_);
  }

  [[nodiscard]] const Reflectors<Work>& q() const { return q_; }
  [[nodiscard]] const Tridiagonal& t() const { return t_; }
  [[nodiscard]] const Vector<double>& eigenvalues() const { return eigenvalues_; }
  [[nodiscard]] double smallest() const { return eigenvalues_(0); }
  [[nodiscard]] double largest() const { return eigenvalues_(eigenvalues_.size() - 1); }

  /// Those of T, computed at the first call.
  [[nodiscard]] const Matrix<double>& eigenvectors() const {
    const std::lock_guard lock(eigenvectors_mutex_);
    if (eigenvectors_.size() == 0) eigenvectors_ = eigenvectors_of(t_);
    return eigenvectors_;
  }

 private:
  Reflectors<Work> q_;
  Tridiagonal t_;
  Vector<double> eigenvalues_;
  mutable std::mutex eigenvectors_mutex_;
  mutable Matrix<double> eigenvectors_;
};

}  // namespace oamp::detail
