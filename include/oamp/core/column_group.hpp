#pragma once

#include <array>
#include <cstddef>

#include <oamp/core/lanes.hpp>

namespace oamp::detail {

/// One pass down a few columns that takes their inner products with a vector and, in the same
/// loop, adds multiples of other (or the same) columns to `Sums` vectors. Memory then streams
/// while cached data is in use, which two matrix-vector products cannot arrange.
template <Number S, std::size_t Sums>
struct ColumnGroup {
  static constexpr std::size_t width = is_complex<S> ? 4 : 8;

  std::array<const S*, width> dotted;              ///< Columns to take inner products of.
  std::array<const S*, width> summed;              ///< Columns to add up.
  std::array<std::array<S, width>, Sums> factors;  ///< Their factors in each sum.

  /// Returns dotted[k]^H u, and adds factors[i][k] summed[k] to sums[i], over `rows` entries.
  std::array<S, width> pass(Index rows, const S* u, std::array<S*, Sums> sums) const {
    std::array<S, width> dots{};
    Index packed = 0;
    if constexpr (Vector::width >= axes<S>) {
      packed = rows - rows % (Vector::width / axes<S>);
      dots = pass_lanes(axes<S> * packed, u, sums);
    }
    for (Index row = packed; row < rows; ++row) {
      for (std::size_t k = 0; k < width; ++k) {
        dots[k] += Eigen::numext::conj(dotted[k][row]) * u[row];
        for (std::size_t i = 0; i < Sums; ++i) sums[i][row] += factors[i][k] * summed[k][row];
      }
    }
    return dots;
  }

 private:
  using Real = RealOf<S>;
  using Vector = Lanes<Real>;
  /// What multiplies 1 and, for complex numbers, i. The loop then needs real products only.
  using Parts = std::array<Vector, std::size_t{axes<S>}>;

  static Vector load(const S* values, Index offset) {
    return Vector::load(reinterpret_cast<const Real*>(values) + offset);
  }

  [[gnu::flatten]] std::array<S, width> pass_lanes(Index reals, const S* u,
                                                   std::array<S*, Sums> sums) const {
    const std::array<const S*, width> ahead = dotted;
    const std::array<const S*, width> behind = summed;
    std::array<Parts, width> partial{};
    std::array<std::array<Parts, width>, Sums> factor;
    unrolled<width>([&](std::size_t k) {
      unrolled<Sums>([&](std::size_t i) {
        factor[i][k][0] = std::real(factors[i][k]);
        if constexpr (is_complex<S>) factor[i][k][1] = std::imag(factors[i][k]);
      });
    });
    for (Index offset = 0; offset < reals; offset += Vector::width) {
      Parts weight{load(u, offset)};
      if constexpr (is_complex<S>) weight[1] = -weight[0].times_i();
      std::array<Parts, Sums> total;
      unrolled<Sums>([&](std::size_t i) { total[i][0] = load(sums[i], offset); });
      unrolled<width>([&](std::size_t k) {
        const Vector next = load(ahead[k], offset).held();
        const Vector column = load(behind[k], offset).held();
        unrolled<axes<S>>([&](std::size_t part) {
          partial[k][part].add_product(weight[part], next);
          unrolled<Sums>(
              [&](std::size_t i) { total[i][part].add_product(factor[i][k][part], column); });
        });
      });
      unrolled<Sums>([&](std::size_t i) {
        if constexpr (is_complex<S>) total[i][0] += total[i][1].times_i();
        total[i][0].store(reinterpret_cast<Real*>(sums[i]) + offset);
      });
    }
    std::array<S, width> dots;
    unrolled<width>([&](std::size_t k) {
      dots[k] = partial[k][0].sum();
      if constexpr (is_complex<S>) dots[k].imag(partial[k][1].sum());
    });
    return dots;
  }
};

}  // namespace oamp::detail
