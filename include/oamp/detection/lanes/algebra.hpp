// The headers in this folder solve a group of problems at once, one in each SIMD lane. Lanes never
// mix, so a problem's result does not depend on its neighbours. Variances are those of one real
// axis.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <vector>

#include <oamp/core/lanes.hpp>
#include <oamp/denoisers/discrete_posterior.hpp>

namespace oamp::detail::mimo {

/// Real and imaginary part.
template <std::floating_point Real>
using ComplexLanes = Coordinates<Real, 2>;

/// Divisors stop here. Problems are scaled to unit size first, so it is a relative floor.
template <std::floating_point Real>
inline constexpr Real negligible = Real(1e-30);

template <std::floating_point Real>
bool any_positive(const Lanes<Real>& score) {
  return (score.values() > 0).any();
}

template <std::floating_point Real>
bool all_positive(const Lanes<Real>& score) {
  return (score.values() > 0).all();
}

/// target = value, in the lanes where `score` is positive.
template <std::floating_point Real>
EIGEN_ALWAYS_INLINE void take_where(const Lanes<Real>& score, Lanes<Real>& target,
                                    const Lanes<Real>& value) {
  target = if_less(Real(0), score, value, target);
}

template <std::floating_point Real>
EIGEN_ALWAYS_INLINE Lanes<Real> squared_magnitude(const ComplexLanes<Real>& z) {
  return z[0] * z[0] + z[1] * z[1];
}

template <std::floating_point Real>
EIGEN_ALWAYS_INLINE ComplexLanes<Real> conjugate(const ComplexLanes<Real>& z) {
  return {z[0], -z[1]};
}

template <std::floating_point Real>
EIGEN_ALWAYS_INLINE ComplexLanes<Real> scaled(const ComplexLanes<Real>& z,
                                              const Lanes<Real>& factor) {
  return {z[0] * factor, z[1] * factor};
}

template <std::floating_point Real>
EIGEN_ALWAYS_INLINE ComplexLanes<Real> negated(const ComplexLanes<Real>& z) {
  return {-z[0], -z[1]};
}

/// See `Lanes::held`.
template <std::floating_point Real>
EIGEN_ALWAYS_INLINE ComplexLanes<Real> held(const ComplexLanes<Real>& z) {
  return {z[0].held(), z[1].held()};
}

/// target = z, without the trip through the stack that copying an array can take.
template <std::floating_point Real>
EIGEN_ALWAYS_INLINE void store(ComplexLanes<Real>& target, const ComplexLanes<Real>& z) {
  target[0] = z[0];
  target[1] = z[1];
}

/// sum + a b. In a loop, pass the factor that does not change as `b`.
template <std::floating_point Real>
EIGEN_ALWAYS_INLINE ComplexLanes<Real> plus_product(ComplexLanes<Real> sum,
                                                    const ComplexLanes<Real>& a,
                                                    const ComplexLanes<Real>& b) {
  sum[0].add_product(a[0], b[0]);
  sum[1].add_product(a[0], b[1]);
  sum[0].add_product(a[1], -b[1]);
  sum[1].add_product(a[1], b[0]);
  return sum;
}

/// A running sum of conj(a) b, kept as four real sums that do not wait for each other.
template <std::floating_point Real>
class InnerProduct {
 public:
  EIGEN_ALWAYS_INLINE void add(const ComplexLanes<Real>& a, const ComplexLanes<Real>& b) {
    real_real_.add_product(a[0], b[0]);
    real_imag_.add_product(a[0], b[1]);
    imag_real_.add_product(a[1], b[0]);
    imag_imag_.add_product(a[1], b[1]);
  }

  [[nodiscard]] EIGEN_ALWAYS_INLINE ComplexLanes<Real> value() const {
    return {real_real_ + imag_imag_, real_imag_ - imag_real_};
  }

 private:
  Lanes<Real> real_real_, real_imag_, imag_real_, imag_imag_;
};

/// The lower triangle of a Hermitian matrix, packed by columns.
template <std::floating_point Real>
class HermitianLanes {
 public:
  void resize(std::size_t size) {
    size_ = size;
    entries_.resize(size * (size + 1) / 2);
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Indexed by row, from j on.
  ComplexLanes<Real>* column(std::size_t j) { return entries_.data() + offset(j); }
  [[nodiscard]] const ComplexLanes<Real>* column(std::size_t j) const {
    return entries_.data() + offset(j);
  }

  [[nodiscard]] const Lanes<Real>& diagonal(std::size_t j) const { return column(j)[j][0]; }

  /// out = A x, for the rows and columns from `first` on.
  [[gnu::flatten]] void multiply(std::size_t first, const ComplexLanes<Real>* x,
                                 ComplexLanes<Real>* out) const {
    const std::size_t n = size_;
    for (std::size_t j = n; j-- > first;) {
      const ComplexLanes<Real>* entries = column(j);
      const ComplexLanes<Real> factor = x[j];
      InnerProduct<Real> upper;
      for (std::size_t i = j + 1; i < n; ++i) {
        const ComplexLanes<Real> entry = held(entries[i]);
        upper.add(entry, held(x[i]));
        store(out[i], plus_product(held(out[i]), entry, factor));
      }
      out[j] = plus_product(upper.value(), {entries[j][0], Real(0)}, factor);
    }
  }

 private:
  [[nodiscard]] std::size_t offset(std::size_t j) const { return j * (2 * size_ - j - 1) / 2; }

  std::size_t size_ = 0;
  std::vector<ComplexLanes<Real>> entries_;
};

/// The cubic work is done in 4 x 4 tiles, whose sums stay in registers.
inline constexpr std::size_t tile_size = 4;

/// Indexed [column][row].
template <std::floating_point Real>
using Tile = std::array<std::array<Lanes<Real>, tile_size>, tile_size>;

/// Entry (i, k) of a matrix with `tile_size` rows.
template <class F, class Real>
concept Panel = std::is_invocable_r_v < Lanes<Real>,
const F&, std::size_t, std::size_t > ;

/// left * right^T, for panels with `depth` columns.
template <std::floating_point Real, Panel<Real> Left, Panel<Real> Right>
OAMP_FLATTENED Tile<Real> panel_product(const Left& left, const Right& right, std::size_t depth) {
#if defined(EIGEN_VECTORIZE_AVX512) || EIGEN_ARCH_ARM64
  constexpr std::size_t columns = tile_size;
#else
  constexpr std::size_t columns = tile_size / 2;  // Sixteen registers hold half a tile.
#endif
  Tile<Real> tile;
#pragma GCC unroll 2
  for (std::size_t first = 0; first < tile_size; first += columns) {
    // Not the tile itself, which a compiler must assume to overlap the panels.
    std::array<std::array<Lanes<Real>, tile_size>, columns> sums;
    for (std::size_t k = 0; k < depth; ++k) {
      const auto lefts = tabulate<tile_size>([&](std::size_t i) { return left(i, k).held(); });
      unrolled<columns>([&](std::size_t j) {
        const Lanes<Real> factor = right(first + j, k).held();
        unrolled<tile_size>([&](std::size_t i) { sums[j][i].add_product(lefts[i], factor); });
      });
    }
    unrolled<columns>([&](std::size_t j) { tile[first + j] = sums[j]; });
  }
  return tile;
}

/// Vectors of `length` numbers that lie `stride` apart in a caller's memory, one for each of
/// `count` problems.
template <class Real>
struct Columns {
  Real* data = nullptr;
  std::size_t length = 0;
  std::size_t stride = 0;
  std::size_t count = 0;
};

/// The reals under columns [first, first + count) of a real or complex Eigen matrix.
template <Dense M>
auto columns_of(M& matrix, Index first, Index count) {
  using S = ScalarOf<M>;
  constexpr bool read_only = std::is_const_v<std::remove_pointer_t<decltype(matrix.data())>>;
  using Real = std::conditional_t<read_only, const RealOf<S>, RealOf<S>>;
  return Columns<Real>{reinterpret_cast<Real*>(matrix.data() + first * matrix.outerStride()),
                       static_cast<std::size_t>(axes<S> * matrix.rows()),
                       static_cast<std::size_t>(axes<S> * matrix.outerStride()),
                       static_cast<std::size_t>(count)};
}

/// Where the numbers of each lane's problem start.
template <std::floating_point Real>
using Starts = std::array<const Real*, std::size_t{Lanes<Real>::width}>;

/// Spare lanes repeat the last column.
template <class Stored, std::floating_point Real = std::remove_const_t<Stored>>
Starts<Real> starts_of(const Columns<Stored>& source) {
  return tabulate<Lanes<Real>::width>([&](std::size_t lane) -> const Real* {
    return source.data + std::min(lane, source.count - 1) * source.stride;
  });
}

/// Calls `put(i, lanes)` with number i of every problem, for i below `length`. Returns the
/// largest magnitude in each lane.
template <std::floating_point Real, std::invocable<std::size_t, Lanes<Real>> Put>
[[gnu::flatten]] Lanes<Real> gather(const Starts<Real> starts, std::size_t length, const Put put) {
  using L = Lanes<Real>;
  constexpr std::size_t width = L::width;
  L largest;
  const auto take = [&](std::size_t i, const L part) {
    put(i, part);
    largest = max(largest, max(part, -part));
  };
  std::size_t first = 0;
  for (; first + width <= length; first += width) {
    std::array<L, width> square;
#pragma GCC unroll 16
    for (std::size_t lane = 0; lane < width; ++lane)
      square[lane] = L::load(starts[lane] + first).held();
    L::transpose(square);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < width; ++i) take(first + i, square[i]);
  }
  for (; first < length; ++first) {
    std::array<Real, width> values{};
    for (std::size_t lane = 0; lane < width; ++lane) values[lane] = starts[lane][first];
    take(first, L::load(values.data()));
  }
  return largest.held();
}

/// The same for the columns of a matrix.
template <class Stored, std::invocable<std::size_t, Lanes<std::remove_const_t<Stored>>> Put>
void gather(const Columns<Stored>& source, const Put& put) {
  gather<std::remove_const_t<Stored>>(starts_of(source), source.length, put);
}

/// Sets number i of every column from `get(i)`.
template <std::floating_point Real, std::invocable<std::size_t> Get>
[[gnu::flatten]] void scatter(const Columns<Real> target, const Get& get) {
  constexpr std::size_t width = Lanes<Real>::width;
  std::size_t first = 0;
  for (; first + width <= target.length; first += width) {
    std::array<Lanes<Real>, width> square;
    for (std::size_t i = 0; i < width; ++i) square[i] = get(first + i);
    Lanes<Real>::transpose(square);
    for (std::size_t lane = 0; lane < target.count; ++lane) {
      square[lane].store(target.data + lane * target.stride + first);
    }
  }
  for (; first < target.length; ++first) {
    const auto values = get(first).values();
    for (std::size_t lane = 0; lane < target.count; ++lane) {
      target.data[lane * target.stride + first] = values.data()[lane];
    }
  }
}

}  // namespace oamp::detail::mimo
