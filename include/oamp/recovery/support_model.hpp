#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include <oamp/core/exponential.hpp>
#include <oamp/recovery/pools.hpp>

namespace oamp::detail {

/// The exact Gaussian posterior of x when only the entries of a support are non-zero, kept up to
/// date as entries join and leave at a cost of O(N k) each. `ridges(j)` is the noise variance over
/// the variance of entry j as a member. It keeps a square root K of the inverse, changed only by
/// new rows and by reflections, because the inverse itself is too ill-conditioned to update.
template <Number S>
class SupportModel {
 public:
  /// Takes a pool, which must outlive the use of it, and the measurements of its rows.
  void load(Pool<S>& pool, ConstVectorRef<S> y) {
    pool_ = &pool;
    data_.resize(size());
    pool.op().apply_adjoint(y, data_);
    energy_ = y.squaredNorm();
    basis_.resize(size(), root_.cols());
    image_.resize(size());
  }

  /// Starts afresh, which also clears the rounding errors of earlier updates.
  void rebuild(const std::vector<Index>& support, Vector<double> ridges) {
    ridges_ = std::move(ridges);
    support_.clear();
    slots_.assign(std::size_t(size()), none);
    unexplained_ = pool_->energies();
    correlation_ = data_;
    misfit_ = energy_;
    log_determinant_ = 0;
    for (const Index j : support) add(j);
  }

  [[nodiscard]] Index size() const { return pool_->size(); }
  [[nodiscard]] Index count() const { return std::ssize(support_); }
  [[nodiscard]] bool contains(Index j) const { return slot(j) != none; }
  [[nodiscard]] const std::vector<Index>& support() const { return support_; }
  /// Multiplications so far.
  [[nodiscard]] double work() const { return work_; }

  /// The Bayes factor for an entry as a member, given the rest, is narrowing^h exp(h gain / noise)
  /// with h half the number of axes.
  struct Factors {
    Eigen::ArrayXd gain;
    Eigen::ArrayXd narrowing;
  };

  /// For `length` entries from `first` on, in the head of `out`.
  void weigh(Index first, Index length, Factors& out) const {
    const auto ridges = ridges_.array().segment(first, length);
    auto inverse = out.narrowing.head(length);
    inverse = (unexplained_.array().segment(first, length).max(0) + ridges).inverse();
    out.gain.head(length) = correlation_.array().segment(first, length).abs2() * inverse;
    inverse *= ridges;
    for (const Index j : support_) {
      if (j < first || j >= first + length) continue;
      const double variance = relative_variance(j);
      out.gain(j - first) = Eigen::numext::abs2(mean(j)) / variance;
      out.narrowing(j - first) = ridges_(j) * variance;
    }
  }

  /// For every entry that could take the place of this member, itself included.
  void weigh_without(Index member, Factors& out) {
    const double variance = relative_variance(member);
    multiply<S>(image_, Update::assign, Form::plain, basis_.leftCols(count()),
                root_.col(slot(member)).head(count()));
    out.narrowing =
        ((unexplained_.array() + image_.array().abs2() / variance).max(0) + ridges_.array())
            .inverse();
    out.gain = (correlation_ + (mean(member) / variance) * image_).array().abs2() * out.narrowing;
    out.narrowing *= ridges_.array();
    for (const Index j : support_) out.gain(j) = out.narrowing(j) = 0;
    out.gain(member) = Eigen::numext::abs2(mean(member)) / variance;
    out.narrowing(member) = ridges_(member) * variance;
    work_ += double(size() * (count() + 16));
  }

  void add(Index j) {
    const Index k = count();
    if (k == root_.cols()) reserve(2 * k + 8);
    if (!pool_->has_gram(j)) fetch(j);
    const double scale = 1 / std::sqrt(std::max(unexplained_(j), 0.0) + ridges_(j));
    along_.head(k) = basis_.row(j).head(k).adjoint();
    basis_.col(k) = pool_->gram(j);
    multiply<S>(basis_.col(k), Update::subtract, Form::plain, basis_.leftCols(k), along_.head(k));
    basis_.col(k) *= scale;
    multiply<S>(across_.head(k), Update::assign, Form::adjoint, root_.topLeftCorner(k, k),
                along_.head(k));
    for (Index i = 0; i < k; ++i) root_(k, i) = -scale * Eigen::numext::conj(across_(i));
    root_.col(k).head(k).setZero();
    root_(k, k) = scale;
    mean_(k) = 0;
    slots_[std::size_t(j)] = k;
    support_.push_back(j);
    account_for(k, square(scale) * ridges_(j), correlation_(j) * scale, 1);
  }

  void remove(Index j) {
    const Index k = count();
    const Index from = slot(j);
    // A reflection gathers all that concerns this member into the first row of K.
    auto v = along_.head(k);
    v = root_.col(from).head(k);
    const Reflection<S> reflection = make_reflection<S>(v);
    multiply<S>(image_, Update::assign, Form::plain, basis_.leftCols(k), v);
    multiply<S>(across_.head(k), Update::assign, Form::adjoint, root_.topLeftCorner(k, k), v);
    for (Index i = 0; i < k; ++i) {
      basis_.col(i) -= (reflection.tau * Eigen::numext::conj(along_(i))) * image_;
      root_.col(i).head(k) -= Eigen::numext::conj(reflection.tau * across_(i)) * v;
    }
    account_for(0, square(reflection.beta) * ridges_(j), mean_(from) / reflection.beta, -1);

    const Index last = k - 1;
    basis_.col(0) = basis_.col(last);
    for (Index i = 0; i < k; ++i) root_(0, i) = root_(last, i);
    root_.col(from).head(last) = root_.col(last).head(last);
    mean_(from) = mean_(last);
    slots_[std::size_t(support_.back())] = from;
    support_[std::size_t(from)] = support_.back();
    slots_[std::size_t(j)] = none;
    support_.pop_back();
  }

  /// The posterior mean of a member, and its variance over the noise variance.
  [[nodiscard]] S mean(Index j) const { return mean_(slot(j)); }
  [[nodiscard]] double relative_variance(Index j) const {
    return root_.col(slot(j)).head(count()).squaredNorm();
  }
  [[nodiscard]] double ridge(Index j) const { return ridges_(j); }

  /// A draw of x from the posterior.
  [[nodiscard]] Vector<S> draw(double noise_variance, Random& random) const {
    const Vector<S> noise = std::sqrt(noise_variance) * random.normal<S>(count(), 1);
    Vector<S> x = Vector<S>::Zero(size());
    for (const Index j : support_) x(j) = mean(j) + root_.col(slot(j)).head(count()).dot(noise);
    return x;
  }

  /// |y - A mean|^2 plus the ridges' penalty on the mean.
  [[nodiscard]] double misfit() const { return misfit_; }
  /// log det(I + A A^H / ridges), over the members.
  [[nodiscard]] double log_determinant() const { return log_determinant_; }

 private:
  static constexpr Index none = -1;

  [[nodiscard]] Index slot(Index j) const { return slots_[std::size_t(j)]; }

  void reserve(Index capacity) {
    basis_.conservativeResize(size(), capacity);
    root_.conservativeResize(capacity, capacity);
    for (Vector<S>* values : {&mean_, &along_, &across_}) values->conservativeResize(capacity);
  }

  /// One pass over a dense A gives several Gram columns for the price of two, so the entries that
  /// are likeliest to join next come along.
  void fetch(Index wanted) {
    std::vector<std::pair<double, Index>> gains{{-infinity, wanted}};
    for (Index j = 0; j < size(); ++j) {
      if (j == wanted || !pool_->costs_a_pass(j)) continue;
      gains.emplace_back(-std::norm(correlation_(j)) / (std::abs(unexplained_(j)) + ridges_(j)), j);
    }
    const auto last = gains.begin() + std::min<Index>(std::ssize(gains), 24);
    std::partial_sort(gains.begin(), last, gains.end());
    std::vector<Index> batch;
    for (auto gain = gains.begin(); gain != last; ++gain) batch.push_back(gain->second);
    pool_->fetch(batch);
  }

  /// Adds (`sign` 1) or takes away (-1) one row of K, for which y has the coordinate `value`.
  void account_for(Index row, double narrowing, S value, double sign) {
    for (Index i = 0; i < count(); ++i)
      mean_(i) += sign * value * Eigen::numext::conj(root_(row, i));
    unexplained_ -= sign * basis_.col(row).cwiseAbs2();
    correlation_ -= (sign * value) * basis_.col(row);
    misfit_ -= sign * Eigen::numext::abs2(value);
    log_determinant_ -= sign * std::log(narrowing);
    work_ += double((size() + count()) * (count() + 4));
  }

  Pool<S>* pool_ = nullptr;
  Vector<S> data_;     // A^H y
  double energy_ = 0;  // |y|^2
  std::vector<Index> support_;
  std::vector<Index> slots_;
  Vector<double> ridges_;
  Matrix<S> basis_;             // gram(:, support) K^H
  Matrix<S> root_;              // K, with K^H K = (gram(support, support) + ridges)^-1
  Vector<S> mean_;              // of the members
  Vector<double> unexplained_;  // the energy of each column that the support does not explain
  Vector<S> correlation_;       // of each column with the residual
  Vector<S> along_;
  Vector<S> across_;
  Vector<S> image_;
  double misfit_ = 0;
  double log_determinant_ = 0;
  double work_ = 0;
};

}  // namespace oamp::detail
