#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include <oamp/core/parallel.hpp>
#include <oamp/operators/kernels/complex_lanes.hpp>

// The power-of-two butterfly network under the Fourier, cosine and Hadamard transforms.
//
// The entries form a binary tree: a level of butterflies splits node b into nodes 2b and 2b + 1,
// its two halves. Nothing is ever reordered. The last levels lie within a register, so a tile of
// width x width entries is transposed before them, and is left that way. The adjoint runs the same
// network backwards.
//
// A `Rule` says where the entries are and what a butterfly does:
//     Value load(Index at);  void store(Index at, Value);  static void transpose(Tile&);
//     Twiddle twiddle(Index node);                               one node in every lane
//     Twiddle lane_twiddle(Index tile, int level, Index child);  a node of its own in each lane
//     static void butterfly<Adjoint>(Value& low, Value& high, Twiddle);
//     void finish<Adjoint>(Tile&, Index tile);                   after the last level
namespace oamp::detail {

constexpr int log2_of(Index power_of_two) {
  return std::countr_zero(static_cast<std::uint64_t>(power_of_two));
}

constexpr bool is_power_of_two(Index size) {
  return std::has_single_bit(static_cast<std::uint64_t>(size));
}

/// Where the network leaves leaf `leaf` of a tree of `size` leaves.
constexpr Index tiled_position(Index leaf, Index size, Index width) {
  if (size < width * width) return leaf;
  return leaf - leaf % (width * width) + leaf % width * width + leaf / width % width;
}

/// The entries [offset, offset + size), which are node `id` of the tree.
struct Node {
  Index offset = 0;
  Index size = 0;
  Index id = 0;

  /// Descendant `i` of those that have `length` entries.
  [[nodiscard]] Node part(Index length, Index i) const {
    return {offset + i * length, length, (id << (log2_of(size) - log2_of(length))) + i};
  }
};

/// `Levels` levels of butterflies among values in registers; `twiddle(level, child)` is a node's.
template <class Rule, bool Adjoint, int Levels, class Values, class Twiddles>
OAMP_FLATTENED void butterflies(Values& values, const Twiddles& twiddle) {
  if constexpr (Levels > 0) {
    constexpr std::size_t pairs = std::size_t{1} << (Levels - 1);
    unrolled<Levels>([&](std::size_t step) {
      const std::size_t level = Adjoint ? Levels - 1 - step : step;
      const std::size_t half = pairs >> level;
      unrolled<pairs>([&](std::size_t pair) {
        const std::size_t low = pair + pair / half * half;
        Rule::template butterfly<Adjoint>(values[low], values[low + half],
                                          twiddle(level, pair / half));
      });
    });
  }
}

/// `Levels` levels of one node, for the entries `columns` of each of the resulting parts.
template <bool Adjoint, int Levels, class Rule>
[[gnu::flatten]] void butterfly_pass(const Rule rule, Node node, Block columns) {
  constexpr std::size_t radix = std::size_t{1} << Levels;
  const auto twiddles = tabulate<radix - 1>([&](std::size_t i) {  // level l starts at 2^l - 1
    const auto level = std::bit_width(i + 1) - 1;
    return rule.twiddle(((node.id - 1) << level) + static_cast<Index>(i) + 1);
  });
  const Index stride = node.size >> Levels;
  const Index begin = node.offset + columns.offset;
  for (Index at = begin; at < begin + columns.size; at += Rule::width) {
    auto values = tabulate<radix>([&](std::size_t i) { return rule.load(at + Index(i) * stride); });
    butterflies<Rule, Adjoint, Levels>(values, [&](std::size_t level, std::size_t child) {
      return twiddles[(std::size_t{1} << level) - 1 + child];
    });
    unrolled<radix>([&](std::size_t i) { rule.store(at + Index(i) * stride, values[i]); });
  }
}

/// Every remaining level of a node of width x width entries.
template <bool Adjoint, class Rule>
[[gnu::flatten]] void butterfly_tile(const Rule& shared_rule, Index offset, Index id) {
  const Rule rule = shared_rule;  // a local copy cannot alias the stores
  constexpr int levels = log2_of(Rule::width);
  const auto across_rows = [&](std::size_t level, std::size_t child) {
    return rule.twiddle((id << level) + Index(child));
  };
  const auto across_lanes = [&](std::size_t level, std::size_t child) {
    return rule.lane_twiddle(id, level, child);
  };
  auto tile = tabulate<Rule::width>(
      [&](std::size_t i) { return rule.load(offset + Index(i) * Rule::width); });
  if constexpr (Adjoint) {
    rule.template finish<true>(tile, id);
    butterflies<Rule, true, levels>(tile, across_lanes);
    Rule::transpose(tile);
    butterflies<Rule, true, levels>(tile, across_rows);
  } else {
    butterflies<Rule, false, levels>(tile, across_rows);
    Rule::transpose(tile);
    butterflies<Rule, false, levels>(tile, across_lanes);
    rule.template finish<false>(tile, id);
  }
  unrolled<Rule::width>(
      [&](std::size_t i) { rule.store(offset + Index(i) * Rule::width, tile[i]); });
}

/// The network below `node`, depth first so that it works in every level of the cache. The node has
/// at least width x width entries. Passes above `vector_grain` entries are shared among threads.
template <bool Adjoint, int Levels = 0, class Rule>
void run_butterflies(const Rule& rule, Node node, int workers = 1) {
  constexpr Index tile = Rule::width * Rule::width;
  if constexpr (Levels == 0) {
    if (node.size == tile) return butterfly_tile<Adjoint>(rule, node.offset, node.id);
    return run_butterflies<Adjoint, Rule::levels_per_pass>(rule, node, workers);
  } else {
    if constexpr (Levels > 1) {
      // The odd levels are left for last, where the data is in the nearest cache.
      if (node.size < (tile << Levels)) return run_butterflies<Adjoint, Levels - 1>(rule, node);
    }
    const Index length = node.size >> Levels;
    const auto pass = [&](Block columns) { butterfly_pass<Adjoint, Levels>(rule, node, columns); };
    const auto descend = [&](Block parts, int threads) {
      for (Index i = parts.offset; i < parts.offset + parts.size; ++i) {
        run_butterflies<Adjoint>(rule, node.part(length, i), threads);
      }
    };
    constexpr Index radix = Index{1} << Levels;
    if (workers == 1) {
      if (!Adjoint) pass({0, length, 0});
      descend({0, radix, 0}, 1);
      if (Adjoint) pass({0, length, 0});
      return;
    }
    if (!Adjoint) for_each_block(length, vector_grain / 16, workers, pass);
    if (const int threads = workers_for(length, vector_grain); threads > radix) {
      descend({0, radix, 0}, threads);
    } else {
      for_each_block(radix, 1, workers, [&](Block parts) { descend(parts, 1); });
    }
    if (Adjoint) for_each_block(length, vector_grain / 16, workers, pass);
  }
}

/// Sums and differences of real numbers: the Walsh-Hadamard transform.
template <std::floating_point Real, int Width>
struct SumRule {
  static constexpr int width = Width;
  static constexpr int levels_per_pass = 3;
  using Value = Lanes<Real, Width>;
  using Tile = std::array<Value, Width>;
  struct Twiddle {};

  Real* data = nullptr;

  [[nodiscard]] Value load(Index at) const { return Value::load(data + at); }
  void store(Index at, Value value) const { value.store(data + at); }
  static void transpose(Tile& tile) { Value::transpose(tile); }
  static Twiddle twiddle(Index /*node*/) { return {}; }
  static Twiddle lane_twiddle(Index /*tile*/, std::size_t /*level*/, std::size_t /*child*/) {
    return {};
  }
  template <bool Adjoint>
  static void butterfly(Value& low, Value& high, Twiddle /*none*/) {
    const Value difference = low - high;
    low = low + high;
    high = difference;
  }
  template <bool Adjoint>
  static void finish(Tile& /*values*/, Index /*tile*/) {}
};

}  // namespace oamp::detail
