#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include <oamp/recovery/survey.hpp>

// The matrix as the sampler reads it: pools of columns, and the Gram columns of their members.
namespace oamp::detail {

/// Columns of A whose support is sampled together. Their Gram columns are computed when they are
/// first asked for, and kept within `memory` bytes. A copy is for another thread.
template <Number S>
class Pool {
 public:
  /// `op` is the stored matrix of these `rows` and `columns` of A.
  Pool(Operator<S> op, Selection rows, Selection columns, double memory)
      : op_(std::move(op)),
        rows_(std::move(rows)),
        columns_(std::move(columns)),
        energies_(line_norms(op_, Lines::columns).cwiseAbs2()),
        cache_(std::size_t(size())),
        memory_(memory),
        dense_(op_.model().dense() != nullptr) {
    // One product of matrices gives this many Gram columns in the time that a chain's own take.
    constexpr Index worth_all = 2048;
    const DenseStorage<S>* dense = op_.model().dense();
    if (dense == nullptr || size() > worth_all || matrix_bytes<S>(size(), size()) > memory) return;
    Matrix<S> gram = allocate<S>(size(), size());
    op_.apply_adjoint(dense->column_major().stored(), gram);
    all_ = std::make_shared<const Matrix<S>>(std::move(gram));
  }

  [[nodiscard]] Index size() const { return op_.cols(); }
  [[nodiscard]] Operator<S>& op() { return op_; }
  [[nodiscard]] const Operator<S>& op() const { return op_; }
  [[nodiscard]] const Selection& rows() const { return rows_; }
  [[nodiscard]] const Selection& columns() const { return columns_; }
  [[nodiscard]] const Vector<double>& energies() const { return energies_; }
  [[nodiscard]] double memory() const { return memory_; }

  [[nodiscard]] bool has_gram(Index j) const { return all_ || cache_[std::size_t(j)].size() > 0; }
  /// Whether that Gram column would take a pass over a dense A. Such a pool is the only one.
  [[nodiscard]] bool costs_a_pass(Index j) const { return dense_ && !has_gram(j); }

  /// Column j of A^H A, once it has been fetched.
  [[nodiscard]] Eigen::Map<const Vector<S>> gram(Index j) const {
    return {all_ ? all_->col(j).data() : cache_[std::size_t(j)].data(), size()};
  }

  /// Computes these Gram columns in one pass over A. It may forget all others.
  void fetch(const std::vector<Index>& wanted) {
    const Index count = std::ssize(wanted);
    if (matrix_bytes<S>(size(), cached_ += count) > memory_) {
      for (Vector<S>& column : cache_) column.resize(0);
      cached_ = count;
    }
    Matrix<S> picked(op_.rows(), count);
    for (Index k = 0; k < count; ++k) {
      const Index j = wanted[std::size_t(k)];
      if (const DenseStorage<S>* dense = op_.model().dense()) {
        dense->template copy_columns<S>(j, 1, picked.col(k));
      } else {
        op_.apply(Vector<S>::Unit(size(), j), picked.col(k));
      }
    }
    Matrix<S> grams(size(), count);
    op_.apply_adjoint(picked, grams);
    for (Index k = 0; k < count; ++k) cache_[std::size_t(wanted[std::size_t(k)])] = grams.col(k);
  }

 private:
  Operator<S> op_;
  Selection rows_;
  Selection columns_;
  Vector<double> energies_;
  std::shared_ptr<const Matrix<S>> all_;
  std::vector<Vector<S>> cache_;
  Index cached_ = 0;
  double memory_;
  bool dense_;
};

/// Pools that hold each column once.
template <Number S>
using Partition = std::vector<Pool<S>>;

/// All of A as one pool, stored in double. Empty if that would take more than half of `memory`, or
/// more time than the sampling itself.
template <Number S, Number Wide = WithPrecision<S, double>>
std::vector<Partition<Wide>> in_one_piece(Operator<S> op, double memory) {
  const auto whole = [&](Operator<Wide> matrix) -> std::vector<Partition<Wide>> {
    // Two chains each keep Gram columns, and a basis of their support.
    return {
        {{std::move(matrix), Selection::all(op.rows()), Selection::all(op.cols()), memory / 8}}};
  };
  const DenseStorage<S>* dense = op.model().dense();
  const bool sparse = op.model().sparse_entries().has_value();
  if constexpr (std::same_as<S, Wide>) {
    if (dense != nullptr || sparse) return whole(op);
  }
  if (sparse) return whole(from_entries<Wide>(op.rows(), op.cols(), entries_of<Wide>(op)));
  const double bytes = matrix_bytes<Wide>(op.rows(), op.cols());
  const double passes = threshold::averaged_sweeps;
  if (bytes > memory / 2 ||
      (dense == nullptr && passes * bytes / sizeof(Wide) > threshold::sampling_work))
    return {};
  const DenseStorage<S> source = dense != nullptr ? *dense : materialise(op);
  return whole(as_operator(source.template columns<Wide>(0, op.cols(), 1)));
}

/// Cuts a sparse matrix into neighbourhoods: columns that share rows, with twins side by side.
template <Number S>
class Neighbourhoods {
 public:
  /// Columns in one. It holds many widths of any blur, and the basis of its support stays in cache.
  static constexpr Index size = 256;

  Neighbourhoods(const Pool<S>& whole, const std::vector<std::pair<Index, Index>>& twins)
      : by_column_(std::size_t(whole.size())),
        by_row_(std::size_t(whole.op().rows())),
        twins_(by_column_.size()),
        memory_(whole.memory() * ratio(size, 2 * whole.size())) {
    whole.op().model().for_each_entry([&](Index i, Index j, S value) {
      by_column_[std::size_t(j)].emplace_back(int(i), int(j), value);
      by_row_[std::size_t(i)].push_back(j);
    });
    for (const auto& [first, second] : twins) {
      twins_[std::size_t(first)].push_back(second);
      twins_[std::size_t(second)].push_back(first);
    }
  }

  /// Grows each pool breadth first. The first has only `first_size` columns, which moves all cuts.
  [[nodiscard]] Partition<S> cut(Index first_size) const {
    Partition<S> pools;
    std::vector<bool> taken(by_column_.size());
    std::vector<int> places(by_row_.size(), -1);
    for (Index seed = 0; seed < std::ssize(taken);) {
      std::vector<Index> columns;
      std::vector<Index> rows;
      std::vector<Eigen::Triplet<S>> entries;
      const auto take = [&](Index j) {
        if (!taken[std::size_t(j)]) columns.push_back(j);
        taken[std::size_t(j)] = true;
      };
      const auto full = [&] { return std::ssize(columns) >= (pools.empty() ? first_size : size); };
      for (std::size_t next = 0;; ++next) {
        while (next == columns.size() && !full() && seed < std::ssize(taken)) take(seed++);
        if (next == columns.size()) break;
        for (const Index twin : twins_[std::size_t(columns[next])]) {
          if (std::ssize(columns) < 2 * size) take(twin);
        }
        for (const Eigen::Triplet<S>& entry : by_column_[std::size_t(columns[next])]) {
          int& place = places[std::size_t(entry.row())];
          if (place < 0) {
            place = int(rows.size());
            rows.push_back(entry.row());
            const std::vector<Index>& others = by_row_[std::size_t(entry.row())];
            for (auto j = others.begin(); j != others.end() && !full(); ++j) take(*j);
          }
          entries.emplace_back(place, int(next), entry.value());
        }
      }
      if (columns.empty()) break;
      for (const Index i : rows) places[std::size_t(i)] = -1;
      const Index height = std::ssize(rows);
      const Index width = std::ssize(columns);
      pools.emplace_back(from_entries<S>(height, width, entries),
                         Selection{std::move(rows), Vector<double>::Ones(height)},
                         Selection{std::move(columns), Vector<double>::Ones(width)}, memory_);
    }
    return pools;
  }

 private:
  std::vector<std::vector<Eigen::Triplet<S>>> by_column_;
  std::vector<std::vector<Index>> by_row_;
  std::vector<std::vector<Index>> twins_;
  double memory_;
};

/// Two staggered partitions of a sparse matrix, so that no two neighbours are always apart. One
/// that a few pools would cover stays whole.
template <Number S>
std::vector<Partition<S>> in_neighbourhoods(const Pool<S>& whole,
                                            const std::vector<std::pair<Index, Index>>& twins) {
  constexpr Index size = Neighbourhoods<S>::size;
  if (whole.size() <= 4 * size) return {{whole}};
  const Neighbourhoods<S> graph(whole, twins);
  return {graph.cut(size), graph.cut(size / 2)};
}

}  // namespace oamp::detail
