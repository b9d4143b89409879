#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/memory.hpp>
#include <oamp/core/random.hpp>

namespace oamp {

/// Options of a random sensing operator.
struct SensingOptions {
  /// Flips the signs of x at random first. Without that, a structured x (smooth, or with a mean)
  /// is concentrated in a few rows, and recovery is far worse.
  bool flip_signs = true;
};

/// The size of a picture.
struct Shape {
  Index height = 0;
  Index width = 0;

  [[nodiscard]] Index size() const { return height * width; }
};

/// Which frequencies of a picture are measured.
using Mask = Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic>;

/// `count` different indices below `size`, in increasing order; every choice is equally likely.
inline std::vector<Index> random_rows(Index count, Index size, Random& random) {
  detail::require_count("rows", count);
  if (count > size) detail::reject("rows must be at most cols = ", size, ", but is ", count);
  std::vector<Index> rows;
  rows.reserve(static_cast<std::size_t>(count));
  for (Index i = 0; i < size; ++i) {
    if (random.below(size - i) < count - std::ssize(rows)) rows.push_back(i);
  }
  return rows;
}

/// `size` independent entries, each -1 or +1.
inline Vector<double> random_signs(Index size, Random& random) {
  Vector<double> signs(detail::require_count("size", size));
  for (double& sign : signs) sign = random.sign();
  return signs;
}

namespace detail {

/// The most entries that a fast transform takes; positions in its work space fit 32 bits.
inline constexpr Index largest_transform = Index{1} << 28;

inline Index require_transform_size(const char* name, Index size) {
  if (require_count(name, size) > largest_transform) {
    reject(name, " must be at most ", largest_transform, ", but is ", size);
  }
  return size;
}

/// Returns the number of entries.
inline Index require_shape(Shape shape) {
  require_transform_size("height", shape.height);
  require_transform_size("width", shape.width);
  return require_transform_size("height * width", shape.size());
}

/// Keeps an operator independent of a signal that is drawn from the same seed.
inline constexpr std::uint64_t sensing_stream = 0x73656e73696e67U;

/// The rows and signs of a random sensing operator.
struct RandomSampling {
  std::vector<Index> rows;
  Vector<double> signs;

  RandomSampling(Index count, Index size, std::uint64_t seed, SensingOptions options) {
    Random random(seed, sensing_stream);
    rows = random_rows(count, require_transform_size("cols", size), random);
    if (options.flip_signs) signs = random_signs(size, random);
  }
};

using Signs = Eigen::Matrix<std::int8_t, Eigen::Dynamic, 1>;

/// No signs stand for `size` ones.
inline Signs checked_signs(const Vector<double>& signs, Index size) {
  if (signs.size() == 0) return Signs::Ones(size);
  require_size("the size of signs", signs.size(), size);
  for (Index i = 0; i < size; ++i) {
    if (std::abs(signs(i)) != 1) reject("signs(", i, ") must be -1 or 1, but is ", signs(i));
  }
  return signs.cast<std::int8_t>();
}

inline void require_distinct_rows(const std::vector<Index>& rows, Index size) {
  require_count("the number of rows", std::ssize(rows));
  std::vector<bool> taken(static_cast<std::size_t>(size));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] < 0 || rows[i] >= size) {
      reject("rows[", i, "] must be in [0, ", size, "), but is ", rows[i]);
    }
    auto seen = taken[static_cast<std::size_t>(rows[i])];
    if (seen) reject("rows must all differ, but rows[", i, "] repeats ", rows[i]);
    seen = true;
  }
}

/// Working storage of an operator. A copy gets room of its own, but not the contents.
template <Number S>
class Scratch {
 public:
  explicit Scratch(Index size) : values_(allocate<S, 1>(size, 1)) {}
  Scratch(const Scratch& other) : Scratch(other.values_.size()) {}
  Scratch(Scratch&&) noexcept = default;
  Scratch& operator=(const Scratch& other) {
    if (this != &other) values_.resize(other.values_.size());
    return *this;
  }
  Scratch& operator=(Scratch&&) noexcept = default;
  ~Scratch() = default;

  Vector<S>& operator*() { return values_; }
  Vector<S>* operator->() { return &values_; }

 private:
  Vector<S> values_;
};

/// The size check of every built-in operator's products.
template <class A>
void require_product_sizes(const A& op, Index x_size, Index y_size) {
  require_size("the size of x", x_size, op.cols());
  require_size("the size of y", y_size, op.rows());
}

}  // namespace detail
}  // namespace oamp
