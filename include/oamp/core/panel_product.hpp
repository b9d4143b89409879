#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include <oamp/core/lanes.hpp>

// A matrix product on one thread, with no allocation. A few rows of the left factor are copied to
// a panel that stays in the first cache, and the right factor is read in place. The next panel is
// fetched during the arithmetic, so a product with few columns waits for memory only once.

namespace oamp::detail {

/// A factor of a product: a column-major array, perhaps transposed, perhaps conjugated.
template <Number S>
struct Operand {
  const S* data;
  Index stride;
  bool transposed = false;
  bool conjugated = false;

  [[nodiscard]] Index row_step() const { return transposed ? stride : 1; }
  [[nodiscard]] Index column_step() const { return transposed ? 1 : stride; }
  [[nodiscard]] const S* at(Index row, Index column) const {
    return data + row * row_step() + column * column_step();
  }
  [[nodiscard]] Operand from(Index row, Index column) const {
    return {at(row, column), stride, transposed, conjugated};
  }
};

constexpr Index parts_of(Index total, Index part) { return (total + part - 1) / part; }

inline constexpr Index cache_line_bytes = 64;

/// Asks for some bytes to be brought to the second cache.
inline void prefetch_bytes([[maybe_unused]] const void* start, [[maybe_unused]] Index bytes) {
#ifdef __GNUC__
  const char* const first = static_cast<const char*>(start);
  for (Index at = 0; at < bytes; at += cache_line_bytes) __builtin_prefetch(first + at, 0, 2);
  __builtin_prefetch(first + bytes - 1, 0, 2);
#endif
}

/// Prefetches a block, evenly over some steps. A burst would stall the arithmetic.
class Lookahead {
 public:
  Lookahead() = default;

  /// The first `rows` x `columns` entries of `block`.
  template <Number S>
  Lookahead(const Operand<S>& block, Index rows, Index columns, Index steps)
      : data_(reinterpret_cast<const char*>(block.data)),
        stride_(block.stride * Index{sizeof(S)}),
        run_bytes_((block.transposed ? columns : rows) * Index{sizeof(S)}),
        runs_(block.transposed ? rows : columns),
        steps_(steps) {}

  void step() {
    for (credit_ += runs_; credit_ > 0 && done_ < runs_; credit_ -= steps_) {
      prefetch_bytes(data_ + stride_ * done_++, run_bytes_);
    }
  }

 private:
  const char* data_ = nullptr;
  Index stride_ = 0;
  Index run_bytes_ = 0;
  Index runs_ = 0;
  Index steps_ = 0;
  Index done_ = 0;
  Index credit_ = 0;
};

/// The arithmetic, which is real for complex numbers too: l r = l Re(r) + (i l) Im(r), so a panel
/// holds each column followed by i times it.
template <std::floating_point Real>
struct LeftPanel {
  using Pack = Lanes<Real>;
  /// The sums of a tile, `registers` x `tile_columns`, take three quarters of the registers.
  static constexpr std::size_t registers = EIGEN_ARCH_DEFAULT_NUMBER_OF_REGISTERS >= 32 ? 4 : 2;
  static constexpr std::size_t tile_columns = 6;
  static constexpr Index tile_rows = Index{registers} * Pack::width;
  /// Runs of fewer cache lines are slow to fetch.
  static constexpr Index height = std::max(tile_rows, 4 * cache_line_bytes / Index{sizeof(Real)});
  /// Terms between two steps of the lookahead.
  static constexpr Index stretch = 8;
  /// The deepest panel that a first cache of 32 KiB holds.
  static constexpr Index most_depth = 32768 / (height * Index{sizeof(Real)});

  /// What a panel is multiplied with, and where that goes, all counted in real numbers.
  struct Sweep {
    Index rows, depth, columns;
    const Real* right;
    Index right_stride;
    std::array<Index, 2> right_steps;  ///< From one term of a sum to the next, in turns.
    Real* out;
    Index out_stride;
    Real sign;
    bool overwrite;
  };

  /// About how often `multiply` steps its lookahead.
  static constexpr Index steps(const Sweep& sweep) {
    return parts_of(sweep.rows, tile_rows) * parts_of(sweep.depth, stretch) *
           parts_of(sweep.columns, Index{tile_columns});
  }

  void multiply(const Sweep& sweep, Lookahead ahead) const {
    for (Index first = 0; first < sweep.columns; first += Index{tile_columns}) {
      if (sweep.columns - first > 4) {
        multiply_columns<tile_columns>(sweep, first, ahead);
      } else if (sweep.columns - first > 2) {
        multiply_columns<4>(sweep, first, ahead);
      } else {
        multiply_columns<2>(sweep, first, ahead);
      }
    }
  }

  alignas(64) std::array<Real, std::size_t{height * most_depth}> values;

 private:
  template <std::size_t Columns>
  void multiply_columns(const Sweep& sweep, Index first, Lookahead& ahead) const {
    Index top = 0;
    for (; sweep.rows - top > tile_rows / 2; top += tile_rows) {
      multiply_tile<registers, Columns>(sweep, top, first, ahead);
    }
    if (top < sweep.rows) multiply_tile<registers / 2, Columns>(sweep, top, first, ahead);
  }

  template <std::size_t Registers, std::size_t Columns>
  [[gnu::flatten, gnu::noinline]] void multiply_tile(const Sweep& sweep, Index top, Index first,
                                                     Lookahead& ahead) const {
    constexpr std::size_t width = Pack::width;
    const Index columns = std::min(Index{Columns}, sweep.columns - first);
    const Index rows = std::min(Index{Registers * width}, sweep.rows - top);
    Real* const out = sweep.out + top + first * sweep.out_stride;
    // A column past the end repeats the last one, and is not stored.
    const auto right = tabulate<Columns>([&](std::size_t j) {
      return sweep.right +
             (first + std::min(static_cast<Index>(j), columns - 1)) * sweep.right_stride;
    });
    for (Index j = 0; j < columns; ++j) {
      prefetch_bytes(out + j * sweep.out_stride, rows * Index{sizeof(Real)});
    }
    auto sums = tabulate<Columns * Registers>([](std::size_t) { return Pack(); });
    auto [step, next_step] = sweep.right_steps;
    const Real* left = values.data();
    for (Index remaining = sweep.depth, term = 0; remaining > 0; remaining -= stretch) {
      ahead.step();
      const Real* const end = left + std::min(stretch, remaining) * height;
      do {
        const auto column = tabulate<Registers>(
            [&](std::size_t i) { return Pack::load(left + top + i * width).held(); });
        unrolled<Columns>([&](std::size_t j) {
          const Pack factor(right[j][term]);
          unrolled<Registers>(
              [&](std::size_t i) { sums[j * Registers + i].add_product(column[i], factor); });
        });
        term += step;
        std::swap(step, next_step);
        left += height;
      } while (left != end);
    }

    if (columns == Index{Columns} && rows == Index{Registers * width}) {
      const Sweep own = sweep;  // which the stores cannot alias
      return unrolled<Columns>([&](std::size_t j) {
        Real* const column = out + static_cast<Index>(j) * own.out_stride;
        unrolled<Registers>(
            [&](std::size_t i) { store(sums[j * Registers + i], own, column + i * width); });
      });
    }
    std::array<Real, Columns * Registers * width> tile;
    unrolled<Columns * Registers>([&](std::size_t i) { sums[i].store(&tile[i * width]); });
    store_edge(tile.data(), Index{Registers * width}, rows, columns, sweep, out);
  }

  static void store(const Pack& sum, const Sweep& sweep, Real* out) {
    Pack total = sweep.overwrite ? Pack() : Pack::load(out);
    total.add_product(sum, sweep.sign);
    total.store(out);
  }

  [[gnu::noinline]] static void store_edge(const Real* tile, Index stride, Index rows,
                                           Index columns, Sweep sweep, Real* out) {
    for (Index j = 0; j < columns; ++j, tile += stride, out += sweep.out_stride) {
      Index i = 0;
      for (; i + Pack::width <= rows; i += Pack::width) {
        store(Pack::load(tile + i), sweep, out + i);
      }
      for (; i < rows; ++i) out[i] = (sweep.overwrite ? 0 : out[i]) + sweep.sign * tile[i];
    }
  }
};

// g++ 12 warns about the placeholder operands in its own AVX-512 shuffles.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
/// Copies the first `rows` x `depth` entries of `left`, for a right factor that may be conjugated.
template <Number S>
[[gnu::flatten, gnu::noinline]] void fill_panel(LeftPanel<RealOf<S>>& panel, Operand<S> left,
                                                Index rows, Index depth, bool right_conjugated) {
  namespace simd = Eigen::internal;
  using Packet = typename simd::packet_traits<S>::type;
  constexpr int width = simd::packet_traits<S>::size;
  constexpr Index height = LeftPanel<RealOf<S>>::height / axes<S>;
  S* const values = reinterpret_cast<S*>(panel.values.data());
  const auto put = [&](Index i, Index k, auto entries) {
    S* const target = values + k * axes<S> * height + i;
    if constexpr (is_complex<S>) {
      if (left.conjugated) entries = simd::pconj(entries);
      simd::pstoreu(target + height, right_conjugated ? simd::pconj(simd::pcplxflip(entries))
                                                      : simd::pcplxflip(simd::pconj(entries)));
    }
    simd::pstoreu(target, entries);
  };
  if (rows < height) std::fill_n(panel.values.data(), depth * axes<S> * axes<S> * height, 0);

  const Index packed_rows = rows - rows % width;
  const Index packed_depth = left.transposed ? depth - depth % width : depth;
  if (left.transposed) {
    for (Index i = 0; i < packed_rows; i += width) {
      for (Index k = 0; k < packed_depth; k += width) {
        simd::PacketBlock<Packet, width> block;
        unrolled<width>([&](std::size_t j) {
          block.packet[j] = simd::ploadu<Packet>(left.at(i + static_cast<Index>(j), k));
        });
        if constexpr (width > 1) simd::ptranspose(block);
        unrolled<width>([&](std::size_t j) { put(i, k + static_cast<Index>(j), block.packet[j]); });
      }
    }
  } else {
    for (Index k = 0; k < depth; ++k) {
      for (Index i = 0; i < packed_rows; i += width) put(i, k, simd::ploadu<Packet>(left.at(i, k)));
    }
  }
  for (Index i = 0; i < rows; ++i) {
    for (Index k = i < packed_rows ? packed_depth : 0; k < depth; ++k) put(i, k, *left.at(i, k));
  }
}
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

/// A size up to `most`, in whole units, that cuts `total` evenly into the fewest parts.
constexpr Index even_part(Index total, Index most, Index unit) {
  return std::min(most, parts_of(parts_of(total, parts_of(total, most)), unit) * unit);
}

/// What a product does with its destination.
enum class Update { assign, add, subtract };

/// The entries of a product that are wanted. Others may be spoilt.
enum class Wanted { all, lower };

/// out (=, +=, -=) left right, where each sum has `depth` terms. Nothing may be empty.
template <Number S>
void multiply_by_panels(MatrixRef<S> out, Update update, Operand<S> left, Operand<S> right,
                        Index depth, Wanted wanted) {
  using Real = RealOf<S>;
  constexpr Index reals = axes<S>;
  constexpr Index height = LeftPanel<Real>::height / reals;
  constexpr auto tile = Index{LeftPanel<Real>::tile_columns};
  // So much of `right` stays in the second cache while all the panels pass.
  constexpr Index cached_entries = 400'000 / Index{sizeof(S)};
  constexpr Index most_terms = LeftPanel<Real>::most_depth / reals;
  const Index slice = even_part(out.cols(), cached_entries / most_terms / tile * tile, tile);
  // With few columns the copy takes much of the time, and is quicker if its source fits in the
  // first cache too.
  const Index layer =
      even_part(depth, slice <= 4 * tile ? most_terms / 2 : most_terms, Lanes<Real>::width);
  // Following `left` as it is stored is quicker, if `right` need not then leave the cache.
  const bool along_rows = left.transposed && depth * slice <= cached_entries;
  const Index step = reals * right.row_step();
  LeftPanel<Real> panel;
  for (Index j = 0; j < out.cols(); j += slice) {
    const Index top = wanted == Wanted::lower ? j : 0;
    const auto after = [&](Index i, Index k) {
      if (along_rows) {
        return k + layer < depth ? std::pair(i, k + layer) : std::pair(i + height, Index{0});
      }
      return i + height < out.rows() ? std::pair(i + height, k) : std::pair(top, k + layer);
    };
    for (Index i = top, k = 0; i < out.rows() && k < depth;) {
      const Index rows = std::min(height, out.rows() - i);
      const Index terms = std::min(layer, depth - k);
      const Index end = wanted == Wanted::lower ? std::min(i + rows, out.cols()) : out.cols();
      const typename LeftPanel<Real>::Sweep sweep{
          .rows = reals * rows,
          .depth = reals * terms,
          .columns = std::min(slice, end - j),
          .right = reinterpret_cast<const Real*>(right.at(k, j)),
          .right_stride = reals * right.column_step(),
          .right_steps = {is_complex<S> ? 1 : step, is_complex<S> ? step - 1 : step},
          .out = reinterpret_cast<Real*>(&out(i, j)),
          .out_stride = reals * out.outerStride(),
          .sign = Real(update == Update::subtract ? -1 : 1),
          .overwrite = update == Update::assign && k == 0};
      const auto [next_i, next_k] = after(i, k);
      Lookahead ahead;
      if (next_i < out.rows() && next_k < depth) {
        ahead = {left.from(next_i, next_k), std::min(height, out.rows() - next_i),
                 std::min(layer, depth - next_k), LeftPanel<Real>::steps(sweep)};
      }
      fill_panel(panel, left.from(i, k), rows, terms, right.conjugated);
      panel.multiply(sweep, ahead);
      i = next_i;
      k = next_k;
    }
  }
}

}  // namespace oamp::detail
