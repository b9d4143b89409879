#pragma once

#include <Eigen/SparseCore>
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/random.hpp>

namespace oamp {

/// A matrix with `per_column` Gaussian entries of variance 1 / per_column in each column, in rows
/// chosen at random.
template <Number S = double>
Eigen::SparseMatrix<S> sparse_matrix(Index rows, Index cols, Index per_column, Random& random) {
  constexpr Index most = std::numeric_limits<int>::max();
  if (detail::require_count("per_column", per_column) > detail::require_count("rows", rows)) {
    detail::reject("per_column must be at most rows = ", rows, ", but is ", per_column);
  }
  if (rows > most || detail::require_count("cols", cols) > most / per_column) {
    detail::reject("rows and cols * per_column must be at most ", most, ", but are ", rows, " and ",
                   cols, " * ", per_column);
  }
  Eigen::SparseMatrix<S> a(rows, cols);
  a.reserve(cols * per_column);
  const auto deviation = static_cast<RealOf<S>>(std::sqrt(detail::ratio(1, per_column)));
  std::vector<Index> chosen;
  for (Index j = 0; j < cols; ++j) {
    // Floyd's sampling takes one draw for each entry, however many rows there are.
    chosen.clear();
    for (Index last = rows - per_column; last < rows; ++last) {
      const Index row = random.below(last + 1);
      const auto place = std::lower_bound(chosen.begin(), chosen.end(), row);
      if (place != chosen.end() && *place == row) {
        chosen.push_back(last);
      } else {
        chosen.insert(place, row);
      }
    }
    a.startVec(j);
    for (const Index row : chosen) a.insertBack(row, j) = deviation * random.normal<S>();
  }
  a.finalize();
  return a;
}

}  // namespace oamp
