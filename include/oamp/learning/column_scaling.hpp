#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include <oamp/denoisers/gaussian_mixture.hpp>
#include <oamp/learning/learning.hpp>
#include <oamp/operators/operator.hpp>

namespace oamp::detail {

/// New unknowns scales[i] x[kept[i]], which one variance describes better than x. The columns that
/// are left out are zero.
struct ColumnScaling {
  std::vector<Index> kept;
  Vector<double> scales;  ///< Their mean square is one.
};

/// The matrix that measures the scaled unknowns.
template <Number S>
class ScaledOperator final : public OperatorModel<S> {
 public:
  ScaledOperator(Operator<S> op, std::shared_ptr<const ColumnScaling> scaling)
      : op_(std::move(op)), scaling_(std::move(scaling)), whole_(op_.cols(), 1) {}

  [[nodiscard]] std::unique_ptr<OperatorModel<S>> clone() const override {
    return std::make_unique<ScaledOperator>(*this);
  }
  [[nodiscard]] Index rows() const override { return op_.rows(); }
  [[nodiscard]] Index cols() const override { return scaling_->scales.size(); }

  void apply(ConstMatrixRef<S> x, MatrixRef<S> y) override {
    whole_.setZero(op_.cols(), x.cols());
    for_each_entry(x.cols(),
                   [&](Index i, Index k, S& whole, RealOf<S> gain) { whole = x(i, k) * gain; });
    op_.apply(whole_, y);
  }

  void apply_adjoint(ConstMatrixRef<S> y, MatrixRef<S> x) override {
    whole_.resize(op_.cols(), y.cols());
    op_.apply_adjoint(y, whole_);
    for_each_entry(x.cols(),
                   [&](Index i, Index k, S& whole, RealOf<S> gain) { x(i, k) = whole * gain; });
  }

 private:
  template <std::invocable<Index, Index, S&, RealOf<S>> Visit>
  void for_each_entry(Index count, Visit visit) {
    for (Index k = 0; k < count; ++k) {
      Index i = 0;
      for (const Index j : scaling_->kept) {
        visit(i, k, whole_(j, k), static_cast<RealOf<S>>(1 / scaling_->scales(i)));
        ++i;
      }
    }
  }

  Operator<S> op_;
  std::shared_ptr<const ColumnScaling> scaling_;
  Matrix<S> whole_;
};

/// A denoiser that treats all entries alike, so that its entries can be scaled and dropped.
template <class D, class S>
concept Scalable = Separable<D> && !PositionalDenoiser<D, S>;

/// A denoiser of x as one of the scaled unknowns. Without a scaling it is the denoiser itself.
template <Number S, Denoiser<S> D>
class ScaledDenoiser {
  static constexpr bool mixture = std::same_as<D, GaussianMixture>;

 public:
  static constexpr bool separable = Separable<D>;

  ScaledDenoiser(D denoiser, std::shared_ptr<const ColumnScaling> scaling)
      : denoiser_(std::move(denoiser)), scaling_(std::move(scaling)) {}

  [[nodiscard]] const D& inner() const { return denoiser_; }
  [[nodiscard]] SignalLaw law() const requires PosteriorMean<D> { return denoiser_.law(); }

  double denoise(ConstVectorRef<S> r, double variance, VectorRef<S> out, Index offset = 0) {
    if constexpr (Scalable<D, S>) {
      if (scaling_) return denoise_scaled(r, {variance, &scaling_->scales(offset)}, out);
    }
    return denoise_block<S>(denoiser_, r, variance, out, offset);
  }

  void learn(ConstVectorRef<S> r, double variance) requires Learnable<D, S> {
    if constexpr (mixture) {
      if (scaling_) {
        unscaled_.resize(r.size());
        rescale(r, scaling_->scales.data(), true, unscaled_.data());
        denoiser_.learn(unscaled_, {variance, scaling_->scales.data()});
        return;
      }
    }
    if (!scaling_) denoiser_.learn(r, variance);
  }

 private:
  static void rescale(ConstVectorRef<S> in, const double* scales, bool inverse, S* out) {
    for (Index i = 0; i < in.size(); ++i) {
      out[i] = in(i) * static_cast<RealOf<S>>(inverse ? 1 / scales[i] : scales[i]);
    }
  }

  double denoise_scaled(ConstVectorRef<S> r, EntryNoise noise, VectorRef<S> out) {
    // A mixture takes a variance for each entry; any other denoiser takes one entry at a time.
    const Index length = mixture ? chunk_size : 1;
    std::array<S, mixture ? chunk_size : 1> unscaled;
    double slopes = 0;
    for (Index first = 0; first < r.size(); first += length) {
      const Index size = std::min(length, r.size() - first);
      rescale(r.segment(first, size), noise.scales + first, true, unscaled.data());
      const Eigen::Ref<const Vector<S>> in = Vector<S>::Map(unscaled.data(), size);
      VectorRef<S> estimate = out.segment(first, size);
      if constexpr (mixture) {
        slopes += denoiser_.denoise(in, {noise.variance, noise.scales + first}, estimate);
      } else {
        slopes += denoiser_.denoise(in, noise.at(first), estimate);
      }
      rescale(estimate, noise.scales + first, false, estimate.data());
    }
    return slopes;
  }

  D denoiser_;
  std::shared_ptr<const ColumnScaling> scaling_;
  Vector<S> unscaled_;
};

}  // namespace oamp::detail
