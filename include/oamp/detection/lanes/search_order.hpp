#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <utility>
#include <vector>

#include <oamp/detection/lanes/algebra.hpp>
#include <oamp/detection/lanes/demapper.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>

namespace oamp::detail::mimo {

/// `entry(i)` in each lane, where i is `index` rounded up and is below `count`.
template <std::floating_point Real, std::invocable<std::size_t> Entry>
OAMP_FLATTENED ComplexLanes<Real> pick(const Lanes<Real>& index, std::size_t count,
                                       const Entry& entry) {
  ComplexLanes<Real> picked = entry(0);
  Lanes<Real> previous;
  for (std::size_t i = 1; i < count; ++i, previous += Real(1)) {
    const ComplexLanes<Real> other = entry(i);
    store(picked, {if_less(previous, index, other[0], picked[0]),
                   if_less(previous, index, other[1], picked[1])});
  }
  return picked;
}

/// Puts the streams in an order of detection, which differs between lanes, and factors the linear
/// posterior to match. With a circular Gaussian in place of each stream's prior,
///
///   -log p(x | y) = the sum over levels l of weight(l) |x_l - centre_l|^2 + a constant, where
///   centre_l = start(l) + the sum over k < l of gain(l, k) x_k.
template <std::floating_point Real>
class SearchOrder {
  using L = Lanes<Real>;
  using C = ComplexLanes<Real>;

 public:
  /// Takes a group of problems, with this noise variance on each real axis.
  void prepare(const NormalEquations<Real>& equations, const Demapper<Real>& demapper,
               const L& noise) {
    equations_ = &equations;
    n_ = equations.streams();
    noise_ = noise;
    ridge_ = noise * static_cast<Real>(equations.axes());
    for (auto* square : {&matrix_, &work_, &factor_}) square->resize(n_ * n_);
    levels_.resize(n_);
    variances_.resize(n_);
    gaussians_.resize(n_);
    right_side_.resize(n_);
    for (std::size_t j = 0; j < n_; ++j) {
      for (std::size_t i = j + 1; i < n_; ++i) {
        matrix_[i * n_ + j] = equations.gram().column(j)[i];
        matrix_[j * n_ + i] = conjugate(matrix_[i * n_ + j]);
      }
      const Moments<Real, 2>& prior = demapper.prior(j);
      const L ridge =
          ridge_ / clamp(prior.variance[0] + prior.variance[1], least_variance, Real(1));
      gaussians_[j] = {prior.mean, Real(0.5) * ridge / noise};
      matrix_[j * n_ + j] = {equations.gram().diagonal(j) + ridge, Real(0)};
      right_side_[j] = plus_product(equations.matched()[j], prior.mean, {ridge, L()});
    }
    if (n_ > 2) invert();
  }

  /// Level 0 is `root`. Smaller constellations follow first, and among equal ones the stream that
  /// is best known given the levels before it (the order of V-BLAST).
  void arrange(std::size_t root, const Demapper<Real>& demapper) {
    for (std::size_t l = 0; l < n_; ++l) levels_[l].like = l == 0 ? root : l - (l <= root ? 1 : 0);
    std::sort(levels_.begin() + 1, levels_.end(), [&](const Level& a, const Level& b) {
      return std::pair(demapper.alphabet(a.like).bits, a.like) <
             std::pair(demapper.alphabet(b.like).bits, b.like);
    });
    for (Level& level : levels_) level.stream = static_cast<Real>(level.like);
    if (n_ > 2) choose_streams(demapper);
    permute();
    factorise();
  }

  /// The stream at a level, in each lane.
  [[nodiscard]] const L& stream(std::size_t level) const { return levels_[level].stream; }
  /// A stream with the same constellation as those.
  [[nodiscard]] std::size_t like(std::size_t level) const { return levels_[level].like; }
  [[nodiscard]] const L& weight(std::size_t level) const { return levels_[level].weight; }
  [[nodiscard]] const C& start(std::size_t level) const { return levels_[level].start; }
  [[nodiscard]] const C* gains(std::size_t level) const { return &factor_[level * n_]; }

  /// The Gaussian prior's part in that sum, for one axis of a stream.
  [[nodiscard]] L gaussian_cost(std::size_t stream, std::size_t axis, Real x) const {
    return gaussians_[stream].weight * square(x - gaussians_[stream].mean[axis]);
  }

  /// |y - H x|^2, from the sum without the Gaussian prior's part.
  [[nodiscard]] L residual(const L& cost) const {
    L explained;
    for (std::size_t i = 0; i < n_; ++i)
      explained -= gaussian_cost(i, 0, 0) + gaussian_cost(i, 1, 0);
    for (const Level& level : levels_) {
      explained.add_product(level.weight, squared_magnitude(level.start));
    }
    return equations_->energy() + Real(2) * noise_ * (cost - explained);
  }

  /// What y tells of x under the Gaussian prior, in nats.
  [[nodiscard]] L capacity() const {
    L sum;
    for (std::size_t i = 0; i < n_; ++i) sum += log(levels_[i].weight / gaussians_[i].weight);
    return sum * (static_cast<Real>(equations_->axes()) / 2);
  }

 private:
  /// The search puts the true prior back, so a surer Gaussian would only cost accuracy.
  static constexpr Real least_variance = Real(0.1);

  struct Gaussian {
    C mean;
    L weight;
  };

  struct Level {
    L stream, weight;
    C start;
    std::size_t like = 0;
  };

  /// The covariance over the prior's, by Gauss-Jordan. It only chooses the order, so its rounding
  /// does no harm.
  [[gnu::flatten]] void invert() {
    covariance_ = matrix_;
    for (std::size_t k = 0; k < n_; ++k) {
      C* pivot_row = &covariance_[k * n_];
      const L inverse = Real(1) / max(pivot_row[k][0], ridge_);
      pivot_row[k] = {ridge_, Real(0)};
      for (std::size_t j = 0; j < n_; ++j) store(pivot_row[j], scaled(pivot_row[j], inverse));
      for (std::size_t i = 0; i < n_; ++i) {
        if (i == k) continue;
        C* row = &covariance_[i * n_];
        const C factor = negated(row[k]);
        row[k] = {};
        for (std::size_t j = 0; j < n_; ++j) {
          store(row[j], plus_product(held(row[j]), held(pivot_row[j]), factor));
        }
      }
    }
  }

  /// A Cholesky factorisation of the covariance that takes the least pivot. Its columns go to the
  /// rows of `work_`.
  [[gnu::flatten]] void choose_streams(const Demapper<Real>& demapper) {
    const std::size_t n = n_;
    // A variance is at most 1, so these mark a stream that has a level, and no choice yet.
    constexpr Real placed = 2;
    constexpr Real none = 3;
    for (std::size_t i = 0; i < n; ++i) variances_[i] = min(covariance_[i * n + i][0], Real(1));
    L least = variances_[like(0)];
    for (std::size_t l = 0; l + 1 < n; ++l) {
      const L chosen = stream(l);
      C* column = &work_[l * n];
      for (std::size_t i = 0; i < n; ++i) {
        store(column[i], pick(chosen, n, [&](std::size_t j) { return covariance_[i * n + j]; }));
      }
      for (std::size_t k = 0; k < l; ++k) {
        const C* earlier = &work_[k * n];
        const C factor =
            negated(conjugate(pick(chosen, n, [&](std::size_t j) { return earlier[j]; })));
        for (std::size_t i = 0; i < n; ++i) {
          store(column[i], plus_product(held(column[i]), held(earlier[i]), factor));
        }
      }
      const L gain = Real(1) / sqrt(max(least, negligible<Real>));
      const Constellation* wanted = demapper.alphabet(like(l + 1)).constellation;
      least = none;
      L index;
      for (std::size_t i = 0; i < n; ++i, index += Real(1)) {
        store(column[i], scaled(column[i], gain));
        L& variance = variances_[i];
        const L rest = variance - squared_magnitude(column[i]);
        // Written so that even a NaN leaves each stream one level.
        variance = if_less(variance, placed, if_less(Real(0), rest, rest, Real(0)), placed);
        variance = if_less(square(index - chosen), Real(0.5), placed, variance);
        if (demapper.alphabet(i).constellation != wanted) continue;
        levels_[l + 1].stream = if_less(variance, least, index, stream(l + 1));
        least = min(least, variance);
      }
    }
  }

  /// The lower triangle of the matrix, and the right side, in the order of the levels.
  [[gnu::flatten]] void permute() {
    const std::size_t n = n_;
    for (std::size_t l = 0; l < n; ++l) {
      const L row = stream(l);
      store(levels_[l].start, pick(row, n, [&](std::size_t i) { return right_side_[i]; }));
      for (std::size_t j = 0; j < n; ++j) {
        store(work_[j], pick(row, n, [&](std::size_t i) { return matrix_[i * n + j]; }));
      }
      for (std::size_t k = 0; k <= l; ++k) {
        store(factor_[l * n + k], pick(stream(k), n, [&](std::size_t j) { return work_[j]; }));
      }
    }
  }

  /// Eliminates the levels from the last to the first.
  [[gnu::flatten]] void factorise() {
    const std::size_t n = n_;
    const L per_noise = Real(0.5) / noise_;
    for (std::size_t l = n; l-- > 0;) {
      C* row = &factor_[l * n];
      // The exact pivot is at least the ridge; rounding must not take it lower.
      const L pivot = max(row[l][0], ridge_);
      const L inverse = Real(1) / pivot;
      for (std::size_t i = l; i-- > 0;) {
        const C factor = scaled(conjugate(row[i]), -inverse);
        C* other = &factor_[i * n];
        for (std::size_t k = 0; k <= i; ++k) {
          store(other[k], plus_product(held(other[k]), held(row[k]), factor));
        }
        store(levels_[i].start, plus_product(levels_[i].start, levels_[l].start, factor));
        store(row[i], conjugate(factor));
      }
      store(levels_[l].start, scaled(levels_[l].start, inverse));
      levels_[l].weight = pivot * per_noise;
    }
  }

  static L square(const L& x) { return x * x; }

  const NormalEquations<Real>* equations_ = nullptr;
  std::size_t n_ = 0;
  L noise_;
  L ridge_;  // for a prior of unit variance, and so the least
  /// Square, by rows. `matrix_` is the Gram matrix plus the ridge.
  std::vector<C> matrix_, covariance_, work_, factor_;
  std::vector<C> right_side_;
  std::vector<Gaussian> gaussians_;
  std::vector<L> variances_;
  std::vector<Level> levels_;
};

}  // namespace oamp::detail::mimo
