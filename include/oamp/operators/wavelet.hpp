#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include <oamp/operators/kernels/daubechies.hpp>
#include <oamp/operators/sampling.hpp>

namespace oamp {

/// Which wavelet, and how deep.
struct WaveletOptions {
  /// Vanishing moments of the Daubechies wavelet, 1 to 10. With 1 it is the Haar wavelet.
  int moments = 4;
  /// By default, levels are added while the longer side of the coarsest band has 8 entries.
  std::optional<int> levels = std::nullopt;
};

namespace detail {

/// One level of a periodic two-channel filter bank, on a line of `length` samples that are each a
/// run of `width` real numbers. An odd last sample passes unchanged into the low band.
template <std::floating_point Real>
class FilterBank {
 public:
  /// `capacity` bounds (length + taps) width.
  FilterBank(const std::vector<double>& taps, Index capacity)
      : low_(Vector<double>::Map(taps.data(), std::ssize(taps)).cast<Real>()),
        high_(low_.reverse()),
        wrapped_(capacity) {
    for (Index t = 1; t < high_.size(); t += 2) high_(t) = -high_(t);
  }

  /// line to (low, high); the adjoint goes the other way. Source and target may overlap.
  template <bool Adjoint>
  void split(Real* line, Real* low, Real* high, Index length, Index width) {
    const Index half = length / 2;
    const Index reach = low_.size() / 2 - 1;
    if (half == 0) return copy<Adjoint>(line, low, width);
    // Two channels, each continued periodically, so that every tap is one pass over flat memory.
    Real* first = wrapped_->data();
    Real* second = first + (half + reach) * width;
    Real* last = second + (half + reach) * width;
    const Index odd = (length % 2) * width;
    std::copy_n(Adjoint ? low + half * width : line + 2 * half * width, odd, last);
    if constexpr (Adjoint) {
      Index from = (half - reach % half) % half;
      for (Index i = 0; i < half + reach; ++i, from = from + 1 == half ? 0 : from + 1) {
        copy_run(low + from * width, first + i * width, width);
        copy_run(high + from * width, second + i * width, width);
      }
      synthesise(first + reach * width, second + reach * width, line, half, width);
    } else {
      for (Index i = 0, from = 0; i < half + reach; ++i, from = from + 1 == half ? 0 : from + 1) {
        copy_run(line + 2 * from * width, first + i * width, width);
        copy_run(line + (2 * from + 1) * width, second + i * width, width);
      }
      analyse(first, second, low, high, half, width);
    }
    std::copy_n(last, odd, Adjoint ? line + 2 * half * width : low + half * width);
  }

 private:
  static constexpr Index chunk = 256;
  using Chunk = Eigen::Array<Real, Eigen::Dynamic, 1, 0, chunk, 1>;
  using Run = Eigen::Array<Real, Eigen::Dynamic, 1>;

  static void copy_run(const Real* from, Real* to, Index width) {
    if (width == 1) {
      *to = *from;
    } else {
      std::copy_n(from, width, to);
    }
  }

  template <bool Adjoint>
  static void copy(Real* line, Real* low, Index width) {
    if (line != low) std::copy_n(Adjoint ? low : line, width, Adjoint ? line : low);
  }

  /// The sum over k of a(2k) first[k step] + b(2k) second[k step], for `size` places.
  Chunk filter(const Real* a, const Real* first, const Real* b, const Real* second, Index step,
               Index size) const {
    Chunk sum = a[0] * Run::Map(first, size) + b[0] * Run::Map(second, size);
    for (Index k = 1; 2 * k < low_.size(); ++k) {
      sum += a[2 * k] * Run::Map(first + k * step, size) +
             b[2 * k] * Run::Map(second + k * step, size);
    }
    return sum;
  }

  void analyse(const Real* even, const Real* odd, Real* low, Real* high, Index half,
               Index width) const {
    for (Index at = 0; at < half * width; at += chunk) {
      const Index size = std::min(chunk, half * width - at);
      Run::Map(low + at, size) = filter(&low_(0), even + at, &low_(1), odd + at, width, size);
      Run::Map(high + at, size) = filter(&high_(0), even + at, &high_(1), odd + at, width, size);
    }
  }

  void synthesise(const Real* low, const Real* high, Real* line, Index half, Index width) const {
    for (Index at = 0; at < half * width; at += chunk) {
      const Index size = std::min(chunk, half * width - at);
      const Chunk even = filter(&low_(0), low + at, &high_(0), high + at, -width, size);
      const Chunk odd = filter(&low_(1), low + at, &high_(1), high + at, -width, size);
      Index within = at % width;
      Real* out = line + 2 * at - within;
      for (Index i = 0; i < size; within = 0) {
        const Index run = std::min(width - within, size - i);
        copy_run(&even(i), out, run);
        copy_run(&odd(i), out + width, run);
        i += run;
        out += run + width;
      }
    }
  }

  Vector<Real> low_;
  Vector<Real> high_;
  Scratch<Real> wrapped_;
};

}  // namespace detail

/// An orthogonal wavelet basis for a signal or a picture of any size, periodic at the ends.
/// `apply` synthesises the signal from its coefficients; `apply_adjoint` analyses. The
/// coefficients lie sub-band after sub-band, the coarsest first. A product takes O(N).
template <Number S = double>
class Wavelet {
 public:
  using Scalar = S;

  /// For a signal of `size` entries.
  explicit Wavelet(Index size, const WaveletOptions& options = {})
      : Wavelet(Shape{size, 1}, options) {}

  /// For a picture, stored column by column.
  explicit Wavelet(Shape shape, const WaveletOptions& options = {})
      : size_(detail::require_shape(shape)),
        shapes_(pyramid(shape, options)),
        bank_(
            detail::daubechies_filter(options.moments),
            detail::axes<S> * (size_ + 2 * options.moments * (shape.width > 1 ? shape.height : 1))),
        halves_(size_) {}

  [[nodiscard]] Index rows() const { return size_; }
  [[nodiscard]] Index cols() const { return size_; }
  /// See `TightFrame`.
  static double frame_bound() { return 1; }
  [[nodiscard]] int levels() const { return static_cast<int>(shapes_.size()) - 1; }

  /// The number of coefficients in each sub-band, in their order.
  [[nodiscard]] std::vector<Index> band_sizes() const {
    std::vector<Index> sizes{shapes_.back().size()};
    for (std::size_t level = shapes_.size() - 1; level > 0; --level) {
      const Shape low = shapes_[level];
      const Shape high{shapes_[level - 1].height / 2, shapes_[level - 1].width / 2};
      sizes.insert(sizes.end(), {high.height * low.width, low.height * high.width, high.size()});
    }
    std::erase(sizes, 0);
    return sizes;
  }

  /// The signal y with the coefficients x.
  void apply(ConstVectorRef<S> x, VectorRef<S> y) {
    detail::require_product_sizes(*this, x.size(), y.size());
    y = x;
    for (std::size_t level = shapes_.size() - 1; level > 0; --level) split<true>(y, level - 1);
  }

  /// The coefficients x of the signal y.
  void apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x) {
    detail::require_product_sizes(*this, x.size(), y.size());
    x = y;
    for (std::size_t level = 0; level + 1 < shapes_.size(); ++level) split<false>(x, level);
  }

 private:
  using Real = RealOf<S>;

  /// The shape of the low band before the first level, and after each.
  static std::vector<Shape> pyramid(Shape shape, const WaveletOptions& options) {
    if (options.moments < 1 || options.moments > 10) {
      detail::reject("moments must be from 1 to 10, but is ", options.moments);
    }
    std::vector<Shape> shapes{shape};
    const auto longer = [&] { return std::max(shapes.back().height, shapes.back().width); };
    while (longer() >= (options.levels ? 2 : 8)) {
      shapes.push_back({(shapes.back().height + 1) / 2, (shapes.back().width + 1) / 2});
    }
    if (options.levels) {
      if (*options.levels < 0 || *options.levels >= std::ssize(shapes)) {
        detail::reject("levels must be from 0 to ", shapes.size() - 1, " at this size, but is ",
                       *options.levels);
      }
      shapes.resize(static_cast<std::size_t>(*options.levels) + 1);
    }
    return shapes;
  }

  /// Turns the picture at the head of `values` into its four sub-bands, or back.
  template <bool Adjoint>
  void split(VectorRef<S> values, std::size_t level) {
    const auto parts = [](S* numbers) { return reinterpret_cast<Real*>(numbers); };
    const Shape shape = shapes_[level];
    const Shape low = shapes_[level + 1];
    S* halves = halves_->data();
    const auto along_rows = [&] {
      bank_.template split<Adjoint>(parts(values.data()), parts(halves),
                                    parts(halves + shape.height * low.width), shape.width,
                                    detail::axes<S> * shape.height);
    };
    if (!Adjoint) along_rows();
    for (Index j = 0; j < shape.width; ++j) {
      const Index first = j < low.width ? 0 : low.width;
      const Index count = j < low.width ? low.width : shape.width - low.width;
      S* bands = values.data() + first * shape.height;
      bank_.template split<Adjoint>(
          parts(halves + j * shape.height), parts(bands + (j - first) * low.height),
          parts(bands + count * low.height + (j - first) * (shape.height / 2)), shape.height,
          detail::axes<S>);
    }
    if (Adjoint) along_rows();
  }

  Index size_;
  std::vector<Shape> shapes_;
  detail::FilterBank<Real> bank_;
  detail::Scratch<S> halves_;
};

}  // namespace oamp
