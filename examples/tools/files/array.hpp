#pragma once

#include <string>
#include <vector>

#include "files/matrix_data.hpp"

namespace oamp::tools {

/// Numbers with any number of axes, in NumPy's order: the last index runs fastest.
template <ToolNumber S>
struct Array {
  using Page = Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  std::vector<Index> shape;
  Vector<S> values;  ///< As many as the product of `shape`.

  /// The matrix number `k` of the last two axes: `a[k]` of three axes, or `a` itself of two.
  [[nodiscard]] Eigen::Map<Page> page(Index k) { return page_of<Page>(values.data(), k); }
  [[nodiscard]] Eigen::Map<const Page> page(Index k) const {
    return page_of<const Page>(values.data(), k);
  }

 private:
  template <class Viewed>
  [[nodiscard]] Eigen::Map<Viewed> page_of(auto* data, Index k) const {
    const Index rows = shape.at(shape.size() - 2);
    return {data + k * rows * shape.back(), rows, shape.back()};
  }
};

/// As '2 x 3 x 4'.
inline std::string shape_text(const std::vector<Index>& shape) {
  std::string text;
  for (const Index length : shape) text += (text.empty() ? "" : " x ") + std::to_string(length);
  return text.empty() ? "1" : text;
}

}  // namespace oamp::tools
