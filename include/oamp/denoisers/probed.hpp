#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <utility>

#include <oamp/core/errors.hpp>
#include <oamp/core/norms.hpp>
#include <oamp/core/random.hpp>

namespace oamp {

/// How `probed` estimates a divergence.
struct ProbeOptions {
  /// Each probe costs one more call. By default, enough to probe 4096 entries in all, up to 16.
  Index probes = 0;
  std::uint64_t seed = 0;
};

/// A function of a whole vector: `f(r, variance, out)` writes it, or `f(r, variance)` returns it.
template <class F, class S>
concept VectorFunction = std::copy_constructible<F> &&
    (std::invocable<F&, ConstVectorRef<S>, double, VectorRef<S>&> ||
     std::invocable<F&, ConstVectorRef<S>, double>);

/// The `Denoiser` that `probed` returns.
template <Number S, VectorFunction<S> F>
class Probed {
 public:
  Probed(F function, const ProbeOptions& options)
      : function_(std::move(function)), options_(options) {
    if (options.probes != 0) detail::require_count("probes", options.probes);
  }

  /// See `Denoiser`. The mean of b^H (f(r + h b) - f(r)) / h over random b tends to the divergence.
  double denoise(ConstVectorRef<S> r, double variance, VectorRef<S> out) {
    using Real = RealOf<S>;
    detail::require_positive("variance", variance);
    detail::require_size("the length of out", out.size(), r.size());
    if (probes_.rows() != r.size()) draw_probes(r.size());
    call(r, variance, out);
    // Small beside the noise, yet large enough to step over a jump and to survive rounding.
    const double typical = std::sqrt(detail::energy<S>(r) / static_cast<double>(r.size()));
    const auto step =
        static_cast<Real>(std::max(0.05 * std::sqrt(variance), 30 * detail::epsilon<S> * typical));
    double sum = 0;
    for (Index p = 0; p < probes_.cols(); ++p) {
      moved_ = r + step * probes_.col(p);
      call(moved_, variance, response_);
      sum += std::real(probes_.col(p).dot((response_ - out) / step));
    }
    return sum / static_cast<double>(probes_.cols());
  }

 private:
  /// Entries of modulus one. They stay the same in every call, so that the iteration can settle.
  void draw_probes(Index size) {
    const Index enough = std::min<Index>((4095 + size) / std::max<Index>(size, 1), 16);
    probes_.resize(size, options_.probes > 0 ? options_.probes : enough);
    Random random(options_.seed, 0x70726f6265U);
    for (Index i = 0; i < probes_.size(); ++i) {
      probes_(i) = static_cast<RealOf<S>>(random.sign());
      if constexpr (is_complex<S>) probes_(i) *= random.sign() > 0 ? S(1) : S(0, 1);
    }
    moved_.resize(size);
    response_.resize(size);
  }

  void call(ConstVectorRef<S> r, double variance, VectorRef<S> out) {
    if constexpr (std::invocable<F&, ConstVectorRef<S>, double, VectorRef<S>&>) {
      function_(r, variance, out);
    } else {
      const Vector<S> value = function_(r, variance);
      detail::require_size("the length of the denoiser's result", value.size(), out.size());
      out = value;
    }
  }

  F function_;
  ProbeOptions options_;
  Matrix<S> probes_;
  Vector<S> moved_;
  Vector<S> response_;
};

/// Makes a denoiser of any function of the whole vector, such as a picture filter. Its divergence
/// is estimated from seeded probes.
template <Number S = double, VectorFunction<S> F>
Probed<S, F> probed(F function, const ProbeOptions& options = {}) {
  return {std::move(function), options};
}

}  // namespace oamp
