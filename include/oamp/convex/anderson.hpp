#pragma once

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include <oamp/core/norms.hpp>
#include <oamp/linear/gram_product.hpp>

namespace oamp::detail {

/// Anderson's acceleration of a fixed-point iteration: of the last few steps it takes the mix with
/// the least move. Once the support has settled the iteration is linear, and this is GMRES.
template <Number S>
class Anderson {
 public:
  explicit Anderson(Index size) : moves_(size, depth), ends_(size, depth) {}

  /// For a new map.
  void forget() { known_ = -1; }

  /// The map took `start` to `end`. Replaces `end` with the next start.
  void mix(const Vector<S>& start, VectorRef<S> end) {
    using Real = RealOf<S>;
    move_ = end - start;
    const double length = std::sqrt(energy<S>(move_));
    // A plain step never lengthens the move. A mix that did is undone.
    if (known_ > 0 && !(length <= last_length_)) {
      end = last_end_;
      return forget();
    }
    if (known_ >= 0) {
      const Index slot = known_ % depth;
      moves_.col(slot) = move_ - last_move_;
      const auto unit = Real(1 / std::sqrt(energy<S>(moves_.col(slot))));
      if (!std::isfinite(unit)) return forget();
      moves_.col(slot) *= unit;
      ends_.col(slot) = unit * (end - last_end_);
      for (Index k = 0; k < std::min(known_ + 1, depth); ++k) {
        gram_(k, slot) = gram_(slot, k) = real_dot<S>(moves_.col(k), moves_.col(slot));
      }
      // Moves that hardly differ would send the mix far beyond where the map is linear.
      gram_(slot, slot) += 100 * epsilon<S> + square(length * unit / longest_stride);
    }
    last_move_ = move_;
    last_end_ = end;
    last_length_ = length;
    const Index count = std::min(++known_, depth);
    if (count == 0) return;
    Vector<double> shares(count);
    for (Index k = 0; k < count; ++k) shares(k) = real_dot<S>(moves_.col(k), move_);
    shares = gram_.topLeftCorner(count, count).llt().solve(shares).eval();
    for (Index k = 0; k < count; ++k) end -= Real(shares(k)) * ends_.col(k);
  }

 private:
  static constexpr Index depth = 10;
  static constexpr double longest_stride = 1000;

  Matrix<S> moves_;  // differences of successive moves, at unit length
  Matrix<S> ends_;   // those of their ends, on the same scale
  Matrix<double> gram_ = Matrix<double>(depth, depth);
  Vector<S> move_;
  Vector<S> last_move_;
  Vector<S> last_end_;
  double last_length_ = 0;
  Index known_ = -1;  // differences since `forget`
};

}  // namespace oamp::detail
