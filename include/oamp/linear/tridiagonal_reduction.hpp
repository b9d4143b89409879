#pragma once

#include <algorithm>
#include <utility>

#include <oamp/core/column_group.hpp>
#include <oamp/core/products.hpp>
#include <oamp/linear/reflectors.hpp>
#include <oamp/linear/tridiagonal.hpp>

namespace oamp::detail {

/// Adds the share of columns [begin, end) to w = G v, reading only the lower triangle, once.
template <Number S>
void add_hermitian_product(ConstMatrixRef<S> lower, Index begin, Index end, const S* v, S* w) {
  using Group = ColumnGroup<S, 1>;
  constexpr auto width = static_cast<Index>(Group::width);
  for (Index first = begin; first < end; first += width) {
    const Index last = std::min(first + width, end);
    Group group{};
    for (std::size_t k = 0; k < Group::width; ++k) {
      const Index j = std::min(first + static_cast<Index>(k), last - 1);
      group.dotted[k] = group.summed[k] = lower.col(j).data() + last;
      if (first + static_cast<Index>(k) < last) group.factors[0][k] = v[j];
    }
    const auto dots = group.pass(lower.rows() - last, v + last, {w + last});
    for (Index j = first; j < last; ++j) {
      S sum = dots[static_cast<std::size_t>(j - first)] + std::real(lower(j, j)) * v[j];
      for (Index i = j + 1; i < last; ++i) {
        sum += Eigen::numext::conj(lower(i, j)) * v[i];
        w[i] += lower(i, j) * v[j];
      }
      w[j] += sum;
    }
  }
}

/// G = Q T Q^H for a Hermitian G given by its lower triangle. Blocked and threaded: a panel of
/// reflections is gathered as G - V W^H - W V^H, and then applied by one matrix product.
template <Number S>
class TridiagonalReduction {
 public:
  explicit TridiagonalReduction(Matrix<S> lower)
      : g_(std::move(lower)),
        tau_(g_.rows() - 1),
        t_{Vector<double>(g_.rows()), Vector<double>::Zero(g_.rows())},
        pairs_(g_.rows(), 2 * std::min(panel, g_.rows())),
        swapped_(g_.rows(), pairs_.cols()),
        shares_(g_.rows() + 16, available_workers()),
        weights_(pairs_.cols(), shares_.cols() + 1) {
    const Index size = g_.rows();
    for (Index first = 0; first < size; first += panel) {
      const Index width = std::min(panel, size - first);
      for (Index j = 0; j < width; ++j) reduce_column(first + j, 2 * j);
      const Index rest = size - first - width;
      if (rest == 0) break;
      update_lower<S>(g_.bottomRightCorner(rest, rest), -1, pairs_.bottomRows(rest),
                      swapped_.bottomRows(rest));
    }
    for (Index j = 0; j < size; ++j) g_.col(j).head(j + 1).setZero();
  }

  Tridiagonal take_t() { return std::move(t_); }
  Reflectors<S> take_q() { return {std::move(g_), tau_, 1}; }

 private:
  static constexpr Index panel = 32;

  /// `done` columns of the panel's (v, w) pairs are filled.
  void reduce_column(Index i, Index done) {
    const Index below = g_.rows() - i - 1;
    auto own_weights = weights_.block(0, 0, done, 1);
    own_weights = swapped_.row(i).head(done).adjoint();
    multiply<S>(g_.block(i, i, below + 1, 1), Update::subtract, Form::plain,
                pairs_.block(i, 0, below + 1, done), own_weights);
    t_.diagonal(i) = std::real(g_(i, i));
    if (below == 0) return;

    auto v = g_.col(i).tail(below);
    const Reflection<S> reflection = make_reflection<S>(v);
    tau_(i) = reflection.tau;
    t_.beside(i) = reflection.beta;

    // w = (G - pairs swapped^H) v. Each thread takes a strip of G and some of the pairs.
    // It counts as a product, because our threads and a BLAS's must not take turns on the cores.
    const int workers =
        std::min(product_workers(below * below, below * below), static_cast<int>(shares_.cols()));
    run_workers(workers, [&](int worker) {
      auto share = shares_.block(0, worker, below, 1);
      const Index first = done * worker / workers;
      const Index count = done * (worker + 1) / workers - first;
      auto projections = weights_.block(0, worker + 1, count, 1);
      multiply<S>(projections, Update::assign, Form::adjoint,
                  swapped_.block(i + 1, first, below, count), v);
      multiply<S>(share.setZero(), Update::subtract, Form::plain,
                  pairs_.block(i + 1, first, below, count), projections);
      add_hermitian_product<S>(g_.bottomRightCorner(below, below),
                               triangle_cut(below, worker, workers),
                               triangle_cut(below, worker + 1, workers), v.data(), share.data());
    });
    auto w = shares_.col(0).head(below);
    for (Index worker = 1; worker < workers; ++worker) w += shares_.col(worker).head(below);
    w *= reflection.tau;
    const S along_v = S(-0.5) * reflection.tau * w.dot(v);
    w += along_v * v;

    pairs_.col(done).tail(below) = swapped_.col(done + 1).tail(below) = v;
    pairs_.col(done + 1).tail(below) = swapped_.col(done).tail(below) = w;
  }

  Matrix<S> g_;  // becomes the reflection vectors
  Vector<S> tau_;
  Tridiagonal t_;
  Matrix<S> pairs_;    // v0 w0 v1 w1 ...
  Matrix<S> swapped_;  // w0 v0 w1 v1 ...
  Matrix<S> shares_;   // each thread's part of w
  Matrix<S> weights_;
};

}  // namespace oamp::detail
