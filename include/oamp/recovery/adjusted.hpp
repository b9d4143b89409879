#pragma once

#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/linear/prepare.hpp>
#include <oamp/recovery/projection.hpp>

// Matrices that are made from the user's: with rows or columns dropped, scaled or projected out.
namespace oamp::detail {

/// Entry i of a selected vector is `factors(i)` times entry `kept[i]` of the whole.
struct Selection {
  std::vector<Index> kept;
  Vector<double> factors;

  /// Keeps the entries whose factor is not zero.
  static Selection by(const Vector<double>& factors) {
    Selection selection{{}, factors};
    for (Index i = 0; i < factors.size(); ++i) {
      if (factors(i) == 0) continue;
      selection.factors(selection.size()) = factors(i);
      selection.kept.push_back(i);
    }
    selection.factors.conservativeResize(selection.size());
    return selection;
  }
  static Selection all(Index size) { return by(Vector<double>::Ones(size)); }

  [[nodiscard]] Index size() const { return std::ssize(kept); }
  [[nodiscard]] Index at(Index i) const { return kept[std::size_t(i)]; }

  template <Number S>
  [[nodiscard]] Vector<S> gather(ConstVectorRef<S> whole) const {
    Vector<S> part(size());
    for (Index i = 0; i < size(); ++i) part(i) = whole(at(i)) * RealOf<S>(factors(i));
    return part;
  }

  /// The adjoint of `gather`.
  template <Number S>
  [[nodiscard]] Vector<S> scatter(ConstVectorRef<S> part, Index length) const {
    Vector<S> whole = Vector<S>::Zero(length);
    for (Index i = 0; i < size(); ++i) whole(at(i)) = part(i) * RealOf<S>(factors(i));
    return whole;
  }
};

/// The change from A to P R A C: selections R and C, and the rows P that a projection leaves free.
template <Number S>
struct Adjustment {
  Selection rows;
  Selection cols;
  Projection<S> projection{Matrix<S>()};

  [[nodiscard]] Index height() const { return rows.size() - projection.rank(); }

  /// P R y.
  [[nodiscard]] Vector<S> measured(ConstVectorRef<S> y) const {
    Vector<S> selected = rows.gather<S>(y);
    projection.reflect(selected);
    return selected.tail(height());
  }
};

/// Whether the entries of the matrix can be read.
template <Number S>
bool stored(const Operator<S>& op) {
  return op.model().dense() != nullptr || op.model().sparse_entries();
}

template <Number S>
Vector<S> image_of(Operator<S> op, ConstVectorRef<S> x) {
  Vector<S> image(op.rows());
  op.apply(x, image);
  return image;
}

template <Number S>
Vector<S> back_projection_of(Operator<S> op, ConstVectorRef<S> y) {
  Vector<S> x(op.cols());
  op.apply_adjoint(y, x);
  return x;
}

/// An adjusted operator that is known only by its products.
template <Number S>
struct AdjustedOperator {
  using Scalar = S;
  Operator<S> op;
  std::shared_ptr<const Adjustment<S>> change;

  [[nodiscard]] Index rows() const { return change->height(); }
  [[nodiscard]] Index cols() const { return change->cols.size(); }
  /// See core/ranks.hpp.
  void require_same_on_ranks(const char* name, Describe describe) const {
    op.require_same_on_ranks(name, describe);
  }

  void apply(ConstVectorRef<S> x, VectorRef<S> y) {
    Vector<S> whole(op.rows());
    op.apply(change->cols.template scatter<S>(x, op.cols()), whole);
    y = change->measured(whole);
  }

  void apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x) {
    Vector<S> selected = Vector<S>::Zero(change->rows.size());
    selected.tail(rows()) = y;
    change->projection.unreflect(selected);
    Vector<S> whole(op.cols());
    op.apply_adjoint(change->rows.template scatter<S>(selected, op.rows()), whole);
    x = change->cols.template gather<S>(whole);
  }
};

/// The operator of a list of entries.
template <Number S>
Operator<S> from_entries(Index rows, Index cols, const std::vector<Eigen::Triplet<S>>& entries) {
  Eigen::SparseMatrix<S> matrix(rows, cols);
  matrix.setFromTriplets(entries.begin(), entries.end());
  return as_operator(std::move(matrix));
}

/// The entries of a sparse operator, as a list.
template <Number Target, Number S>
std::vector<Eigen::Triplet<Target>> entries_of(const Operator<S>& op) {
  std::vector<Eigen::Triplet<Target>> entries;
  op.model().for_each_entry(
      [&](Index i, Index j, S value) { entries.emplace_back(int(i), int(j), Target(value)); });
  return entries;
}

/// The adjusted matrix, stored as A is if it can be.
template <Number S>
Operator<S> adjusted(const Operator<S>& op, const Adjustment<S>& change) {
  using Real = RealOf<S>;
  const Selection& cols = change.cols;
  if (const DenseStorage<S>* dense = op.model().dense()) {
    const DenseStorage<S> source = dense->column_major();
    Matrix<S> a = allocate<S>(change.height(), cols.size());
    for_each_block(a.cols(), 1, streaming_workers(a.size()), [&](Block column) {
      const Index j = column.offset;
      const auto whole = source.stored().col(cols.at(j));
      a.col(j) = change.measured(whole);
      // All that is left of a column within the projected span is rounding.
      const bool spanned =
          change.projection.rank() > 0 &&
          energy<S>(a.col(j)) < square(threshold::rounding_units * epsilon<S>) *
                                    energy<S>(change.rows.template gather<S>(whole));
      a.col(j) *= Real(spanned ? 0 : cols.factors(j));
    });
    return as_operator(std::move(a));
  }
  if (!op.model().sparse_entries() || change.projection.rank() > 0) {
    return as_operator(AdjustedOperator<S>{op, std::make_shared<const Adjustment<S>>(change)});
  }
  const auto places = [](const Selection& selection, Index length) {
    std::vector<int> place(std::size_t(length), -1);
    for (Index i = 0; i < selection.size(); ++i) place[std::size_t(selection.at(i))] = int(i);
    return place;
  };
  const std::vector<int> row_places = places(change.rows, op.rows());
  const std::vector<int> col_places = places(cols, op.cols());
  std::vector<Eigen::Triplet<S>> entries;
  op.model().for_each_entry([&](Index row, Index col, S value) {
    const int i = row_places[std::size_t(row)];
    const int j = col_places[std::size_t(col)];
    if (i >= 0 && j >= 0)
      entries.emplace_back(i, j, value * Real(change.rows.factors(i) * cols.factors(j)));
  });
  return from_entries<S>(change.height(), cols.size(), entries);
}

/// `prepare`, for a matrix that has become an operator.
template <Number S>
System<S> prepare_operator(const Operator<S>& op, const PrepareOptions& options) {
  const DenseStorage<S>* dense = op.model().dense();
  return dense != nullptr ? matrix_system(*dense, options) : operator_system(op, options);
}

}  // namespace oamp::detail
