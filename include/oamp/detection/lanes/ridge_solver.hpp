#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <oamp/detection/lanes/algebra.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>

namespace oamp::detail::mimo {

/// Solves (G + diag(ridge)) x = b, and finds the diagonal of the inverse. G is the real form of the
/// Gram matrix, in which unknown `stream * axes + axis` is one axis of one symbol.
///
/// With G + diag(ridge) = L L^T, the inverse is U U^T for U = L^-T. U is what the elimination makes
/// of an identity stacked under the matrix, so one loop over tiles yields both: L below the
/// diagonal and U on and above it. That takes n^3 / 3 multiply-adds.
template <std::floating_point Real>
class RidgeSolver {
  using L = Lanes<Real>;

 public:
  /// One unknown: the caller sets the first two fields and `solve` the others.
  struct Row {
    L ridge = Real(1);
    L right_side;
    L solution;
    L inverse_diagonal;
  };

  /// Takes the Gram matrix and returns the rows to fill in.
  std::span<Row> prepare(const NormalEquations<Real>& equations) {
    const std::size_t unknowns = equations.streams() * equations.axes();
    if (version_ != equations.version()) {
      version_ = equations.version();
      tiles_ = (unknowns + tile_size - 1) / tile_size;
      // Spare rows and columns belong to an identity matrix.
      rows_.assign(tiles_ * tile_size, Row{});
      factors_.resize(tiles_ * tiles_);
      gram_.resize(tiles_ * (tiles_ + 1) / 2);
      copy_real_form(equations);
    }
    return std::span(rows_).first(unknowns);
  }

  void solve() {
    for (std::size_t j = 0; j < tiles_; ++j) eliminate(j);
    multiply_by_inverse();
  }

  /// After `solve`: log det(I + diag(ridge)^-1 G).
  [[nodiscard]] L log_determinant() {
    L sum;
    for (std::size_t j = 0; j < tiles_; ++j) {
      // A ridge is above the rounding of G, so the product of a tile's ratios cannot underflow.
      L product = Real(1);
      for (std::size_t c = 0; c < tile_size; ++c) {
        const L& gain = factor(j, j)[c][c];
        product *= rows_[j * tile_size + c].ridge * gain * gain;
      }
      sum -= log(product);
    }
    return sum;
  }

 private:
  Tile<Real>& gram(std::size_t i, std::size_t j) { return gram_[j * (2 * tiles_ - j - 1) / 2 + i]; }
  Tile<Real>& factor(std::size_t i, std::size_t j) { return factors_[i * tiles_ + j]; }

  void copy_real_form(const NormalEquations<Real>& equations) {
    const auto at = [&](std::size_t i, std::size_t j) -> L& {
      return gram(i / tile_size, j / tile_size)[j % tile_size][i % tile_size];
    };
    for (std::size_t j = 0; j < tiles_; ++j) gram(tiles_ - 1, j) = {};
    for (std::size_t j = 0; j < equations.streams(); ++j) {
      for (std::size_t i = j; i < equations.streams(); ++i) {
        const ComplexLanes<Real> entry = equations.gram().column(j)[i];
        if (equations.axes() == 1) {
          at(i, j) = entry[0];
          continue;
        }
        at(2 * i, 2 * j) = at(2 * i + 1, 2 * j + 1) = entry[0];
        at(2 * i + 1, 2 * j) = entry[1];
        at(2 * i, 2 * j + 1) = -entry[1];
      }
    }
  }

  /// Minus what the finished columns leave of tile (i, j); U starts at its diagonal.
  OAMP_FLATTENED Tile<Real> negated_remainder(std::size_t i, std::size_t j) {
    const std::size_t first = i < j ? i : 0;
    const auto panel = [&](std::size_t row) {
      return [tiles = &factor(row, first)](std::size_t r, std::size_t k) {
        return tiles[k / tile_size][k % tile_size][r];
      };
    };
    Tile<Real> tile = panel_product<Real>(panel(i), panel(j), (j - first) * tile_size);
    if (i < j) return tile;
    const Tile<Real>& original = gram(i, j);
#pragma GCC unroll 16
    for (std::size_t e = 0; e < tile_size * tile_size; ++e) {
      tile[e / tile_size][e % tile_size] -= original[e / tile_size][e % tile_size];
    }
    return tile;
  }

  /// The same elimination within diagonal tile j. Returns its U.
  Tile<Real> invert_diagonal_tile(std::size_t j) {
    Tile<Real> work = negated_remainder(j, j);
    Tile<Real> upper;
#pragma GCC unroll 4
    for (std::size_t c = 0; c < tile_size; ++c) {
      // The exact pivot is at least the ridge; rounding must not take it lower.
      const L ridge = rows_[j * tile_size + c].ridge;
      const L gain = Real(1) / sqrt(max(ridge - work[c][c], ridge));
      upper[c][c] = Real(1);
#pragma GCC unroll 4
      for (std::size_t r = 0; r < tile_size; ++r) (r <= c ? upper : work)[c][r] *= gain;
#pragma GCC unroll 4
      for (std::size_t later = c + 1; later < tile_size; ++later) {
#pragma GCC unroll 4
        for (std::size_t r = 0; r < tile_size; ++r) {
          if (r <= c) upper[later][r].add_product(upper[c][r], work[c][later]);
          if (r >= later) work[later][r].add_product(work[c][r], work[c][later]);
        }
      }
    }
    return upper;
  }

  /// Finishes tile column j.
  [[gnu::flatten]] void eliminate(std::size_t j) {
    factor(j, j) = invert_diagonal_tile(j);
    Tile<Real> minus_upper;
    for (std::size_t c = 0; c < tile_size; ++c) {
      for (std::size_t r = 0; r <= c; ++r) minus_upper[c][r] = -factor(j, j)[c][r];
    }
    for (std::size_t i = 0; i < tiles_; ++i) {
      if (i == j) continue;
      const Tile<Real> tile = negated_remainder(i, j);
      Tile<Real>& target = factor(i, j);
#pragma GCC unroll 16
      for (std::size_t e = 0; e < tile_size * tile_size; ++e) {
        const std::size_t c = e / tile_size;
        const std::size_t r = e % tile_size;
        L sum = tile[0][r] * minus_upper[c][0];
#pragma GCC unroll 4
        for (std::size_t k = 1; k <= c; ++k) sum.add_product(tile[k][r], minus_upper[c][k]);
        target[c][r] = sum;
      }
    }
  }

  /// x = U (U^T b) and the squared norms of the rows of U, a column of tiles at a time.
  [[gnu::flatten]] void multiply_by_inverse() {
    Row* rows = rows_.data();
    for (std::size_t j = 0; j < tiles_; ++j) {
      std::array<L, tile_size> projection;
      for (std::size_t i = 0; i < (j + 1) * tile_size; ++i) {
        const Tile<Real>& tile = factor(i / tile_size, j);
#pragma GCC unroll 4
        for (std::size_t c = 0; c < tile_size; ++c) {
          projection[c].add_product(tile[c][i % tile_size], rows[i].right_side);
        }
      }
      for (std::size_t i = 0; i < (j + 1) * tile_size; ++i) {
        const Tile<Real>& tile = factor(i / tile_size, j);
        const bool started = i < j * tile_size;
        L solution = started ? rows[i].solution : L();
        L diagonal = started ? rows[i].inverse_diagonal : L();
#pragma GCC unroll 4
        for (std::size_t c = 0; c < tile_size; ++c) {
          solution.add_product(tile[c][i % tile_size], projection[c]);
          diagonal.add_product(tile[c][i % tile_size], tile[c][i % tile_size]);
        }
        rows[i].solution = solution;
        rows[i].inverse_diagonal = diagonal;
      }
    }
  }

  std::uint64_t version_ = 0;
  std::size_t tiles_ = 0;
  std::vector<Row> rows_;
  std::vector<Tile<Real>> gram_, factors_;
};

}  // namespace oamp::detail::mimo
