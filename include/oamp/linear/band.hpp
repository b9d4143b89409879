#pragma once

#include <Eigen/SparseCore>
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include <oamp/core/types.hpp>

namespace oamp::detail {

/// An order of the rows of a sparse A in which A A^H is banded, and the shape of that band. A
/// Cholesky factor stays within it, so its cost is known before A A^H is formed.
class Band {
  using Indices = Eigen::Matrix<Index, Eigen::Dynamic, 1>;

 public:
  /// Cuthill and McKee's order: rows that share a column are visited breadth first. Empty as soon
  /// as a factorisation would take more than `most_operations`.
  template <Number S>
  static std::optional<Band> of(const Eigen::SparseMatrix<S>& a, double most_operations) {
    using Entry = typename Eigen::SparseMatrix<S>::InnerIterator;
    const Eigen::SparseMatrix<S> turned = a.transpose();
    Band band(a.rows());
    Eigen::Array<bool, Eigen::Dynamic, 1> column_seen = decltype(column_seen)::Zero(a.cols());
    Index reached = 0;
    const auto reach = [&](Index row) {
      if (band.places_(row) >= 0) return;
      band.places_(row) = reached;
      band.order_(reached++) = row;
    };
    for (Index start = 0, k = 0; start < a.rows(); ++start) {
      for (reach(start); k < reached; ++k) {
        for (Entry column(turned, band.order_(k)); column; ++column) {
          if (std::exchange(column_seen(column.index()), true)) continue;
          for (Entry row(a, column.index()); row; ++row) reach(row.index());
        }
        band.starts_(k + 1) = band.starts_(k) + reached - k;
        band.operations_ += square(double(reached - k)) / 2;
        if (band.operations_ > most_operations) return std::nullopt;
      }
    }
    return band;
  }

  [[nodiscard]] Index size() const { return order_.size(); }
  [[nodiscard]] Index entries() const { return starts_(size()); }
  /// The products in one factorisation.
  [[nodiscard]] double operations() const { return operations_; }
  /// The row of A at each place.
  [[nodiscard]] const Indices& order() const { return order_; }

  /// The lower half of A A^H, column by column from the diagonal down.
  template <Number S>
  [[nodiscard]] Vector<S> gram(const Eigen::SparseMatrix<S>& a) const {
    using Entry = typename Eigen::SparseMatrix<S>::InnerIterator;
    Vector<S> lower = Vector<S>::Zero(entries());
    for (Index j = 0; j < a.cols(); ++j) {
      for (Entry first(a, j); first; ++first) {
        const Index k = places_(first.index());
        for (Entry second(a, j); second; ++second) {
          const Index below = places_(second.index()) - k;
          if (below >= 0)
            lower(starts_(k) + below) += second.value() * Eigen::numext::conj(first.value());
        }
      }
    }
    return lower;
  }

  /// For each row, its diagonal entry and the sum of the moduli of all its entries.
  template <Number S>
  [[nodiscard]] std::pair<Vector<double>, Vector<double>> row_sizes(const Vector<S>& lower) const {
    const Vector<double> diagonal = lower(starts_.head(size())).real();
    Vector<double> sums = diagonal;
    for (Index k = 0; k < size(); ++k) {
      const auto sizes = below(lower, k).cwiseAbs2().cwiseSqrt();
      sums(k) += sizes.sum();
      sums.segment(k + 1, sizes.size()) += sizes;
    }
    return {diagonal, sums};
  }

  /// w^H G w.
  template <Number S>
  [[nodiscard]] double quadratic_form(const Vector<S>& lower, const Vector<S>& w) const {
    double sum = 0;
    for (Index k = 0; k < size(); ++k) {
      const S rest = w.segment(k + 1, width(k)).dot(below(lower, k));
      sum += std::real(lower(starts_(k))) * std::norm(w(k)) + 2 * std::real(rest * w(k));
    }
    return sum;
  }

  /// L D L^H = G + shift, for a positive shift. `factor` gets L, with 1 / D on its diagonal.
  /// Whole columns vectorise, which makes it several times faster than a general sparse factor.
  template <Number S>
  void factorise(const Vector<S>& lower, double shift, Vector<S>& factor) const {
    // The fill of a cyclic band dies away, and would end in slow subnormal numbers.
    constexpr double negligible = square(square(epsilon<S>));
    factor = lower;
    for (Index k = 0; k < size(); ++k) {
      const double pivot = std::max(std::real(factor(starts_(k))), 0.0) + shift;
      factor(starts_(k)) = 1 / pivot;
      auto column = below(factor, k);
      column *= 1 / pivot;
      for (Index j = 0; j < column.size(); ++j) {
        if (Eigen::numext::abs2(column(j)) < negligible) {
          column(j) = 0;
        } else {
          const Index rest = column.size() - j;
          factor.segment(starts_(k + 1 + j), rest) -=
              (pivot * Eigen::numext::conj(column(j))) * column.tail(rest);
        }
      }
    }
  }

  /// In place, and in the band's order.
  template <Number S>
  void solve(const Vector<S>& factor, VectorRef<S> w) const {
    for (Index k = 0; k < size(); ++k) w.segment(k + 1, width(k)) -= S(w(k)) * below(factor, k);
    for (Index k = size() - 1; k >= 0; --k) {
      w(k) =
          std::real(factor(starts_(k))) * w(k) - below(factor, k).dot(w.segment(k + 1, width(k)));
    }
  }

 private:
  explicit Band(Index size)
      : order_(size), places_(Indices::Constant(size, -1)), starts_(Indices::Zero(size + 1)) {}

  /// How many entries column k has below the diagonal, and those entries.
  [[nodiscard]] Index width(Index k) const { return starts_(k + 1) - starts_(k) - 1; }
  template <Dense Values>
  [[nodiscard]] Eigen::VectorBlock<Values> below(Values& values, Index k) const {
    return values.segment(starts_(k) + 1, width(k));
  }

  Indices order_;
  Indices places_;  // of each row of A
  Indices starts_;  // of each column of the band
  double operations_ = 0;
};

}  // namespace oamp::detail
