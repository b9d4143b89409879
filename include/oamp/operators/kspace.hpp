#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include <oamp/operators/kernels/sampled_picture.hpp>

namespace oamp {

/// Cartesian MRI: the picture is multiplied by each coil's map, and its unitary DFT is kept where a
/// mask is true. Both sides are centred: entry (height / 2, width / 2) is the origin of the
/// picture, and frequency zero. x is stored column by column; y has the samples of one coil after
/// another, each column by column. Use one copy for each thread.
template <Number S = std::complex<double>>
requires is_complex<S>
class KSpace {
 public:
  using Scalar = S;

  /// `coils` has a map of the shape of `mask` for each coil. Without any, there is one uniform
  /// coil.
  explicit KSpace(const Mask& mask, const std::vector<Matrix<S>>& coils = {})
      : sampled_(detail::Basis::fourier, mask, {mask.rows() / 2, mask.cols() / 2}) {
    Tables tables{mask, phases_of(mask), Matrix<S>(cols(), std::ssize(coils))};
    for (Index c = 0; const Matrix<S>& map : coils) {
      if (map.rows() != mask.rows() || map.cols() != mask.cols()) {
        detail::reject("each coil map must be ", mask.rows(), " x ", mask.cols(),
                       ", as the mask is, but map ", c, " is ", map.rows(), " x ", map.cols());
      }
      detail::require_finite<S>("a coil map", map);
      tables.maps.col(c++) = Vector<S>::Map(map.data(), cols());
    }
    tables_ = std::make_shared<const Tables>(std::move(tables));
  }

  [[nodiscard]] Shape shape() const { return sampled_.shape(); }
  [[nodiscard]] Index coils() const { return std::max<Index>(tables_->maps.cols(), 1); }
  [[nodiscard]] Index rows() const { return coils() * sampled_.samples(); }
  [[nodiscard]] Index cols() const { return shape().size(); }

  /// The y of a scan that is given as one whole, centred k-space for each coil.
  [[nodiscard]] Vector<S> samples_of(const std::vector<Matrix<S>>& kspace) const {
    detail::require_size("the number of coils in kspace", std::ssize(kspace), coils());
    Vector<S> y(rows());
    for (Index row = 0; const Matrix<S>& coil : kspace) {
      detail::require_size("the height of kspace", coil.rows(), shape().height);
      detail::require_size("the width of kspace", coil.cols(), shape().width);
      for (Index i = 0; i < cols(); ++i) {
        if (tables_->mask(i)) y(row++) = coil(i);
      }
    }
    return y;
  }

  /// y = A x.
  void apply(ConstVectorRef<S> x, VectorRef<S> y) {
    detail::require_product_sizes(*this, x.size(), y.size());
    const Index count = sampled_.samples();
    for (Index c = 0; c < coils(); ++c) {
      sampled_.forward(
          [in = x.data(), map = map(c)](auto pixels, Index first) {
            pixels = Vector<S>::Map(in + first, pixels.size());
            if (map) pixels.array() *= Vector<S>::Map(map + first, pixels.size()).array();
          },
          [out = &y(c * count)](Index row, S value) { out[row] = value; });
      y.segment(c * count, count).array() *= tables_->phases.array();
    }
  }

  /// x = A^H y, which is the zero-filled picture.
  void apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x) {
    detail::require_product_sizes(*this, x.size(), y.size());
    const Index count = sampled_.samples();
    for (Index c = 0; c < coils(); ++c) {
      *turned_ = y.segment(c * count, count).cwiseProduct(tables_->phases.conjugate());
      sampled_.adjoint([in = turned_->data()](Index row) { return in[row]; },
                       [out = x.data(), map = map(c), c](auto pixels, Index first) {
                         const Index size = pixels.size();
                         if (map)
                           pixels.array() *= Vector<S>::Map(map + first, size).array().conjugate();
                         if (c > 0) pixels += Vector<S>::Map(out + first, size);
                         decltype(pixels)(out + first, size) = pixels;
                       });
    }
  }

 private:
  struct Tables {
    Mask mask;
    Vector<S> phases;  // of the picture's centring, times the transform's gain
    Matrix<S> maps;    // a column for each coil
  };

  static Vector<S> phases_of(const Mask& mask) {
    const auto ramp = [](Index size) {
      Vector<std::complex<double>> turns(size);
      for (Index i = 0; i < size; ++i) {
        turns(i) = std::conj(detail::unit_root((i + size - size / 2) * (size / 2), size));
      }
      return (turns / std::sqrt(double(size))).eval();
    };
    const auto down = ramp(mask.rows());
    const auto along = ramp(mask.cols());
    Vector<S> phases(mask.count());
    for (Index j = 0, row = 0; j < mask.cols(); ++j) {
      for (Index i = 0; i < mask.rows(); ++i) {
        if (mask(i, j)) phases(row++) = S(down(i) * along(j));
      }
    }
    return phases;
  }

  [[nodiscard]] const S* map(Index coil) const {
    return tables_->maps.cols() > 0 ? tables_->maps.col(coil).data() : nullptr;
  }

  detail::SampledPicture<S> sampled_;
  detail::Scratch<S> turned_{sampled_.samples()};
  std::shared_ptr<const Tables> tables_;
};

}  // namespace oamp
