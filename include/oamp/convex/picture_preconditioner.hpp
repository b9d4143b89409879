#pragma once

#include <algorithm>
#include <cmath>

#include <oamp/convex/differences.hpp>
#include <oamp/core/random.hpp>
#include <oamp/operators/kernels/picture_transform.hpp>
#include <oamp/operators/operator.hpp>

namespace oamp::detail {

/// An entry of modulus one with a random sign on each axis.
template <Number S>
S random_unit(Random& random) {
  const double real = random.sign();
  return in_field<S>(std::complex(real, random.sign()) / std::sqrt(double(axes<S>)));
}

/// The inverse of A^H A + precision D^H D as if each frequency of the picture were an eigenvector.
/// That holds for Fourier samples and for a blur, and nearly so for coils and for tomography.
template <Number S>
class PicturePreconditioner {
  using Real = RealOf<S>;
  static constexpr Basis basis = is_complex<S> ? Basis::fourier : Basis::cosine;

 public:
  explicit PicturePreconditioner(Shape shape) : shape_(shape), transform_(basis, shape) {
    const auto axis = [](Index size) -> Vector<Real> {
      return Vector<Real>::NullaryExpr(
          size, [size](Index k) { return Real(Differences<S>::eigenvalue(basis, k, size)); });
    };
    Matrix<Real> roughness = axis(shape.height).replicate(1, shape.width) +
                             axis(shape.width).transpose().replicate(shape.height, 1);
    // The mean is taken to be as free as the smoothest wave, so that nothing divides by zero.
    roughness(0, 0) = Real(square(std::numbers::pi / double(std::max(shape.height, shape.width))));
    roughness_ = packed(roughness, 1);
    is_frequency_ = packed(roughness, 0).array() > 0;
  }

  /// Estimates the energy that the rows where `kept` is one take from each frequency.
  void probe(Operator<S>& op, const Vector<Real>& kept) {
    constexpr int most_probes = 4;
    Random random(0, 1);
    Vector<S> signs(op.rows());
    Vector<S> image(op.cols());
    Vector<Real> sum = Vector<Real>::Zero(transform_.spectrum_size());
    precision_ = -1;
    for (int probes = 1; probes <= most_probes; ++probes) {
      for (Index i = 0; i < signs.size(); ++i) signs(i) = kept(i) * random_unit<S>(random);
      op.apply_adjoint(signs, image);
      power_ = powers_of(image);
      // Probes agree if each row is one frequency. The estimate is then exact.
      if (probes == 2 && (power_ - sum).template lpNorm<1>() <= std::sqrt(epsilon<S>) * sum.sum())
        return;
      sum += power_;
    }
    power_ = packed(smoothed(smoothed(unpacked(sum / most_probes)).transpose()).transpose(), 0);
  }

  /// tr(A^H A) / N.
  [[nodiscard]] double mean_power() const { return power_.sum() / double(shape_.size()); }

  /// out = the approximate inverse times `in`.
  void apply(double precision, const Vector<S>& in, Vector<S>& out) {
    if (precision != precision_) {
      precision_ = precision;
      factors_ =
          Real(square(transform_.gain())) / (power_.array() + Real(precision) * roughness_.array());
    }
    transform_.filter(in, factors_, out);
  }

  /// A random picture with white differences: the spectrum of a photograph, without its content.
  Vector<S> typical_picture(Random& random) {
    return random_picture(roughness_.cwiseInverse(), random);
  }

  /// Random waves of up to a few cycles, as strong as those of `picture` that are measured.
  Vector<S> coarse_waves_like(const Vector<S>& picture, Random& random) {
    constexpr double most_cycles = 4;
    const auto limit = Real(square(2 * most_cycles) * roughness_(transform_.position(0, 0)));
    Vector<Real> coarse = (is_frequency_ && roughness_.array() <= limit).template cast<Real>();
    coarse(transform_.position(0, 0)) = 0;
    const Vector<Real> measured = coarse.cwiseProduct(power_);
    // Shading and phase are smooth, so the power falls as the fourth power of the frequency.
    const Vector<Real> fall = (roughness_ / limit).cwiseAbs2();
    const Real level = measured.dot(powers_of(picture).cwiseProduct(fall));
    return random_picture((level > 0 ? level / measured.sum() : 0) * coarse.cwiseQuotient(fall),
                          random);
  }

 private:
  /// The squared modulus of each frequency.
  Vector<Real> powers_of(const Vector<S>& picture) {
    transform_.forward([&, gain = Real(transform_.gain())](auto pixels, Index first) {
      pixels = gain * picture.segment(first, pixels.size());
    });
    return is_frequency_.select(transform_.spectrum().cwiseAbs2(), Real(0));
  }

  Vector<S> random_picture(const Vector<Real>& powers, Random& random) {
    for (Index at = 0; at < powers.size(); ++at) {
      transform_.spectrum()(at) = random_unit<S>(random) * std::sqrt(powers(at));
    }
    Vector<S> picture(shape_.size());
    transform_.adjoint([&, gain = Real(transform_.gain())](const auto& pixels, Index first) {
      picture.segment(first, pixels.size()) = gain * pixels;
    });
    return picture;
  }

  /// The mean of each frequency and its two neighbours down the columns.
  static Matrix<Real> smoothed(const Matrix<Real>& values) {
    const Index inner = values.rows() - 1;
    Matrix<Real> sum = values;
    sum.topRows(inner) += values.bottomRows(inner);
    sum.bottomRows(inner) += values.topRows(inner);
    sum.row(0) += values.row(basis == Basis::fourier ? inner : 0);
    sum.row(inner) += values.row(basis == Basis::fourier ? 0 : inner);
    return sum / 3;
  }

  /// A value for each frequency in the order of the transform's spectrum, with `gaps` between.
  [[nodiscard]] Vector<Real> packed(const Matrix<Real>& values, Real gaps) const {
    Vector<Real> result = Vector<Real>::Constant(transform_.spectrum_size(), gaps);
    for (Index j = 0; j < shape_.width; ++j) {
      for (Index i = 0; i < shape_.height; ++i) result(transform_.position(i, j)) = values(i, j);
    }
    return result;
  }

  [[nodiscard]] Matrix<Real> unpacked(const Vector<Real>& values) const {
    return Matrix<Real>::NullaryExpr(shape_.height, shape_.width, [&](Index i, Index j) {
      return values(transform_.position(i, j));
    });
  }

  Shape shape_;
  PictureTransform<S> transform_;
  Eigen::Array<bool, Eigen::Dynamic, 1> is_frequency_;
  Vector<Real> roughness_;  // the eigenvalues of D^H D
  Vector<Real> power_;      // the diagonal of A^H A
  Vector<Real> factors_;
  double precision_ = -1;  // of `factors_`
};

}  // namespace oamp::detail
