#pragma once

#include <cmath>

#include <oamp/core/function_ref.hpp>

namespace oamp::detail {

/// The point between `inside`, where `holds` is true, and `outside`, where it is false, at which it
/// changes. The answer is on the inside, within `tolerance` or as close as rounding allows.
inline double bisect(FunctionRef<bool(double)> holds, double inside, double outside,
                     double tolerance) {
  while (std::abs(outside - inside) > tolerance) {
    const double middle = (inside + outside) / 2;
    if (middle == inside || middle == outside) break;
    (holds(middle) ? inside : outside) = middle;
  }
  return inside;
}

/// `bisect` on a logarithmic scale, for positive ends and a relative tolerance.
inline double bisect_ratio(FunctionRef<bool(double)> holds, double inside, double outside,
                           double tolerance) {
  return std::exp(bisect([&](double exponent) { return holds(std::exp(exponent)); },
                         std::log(inside), std::log(outside), tolerance));
}

}  // namespace oamp::detail
