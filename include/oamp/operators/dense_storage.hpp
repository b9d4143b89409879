#pragma once

#include <cmath>
#include <memory>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/memory.hpp>
#include <oamp/core/norms.hpp>
#include <oamp/core/parallel.hpp>

namespace oamp::detail {

/// Threads for one pass over this many entries.
inline int streaming_workers(Index entries) { return workers_for(entries, Index{1} << 15U); }

/// A dense matrix in either storage order, borrowed or shared, and checked to be finite.
template <Number S>
class DenseStorage {
 public:
  using View = Eigen::Map<const Matrix<S>, 0, Eigen::OuterStride<>>;

  /// `stored` is A, or its transpose. `owner` keeps it alive, unless it is borrowed.
  DenseStorage(const View& stored, bool transposed, std::shared_ptr<const void> owner)
      : stored_(stored), transposed_(transposed), owner_(std::move(owner)) {
    if (stored_.size() == 0) reject("A must not be empty, but is ", rows(), " x ", cols());
    std::vector<double> energies(static_cast<std::size_t>(stored_.cols()));
    for_each_block(stored_.cols(), 1, streaming_workers(stored_.size()), [&](Block column) {
      energies[static_cast<std::size_t>(column.offset)] = energy<S>(stored_.col(column.offset));
    });
    squared_norm_ = std::accumulate(energies.begin(), energies.end(), 0.0);
    if (!std::isfinite(squared_norm_)) require_finite<S>("A", columns<S>(0, cols(), 1));
    require_representable<S>("A", stored_, squared_norm_);
  }

  /// Takes over a matrix.
  template <Dense Plain>
  static DenseStorage own(Plain matrix) {
    const auto owned = std::make_shared<const Plain>(std::move(matrix));
    return {view_of(*owned), Plain::IsRowMajor, owned};
  }

  template <Dense Direct>
  static View view_of(const Direct& matrix) {
    return {matrix.data(), Direct::IsRowMajor ? matrix.cols() : matrix.rows(),
            Direct::IsRowMajor ? matrix.rows() : matrix.cols(),
            Eigen::OuterStride<>(matrix.outerStride())};
  }

  [[nodiscard]] Index rows() const { return transposed_ ? stored_.cols() : stored_.rows(); }
  [[nodiscard]] Index cols() const { return transposed_ ? stored_.rows() : stored_.cols(); }
  [[nodiscard]] const View& stored() const { return stored_; }
  [[nodiscard]] bool transposed() const { return transposed_; }
  [[nodiscard]] double squared_norm() const { return squared_norm_; }

  /// Whether the matrix is too large for the caches, so that fewer bytes mean less time.
  [[nodiscard]] bool large() const { return stored_.size() >= Index{1} << 20U; }

  /// A power of two near the norm of a row. Copies are divided by it, to stay in float's range.
  [[nodiscard]] double unit() const {
    if (squared_norm_ == 0) return 1;
    return std::ldexp(1.0, std::ilogb(squared_norm_ / static_cast<double>(rows())) / 2);
  }

  /// Writes the columns from `first` on, times `factor`, to `out`.
  template <Number Target>
  void copy_columns(Index first, double factor, MatrixRef<Target> out) const {
    const auto gain = static_cast<RealOf<S>>(factor);
    constexpr Index tile = 16;
    for_each_block(out.cols(), tile, streaming_workers(out.size()), [&](Block block) {
      // Tiles keep both sides of a transposition in cache.
      const Index height = transposed_ ? tile : out.rows();
      for (Index top = 0; top < out.rows(); top += height) {
        const Index size = std::min(height, out.rows() - top);
        for (Index j = block.offset; j < block.offset + block.size; ++j) {
          const S* from =
              transposed_ ? &stored_.coeffRef(first + j, top) : &stored_.coeffRef(top, first + j);
          const Index step = transposed_ ? stored_.outerStride() : 1;
          Target* to = &out(top, j);
          for (Index i = 0; i < size; ++i) to[i] = static_cast<Target>(from[i * step] * gain);
        }
      }
    });
  }

  /// A column-major copy of `count` columns, times `factor`.
  template <Number Target>
  [[nodiscard]] Matrix<Target> columns(Index first, Index count, double factor) const {
    Matrix<Target> copy = allocate<Target>(rows(), count);
    copy_columns<Target>(first, factor, copy);
    return copy;
  }

  /// A^T, on the same memory.
  [[nodiscard]] DenseStorage transpose() const {
    DenseStorage other = *this;
    other.transposed_ = !transposed_;
    return other;
  }

  /// Itself, or a copy if it is row-major.
  [[nodiscard]] DenseStorage column_major() const {
    return transposed_ ? own(columns<S>(0, cols(), 1)) : *this;
  }

 private:
  View stored_;
  bool transposed_;
  std::shared_ptr<const void> owner_;
  double squared_norm_ = 0;
};

/// Borrows an lvalue whose memory can be read in place, takes over a temporary matrix, and
/// evaluates anything else.
template <Dense A>
DenseStorage<ScalarOf<A>> store(A&& matrix) {
  using Storage = DenseStorage<ScalarOf<A>>;
  using Bare = std::remove_cvref_t<A>;
  if constexpr (std::is_lvalue_reference_v<A> && (Bare::Flags & Eigen::DirectAccessBit) != 0) {
    if (matrix.innerStride() == 1) return {Storage::view_of(matrix), Bare::IsRowMajor, nullptr};
  }
  if constexpr (std::same_as<A, typename Bare::PlainObject>) {
    return Storage::own(std::forward<A>(matrix));
  } else {
    return Storage::own(Matrix<ScalarOf<A>>(matrix));
  }
}

}  // namespace oamp::detail
