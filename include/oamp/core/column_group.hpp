#pragma once

#include <array>
#include <cstddef>

#include <oamp/core/types.hpp>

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
    using Packet = typename Eigen::internal::packet_traits<S>::type;
    constexpr Index lanes = Eigen::internal::packet_traits<S>::size;
    std::array<S, width> dots{};
    const Index packed = rows - rows % lanes;
    pass_rows<Packet, lanes>(0, packed, u, sums, dots);
    if (packed < rows) pass_rows<S, 1>(packed, rows, u, sums, dots);
    return dots;
  }

 private:
  // C arrays, because std::array would drop the alignment attribute of a packet type.
  // NOLINTBEGIN(*-avoid-c-arrays)
  template <class Packet, Index Lanes>
  void pass_rows(Index begin, Index end, const S* u, std::array<S*, Sums> sums,
                 std::array<S, width>& dots) const {
    namespace simd = Eigen::internal;
    const std::array<const S*, width> ahead = dotted;
    const std::array<const S*, width> behind = summed;
    Packet partial[width];
    Packet factor[Sums][width];
    for (std::size_t k = 0; k < width; ++k) {
      partial[k] = simd::pset1<Packet>(S(0));
      for (std::size_t i = 0; i < Sums; ++i) factor[i][k] = simd::pset1<Packet>(factors[i][k]);
    }
    for (Index row = begin; row < end; row += Lanes) {
      const Packet weight = simd::pconj(simd::ploadu<Packet>(u + row));
      Packet total[Sums];
#pragma GCC unroll 2
      for (std::size_t i = 0; i < Sums; ++i) total[i] = simd::ploadu<Packet>(sums[i] + row);
#pragma GCC unroll 8
      for (std::size_t k = 0; k < width; ++k) {
        partial[k] = simd::pmadd(weight, simd::ploadu<Packet>(ahead[k] + row), partial[k]);
        const Packet column = simd::ploadu<Packet>(behind[k] + row);
#pragma GCC unroll 2
        for (std::size_t i = 0; i < Sums; ++i)
          total[i] = simd::pmadd(factor[i][k], column, total[i]);
      }
#pragma GCC unroll 2
      for (std::size_t i = 0; i < Sums; ++i) simd::pstoreu(sums[i] + row, total[i]);
    }
    for (std::size_t k = 0; k < width; ++k)
      dots[k] += Eigen::numext::conj(simd::predux(partial[k]));
  }
  // NOLINTEND(*-avoid-c-arrays)
};

}  // namespace oamp::detail
