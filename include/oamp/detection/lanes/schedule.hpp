#pragma once

#include <concepts>

#include <oamp/core/lanes.hpp>
#include <oamp/detection/options.hpp>

namespace oamp::detail::mimo {

/// How a method iterates.
struct Schedule {
  int iterations = 1;
  double damping = 1;
};

/// The default schedule of a method.
constexpr Schedule default_schedule(MimoMethod method) {
  switch (method) {
    case MimoMethod::oamp:
      return {.iterations = 30, .damping = 0.5};
    case MimoMethod::amp:
      return {.iterations = 20, .damping = 0.7};
    case MimoMethod::lmmse:
      return {.iterations = 1, .damping = 1};
    default:
      return {.iterations = 10, .damping = 0.1};
  }
}

/// A prior variance, relative to the signal power, below which the linear stage would lose the
/// evidence in rounding.
template <std::floating_point Real>
inline constexpr Real least_prior_variance = Real(1000 * epsilon<Real>);

/// Moves `value` a fraction `weight` of the way to `proposed`.
template <std::floating_point Real>
EIGEN_ALWAYS_INLINE void damp(Lanes<Real>& value, const Lanes<Real>& proposed,
                              const Lanes<Real>& weight) {
  value.add_product(weight, proposed - value);
}

}  // namespace oamp::detail::mimo
