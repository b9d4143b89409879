#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>

#include <oamp/core/concepts.hpp>
#include <oamp/core/norms.hpp>
#include <oamp/denoisers/array_denoiser.hpp>
#include <oamp/denoisers/extrinsic.hpp>

namespace oamp {

/// The C of (18) that minimises the error: (38c) for a posterior mean, and for any other denoiser
/// the minimiser of Stein's unbiased risk estimate.
struct OptimalScale {};

/// A given C in (18).
class FixedScale {
 public:
  explicit FixedScale(double value) : value_(detail::require_positive("the fixed scale", value)) {}
  [[nodiscard]] double value() const { return value_; }

 private:
  double value_;
};

/// One of the two ways to choose C.
template <class T>
concept ScaleRule = std::same_as<T, OptimalScale> || std::same_as<T, FixedScale>;

/// Sums or means over the entries of a denoiser's input r and its correction d = estimate - r.
struct CorrectionMoments {
  double correction = 0;  ///< |d|^2
  double cross = 0;       ///< Re(conj(d) r)
  double input = 0;       ///< |r|^2

  /// Adds the sums of a block.
  template <Number S>
  void add(ConstVectorRef<S> r, ConstVectorRef<S> estimate) {
    const auto in = detail::reals(r.data(), r.size());
    const auto difference = detail::reals(estimate.data(), r.size()) - in;
    const double energy = detail::sum_of_squares(in);
    correction += detail::sum_of_squares(difference);
    input += energy;
    const double norm = std::sqrt(energy);
    if (norm > 0) cross += norm * (difference * (in * static_cast<RealOf<S>>(1 / norm))).sum();
  }
};

/// The message s = of_estimate * estimate + of_input * r of (25).
struct MessageWeights {
  double of_estimate = 0;
  double of_input = 0;
};

/// Makes a denoiser divergence-free: s = C (estimate - slope r), equations (18) and (25). The mean
/// slope is known only once every entry is denoised, so solvers call `inner()`, then `weights`.
template <std::copy_constructible D, ScaleRule Scale = OptimalScale>
class DivergenceFree {
 public:
  /// Whether s is the extrinsic mean (38b), whose error variance is then (39b).
  static constexpr bool extrinsic = Bayesian<D> && std::same_as<Scale, OptimalScale>;

  explicit DivergenceFree(D denoiser, Scale scale = {})
      : denoiser_(std::move(denoiser)), scale_(scale) {}

  /// The wrapped denoiser, whose output is the estimate.
  [[nodiscard]] const D& inner() const { return denoiser_; }
  [[nodiscard]] D& inner() { return denoiser_; }

  /// The weights of s for a mean slope. An `extrinsic` message does not read `moments`.
  [[nodiscard]] MessageWeights weights(double slope, const CorrectionMoments& moments) const {
    const double scale = scale_for(slope, moments);
    return {scale, -scale * slope};
  }

  /// The mean slope to use in a finite system, where a posterior mean's can reach one by chance.
  static double usable_slope(double slope) { return extrinsic ? std::min(slope, 0.99) : slope; }

  /// Both phases at once: writes s, whose divergence is zero.
  template <Dense In, detail::OutputFor<In> Out>
  requires Denoiser<D, ScalarOf<In>>
  double denoise(const In& r, double variance, Out&& out) const {
    using S = ScalarOf<In>;
    ConstVectorRef<S> input = r;
    VectorRef<S> message = out;
    const double slopes = denoiser_.denoise(input, variance, message);
    CorrectionMoments moments;
    moments.add<S>(input, message);
    const MessageWeights mix =
        weights(usable_slope(slopes / static_cast<double>(r.size())), moments);
    message = static_cast<RealOf<S>>(mix.of_estimate) * message +
              static_cast<RealOf<S>>(mix.of_input) * input;
    return 0;
  }

 private:
  [[nodiscard]] double scale_for(double slope, const CorrectionMoments& moments) const {
    if constexpr (std::same_as<Scale, FixedScale>) {
      return scale_.value();
    } else if constexpr (extrinsic) {
      return extrinsic_mean(1.0, 0.0, slope);
    } else {
      // With f = estimate - slope r = d + (1 - slope) r, Stein's lemma gives C = f.r / f.f.
      const double kept = 1 - slope;
      const double along_input = moments.cross + kept * moments.input;
      const double energy = moments.correction + kept * (moments.cross + along_input);
      // A linear denoiser leaves f = 0, up to rounding.
      return energy > 1e-6 * moments.correction ? along_input / energy : 0;
    }
  }

  D denoiser_;
  Scale scale_;
};

namespace detail {

template <class D>
struct DivergenceFreeOf {
  using Type = DivergenceFree<D>;
};
template <class D, class Scale>
struct DivergenceFreeOf<DivergenceFree<D, Scale>> {
  using Type = DivergenceFree<D, Scale>;
};

/// `D` if it is a `DivergenceFree` already, otherwise `D` wrapped with the optimal scale.
template <class D>
using AsDivergenceFree = typename DivergenceFreeOf<D>::Type;

/// The denoiser inside `AsDivergenceFree<D>`.
template <class D>
using InnerOf = std::remove_cvref_t<decltype(std::declval<AsDivergenceFree<D>>().inner())>;

}  // namespace detail
}  // namespace oamp
