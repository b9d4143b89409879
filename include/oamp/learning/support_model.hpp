#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include <oamp/core/products.hpp>
#include <oamp/linear/reflectors.hpp>

namespace oamp::detail {

/// A linear model by its normal equations.
template <Number S>
struct NormalEquations {
  Matrix<S> gram;         ///< A^H A
  Vector<S> correlation;  ///< A^H y
  double energy = 0;      ///< |y|^2
  Index rows = 0;
};

/// The exact Gaussian posterior of x when only the entries of a support are non-zero, kept up to
/// date as entries join and leave at a cost of O(N k) each. `ridge` is the noise variance over the
/// variance of a non-zero entry. It keeps a square root K of the inverse, changed only by new rows
/// and by reflections, because the inverse itself is too ill-conditioned to update.
template <Number S>
class SupportModel {
 public:
  SupportModel(const NormalEquations<S>& equations, Index capacity)
      : equations_(equations),
        slots_(static_cast<std::size_t>(size()), none),
        basis_(size(), capacity),
        root_(capacity, capacity),
        mean_(capacity),
        along_(capacity, 1),
        across_(capacity, 1),
        image_(size(), 1) {}

  [[nodiscard]] Index size() const { return equations_.gram.rows(); }
  [[nodiscard]] Index count() const { return static_cast<Index>(support_.size()); }
  [[nodiscard]] bool full() const { return count() == mean_.size(); }
  [[nodiscard]] bool contains(Index j) const { return slot(j) != none; }
  [[nodiscard]] const std::vector<Index>& support() const { return support_; }
  /// Multiplications so far.
  [[nodiscard]] double work() const { return work_; }

  /// Starts afresh, which also clears the rounding errors of earlier updates.
  void rebuild(std::vector<Index> support, double ridge) {
    ridge_ = ridge;
    support_.clear();
    std::fill(slots_.begin(), slots_.end(), none);
    unexplained_ = equations_.gram.diagonal().real();
    correlation_ = equations_.correlation;
    misfit_ = equations_.energy;
    log_determinant_ = 0;
    for (const Index j : support) add(j);
  }

  /// What the data say of entry j, given the rest: r = x_j + noise of variance noise / scale^2.
  void cavity(Index j, S& r, double& scale) const {
    const double least = 1e-14 * std::real(equations_.gram(j, j)) + 1e-6 * ridge_;
    if (contains(j)) {
      const double pivot = relative_variance(j);
      const double energy = std::max(1 / pivot - ridge_, least);
      r = mean_(slot(j)) / (pivot * energy);
      scale = std::sqrt(energy);
    } else {
      const double energy = std::max(unexplained_(j), least);
      r = correlation_(j) / energy;
      scale = std::sqrt(energy);
    }
  }

  void add(Index j) {
    const Index k = count();
    const double scale = 1 / std::sqrt(std::max(unexplained_(j), 0.0) + ridge_);
    along_.topRows(k) = basis_.row(j).head(k).adjoint();
    basis_.col(k) = equations_.gram.col(j);
    multiply<S>(basis_.col(k), Update::subtract, Form::plain, basis_.leftCols(k),
                along_.topRows(k));
    basis_.col(k) *= scale;
    multiply<S>(across_.topRows(k), Update::assign, Form::adjoint, root_.topLeftCorner(k, k),
                along_.topRows(k));
    for (Index i = 0; i < k; ++i) root_(k, i) = -scale * Eigen::numext::conj(across_(i));
    root_.col(k).head(k).setZero();
    root_(k, k) = scale;
    mean_(k) = 0;
    slots_[static_cast<std::size_t>(j)] = k;
    support_.push_back(j);
    account_for(k, scale, correlation_(j) * scale, 1);
  }

  void remove(Index j) {
    const Index k = count();
    const Index from = slot(j);
    // A reflection gathers all that concerns this member into the first row of K.
    auto v = along_.topRows(k);
    v = root_.col(from).head(k);
    const Reflection<S> reflection = make_reflection<S>(v.col(0));
    multiply<S>(image_, Update::assign, Form::plain, basis_.leftCols(k), v);
    multiply<S>(across_.topRows(k), Update::assign, Form::adjoint, root_.topLeftCorner(k, k), v);
    for (Index i = 0; i < k; ++i) {
      basis_.col(i) -= (reflection.tau * Eigen::numext::conj(along_(i))) * image_.col(0);
      root_.col(i).head(k) -= Eigen::numext::conj(reflection.tau * across_(i)) * v.col(0);
    }
    account_for(0, reflection.beta, mean_(from) / reflection.beta, -1);

    const Index last = k - 1;
    basis_.col(0) = basis_.col(last);
    for (Index i = 0; i < k; ++i) root_(0, i) = root_(last, i);
    root_.col(from).head(last) = root_.col(last).head(last);
    mean_(from) = mean_(last);
    slots_[static_cast<std::size_t>(support_.back())] = from;
    support_[static_cast<std::size_t>(from)] = support_.back();
    slots_[static_cast<std::size_t>(j)] = none;
    support_.pop_back();
  }

  /// The posterior mean, as a whole vector.
  [[nodiscard]] Vector<S> mean() const {
    Vector<S> x = Vector<S>::Zero(size());
    for (Index i = 0; i < count(); ++i) x(member(i)) = mean_(i);
    return x;
  }

  /// The posterior variance of a member, over the noise variance.
  [[nodiscard]] double relative_variance(Index j) const {
    return root_.col(slot(j)).head(count()).squaredNorm();
  }

  /// How many members the data determine, rather than the prior.
  [[nodiscard]] double freedom() const {
    double sum = 0;
    for (const Index j : support_) sum += std::max(1 - ridge_ * relative_variance(j), 0.0);
    return sum;
  }
  /// |mean|^2.
  [[nodiscard]] double mean_energy() const { return mean_.head(count()).squaredNorm(); }
  /// |y - A mean|^2.
  [[nodiscard]] double residual_energy() const { return misfit_ - ridge_ * mean_energy(); }

  /// log p(y | support), without the constant that all models share.
  [[nodiscard]] double log_evidence(double noise_variance) const {
    const auto rows = static_cast<double>(equations_.rows);
    return -0.5 * axes<S> *
           (rows * std::log(noise_variance) + log_determinant_ + misfit_ / noise_variance);
  }

 private:
  static constexpr Index none = -1;

  [[nodiscard]] Index slot(Index j) const { return slots_[static_cast<std::size_t>(j)]; }
  [[nodiscard]] Index member(Index i) const { return support_[static_cast<std::size_t>(i)]; }

  /// Adds (`sign` 1) or takes away (-1) one row of K, in which the member that joins or leaves has
  /// the entry `pivot`, and y the coordinate `value`.
  void account_for(Index row, double pivot, S value, double sign) {
    for (Index i = 0; i < count(); ++i)
      mean_(i) += sign * value * Eigen::numext::conj(root_(row, i));
    unexplained_ -= sign * basis_.col(row).cwiseAbs2();
    correlation_ -= (sign * value) * basis_.col(row);
    misfit_ -= sign * Eigen::numext::abs2(value);
    log_determinant_ -= sign * std::log(square(pivot) * ridge_);
    work_ += static_cast<double>((size() + count()) * (count() + 4));
  }

  const NormalEquations<S>& equations_;
  std::vector<Index> support_;
  std::vector<Index> slots_;
  double ridge_ = 1;
  Matrix<S> basis_;             // gram(:, support) K^H
  Matrix<S> root_;              // K, with K^H K = (gram(support, support) + ridge)^-1
  Vector<S> mean_;              // of the members
  Vector<double> unexplained_;  // the energy of each column that the support does not explain
  Vector<S> correlation_;       // of each column with the residual
  Matrix<S> along_;
  Matrix<S> across_;
  Matrix<S> image_;
  double misfit_ = 0;  // |residual|^2 + ridge |mean|^2
  double log_determinant_ = 0;
  double work_ = 0;
};

}  // namespace oamp::detail
