#pragma once

#include <algorithm>
#include <complex>
#include <concepts>
#include <cstddef>
#include <span>

#include <oamp/core/function_ref.hpp>
#include <oamp/core/types.hpp>
#include <oamp/denoisers/constellation.hpp>
#include <oamp/detection/options.hpp>

namespace oamp::detail::mimo {

/// One call of a detector, already validated, with the caller's types erased.
template <std::floating_point Real>
struct Batch {
  using Complex = std::complex<Real>;

  /// One for each stream, or one for all.
  std::span<const Constellation> constellations;
  /// The channel of a problem where it lies, or null if that is not plain column-major storage.
  FunctionRef<const Complex*(Index)> find_channel;
  /// Writes a channel that is not.
  FunctionRef<void(Index, Eigen::Map<Matrix<Complex>>)> copy_channel;
  bool shared_channel;
  Index streams;
  ConstMatrixRef<Complex> y;
  const MimoOptions<Real>& options;
  /// Null for white noise; otherwise L, in the lower triangle, with covariance = noise_gain L L^H.
  const Matrix<Complex>* colouring = nullptr;
  double noise_gain = 1;

  [[nodiscard]] const Constellation& constellation(std::size_t stream) const {
    return constellations[constellations.size() == 1 ? 0 : stream];
  }

  [[nodiscard]] std::size_t first_with_same_constellation(std::size_t stream) const {
    if (constellations.size() == 1) return 0;
    const auto found =
        std::find(constellations.begin(), constellations.end(), constellations[stream]);
    return static_cast<std::size_t>(found - constellations.begin());
  }

  [[nodiscard]] double noise_variance(Index problem) const {
    if (options.noise_variances.empty()) return noise_gain * options.noise_variance.value_or(1);
    return noise_gain * double{options.noise_variances[static_cast<std::size_t>(problem)]};
  }
};

}  // namespace oamp::detail::mimo
