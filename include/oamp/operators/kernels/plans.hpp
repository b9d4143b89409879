#pragma once

#include <cmath>
#include <numbers>
#include <optional>
#include <variant>

#include <oamp/core/errors.hpp>
#include <oamp/operators/kernels/chirp.hpp>
#include <oamp/operators/kernels/smooth_transform.hpp>

// A plan transforms in place, on "planes" of `plane_size()` real numbers: one for real data, and
// two in a row for the parts of complex data. `gain()` times the transform is unitary, and row k of
// it is left at `position(k)`. Plans are immutable. `Smooth` takes a plan's place for the lengths
// that it suits.
namespace oamp::detail {

/// The Walsh-Hadamard transform in Sylvester's order.
template <std::floating_point Real>
class HadamardPlan {
 public:
  using Smooth = std::monostate;
  static constexpr bool folds_input = false;

  explicit HadamardPlan(Index size) : size_(size) {
    if (!is_power_of_two(size)) {
      reject("cols of a Hadamard transform must be a power of two, but is ", size);
    }
  }

  [[nodiscard]] Index plane_size() const { return size_; }
  [[nodiscard]] double gain() const { return std::sqrt(ratio(1, size_)); }
  [[nodiscard]] Index position(Index row) const { return tiled_position(row, size_, width); }

  template <bool Adjoint>
  void transform(Real* planes, int count) const {
    for (Real* plane = planes; plane < planes + count * size_; plane += size_) {
      if (size_ < width * width) {
        run_butterflies<Adjoint>(SumRule<Real, 1>{plane}, {0, size_, 0});
      } else {
        run_butterflies<Adjoint>(SumRule<Real, width>{plane}, {0, size_, 0},
                                 workers_for(size_, 2 * vector_grain));
      }
    }
  }

 private:
  static constexpr int width = native_width<Real>;
  Index size_;
};

/// The DFT, with exp(-2 pi i k n / N) in row k.
template <std::floating_point Real>
class DftPlan {
 public:
  using Smooth = SmoothTransform<Real, Basis::fourier>;
  static constexpr bool folds_input = false;

  explicit DftPlan(Index size) : size_(size), tree_(is_power_of_two(size) ? size : 0) {
    if (!is_power_of_two(size)) chirp_.emplace(size, size, [](Index /*k*/) { return 1.0; });
  }

  [[nodiscard]] Index plane_size() const { return chirp_ ? chirp_->length() : size_; }
  [[nodiscard]] double gain() const { return std::sqrt(ratio(1, size_)); }
  [[nodiscard]] Index position(Index row) const {
    return chirp_ ? row : tree_.position(reverse_bits(row, log2_of(size_)), size_);
  }

  template <bool Adjoint>
  void transform(Real* planes, int /*count*/) const {
    const Split<Real> data{planes, planes + plane_size()};
    if (chirp_) return chirp_->template transform<Adjoint>(data);
    tree_.template transform<Adjoint>(data, size_);
  }

 private:
  Index size_;
  FourierTree<Real> tree_;
  std::optional<ChirpTransform<Real>> chirp_;
};

/// The DCT-II by Makhoul's method. Its input is folded: the even entries of x, then the odd ones
/// backwards. With V the DFT of that, i exp(-i pi k / 2N) V[k] is X[N - k] + i X[k].
template <std::floating_point Real>
class DctPlan {
 public:
  using Smooth = SmoothTransform<Real, Basis::cosine>;
  static constexpr bool folds_input = true;

  explicit DctPlan(Index size) : size_(size), tree_(has_tree() ? size : 0) {
    if (has_tree()) return;
    chirp_.emplace(size, size / 2 + 1, [&](Index k) {
      return std::polar(k == 0 ? std::sqrt(0.5) : 1.0,
                        std::numbers::pi / 2 * ratio(size - k, size));
    });
  }

  [[nodiscard]] Index plane_size() const { return chirp_ ? 2 * chirp_->length() : size_; }
  [[nodiscard]] double gain() const { return std::sqrt(ratio(2, size_)); }

  [[nodiscard]] Index position(Index row) const {
    if (chirp_) return 2 * row <= size_ ? chirp_->length() + row : size_ - row;
    const Index leaf = reverse_bits(row, log2_of(size_));
    if (leaf < 2) return leaf;
    // Leaves [3m, 4m) are computed. Their real parts lie in [2m, 3m), the mirror image's place.
    const auto m = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(leaf / 2)));
    if (leaf >= 3 * m) return 3 * m + tree_.position(leaf - 3 * m, m);
    return 2 * m + tree_.position(3 * m - 1 - leaf, m);
  }

  template <bool Adjoint>
  void transform(Real* planes, int count) const {
    for (Real* plane = planes; plane < planes + count * plane_size(); plane += plane_size()) {
      if (chirp_) {
        const Split<Real> data{plane, plane + chirp_->length()};
        if (!Adjoint) std::fill_n(data.im, size_, Real{0});
        chirp_->template transform<Adjoint>(data);
      } else {
        transform_real<Adjoint>(plane, size_);
      }
    }
  }

 private:
  [[nodiscard]] bool has_tree() const { return size_ > 1 && is_power_of_two(size_); }

  /// Splits a real polynomial modulo z^4m - 1 into those modulo z^2m -+ 1. The second is, as it
  /// stands, a complex one modulo z^m - i: node 3. So real data costs half, with no unscrambling.
  template <bool Adjoint>
  void transform_real(Real* data, Index size) const {
    if (!Adjoint) sums_and_differences(data, size);
    if (const Index m = size / 4; m > 0) {
      tree_.template transform<Adjoint, true>({data + 2 * m, data + 3 * m}, m, 3);
      transform_real<Adjoint>(data, 2 * m);
    } else {
      data[0] *= std::numbers::sqrt2_v<Real> / 2;
      data[1] *= std::numbers::sqrt2_v<Real> / 2;
    }
    if (Adjoint) sums_and_differences(data, size);
  }

  static void sums_and_differences(Real* data, Index size) {
    constexpr int width = native_width<Real>;
    if (size < 2 * width) {
      return butterfly_pass<false, 1>(SumRule<Real, 1>{data}, {0, size, 0}, {0, size / 2, 0});
    }
    for_each_share(size / 2, [&](Block columns) {
      butterfly_pass<false, 1>(SumRule<Real, width>{data}, {0, size, 0}, columns);
    });
  }

  Index size_;
  FourierTree<Real> tree_;
  std::optional<ChirpTransform<Real>> chirp_;
};

}  // namespace oamp::detail
