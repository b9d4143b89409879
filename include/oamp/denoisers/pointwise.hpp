#pragma once

#include <complex>
#include <concepts>
#include <type_traits>
#include <utility>

#include <oamp/denoisers/array_denoiser.hpp>

namespace oamp {

/// What a scalar denoiser returns: its value at r, and its derivative there.
template <Number S>
struct Denoised {
  S value = 0;
  double slope = 0;
};

/// A function from one entry of r and the noise variance to a `Denoised`. It is called in double.
template <class F, class S>
concept ScalarDenoiser = Number<S> && std::copy_constructible<F> &&
    requires(const F function, detail::WithPrecision<S, double> r, double variance) {
  { function(r, variance).value } -> std::convertible_to<detail::WithPrecision<S, double>>;
  { function(r, variance).slope } -> std::convertible_to<double>;
};

namespace detail {

/// A generic callable is not tried on complex numbers unasked, as its body may not compile.
template <class F>
concept TakesComplex = (!std::is_class_v<F> || requires { &F::operator(); } ||
                        F::complex_signals) &&
                       ScalarDenoiser<F, std::complex<double>>;

}  // namespace detail

/// The separable denoiser that `pointwise` returns.
template <std::copy_constructible F>
class Pointwise {
 public:
  static constexpr bool separable = true;
  static constexpr bool complex_signals = detail::TakesComplex<F>;

  explicit Pointwise(F function) : function_(std::move(function)) {}

  /// See `Denoiser`.
  template <Dense In, detail::OutputFor<In> Out>
  requires ScalarDenoiser<F, ScalarOf<In>>
  double denoise(const In& r, double variance, Out&& out) const {
    using S = ScalarOf<In>;
    using Wide = detail::WithPrecision<S, double>;
    const auto kernel = [&](detail::ChunkIn<S> in, detail::ChunkOut<S> estimate) {
      double slopes = 0;
      for (Index i = 0; i < in.size(); ++i) {
        const auto denoised = function_(Wide(in(i)), variance);
        estimate(i) = static_cast<S>(denoised.value);
        slopes += denoised.slope;
      }
      return slopes;
    };
    return detail::sum_over_chunks<S>(r, variance, out, kernel);
  }

 private:
  F function_;
};

/// Lifts a `ScalarDenoiser` to vectors.
template <std::copy_constructible F>
Pointwise<F> pointwise(F function) {
  return Pointwise<F>(std::move(function));
}

}  // namespace oamp
