#pragma once

#include <concepts>

namespace oamp {

/// A number, or an Eigen array that holds one for each entry or for each problem.
template <class T>
concept Elementwise = requires(const T& value) {
  (value - value * value) / value;
};

/// (38b, c): what an estimate says beyond its own input, when its slope in that input is `slope`.
/// With Eigen arrays the result is an expression: assign it while the arguments are alive.
template <Elementwise Estimate, Elementwise Input, Elementwise Slope>
auto extrinsic_mean(const Estimate& estimate, const Input& input, const Slope& slope) {
  return (estimate - slope * input) / (1 - slope);
}

/// (39b): the error variance of `extrinsic_mean`, if the estimate is a posterior mean.
template <Elementwise Variance, Elementwise Slope>
auto extrinsic_variance(const Variance& input_variance, const Slope& slope) {
  return input_variance * slope / (1 - slope);
}

}  // namespace oamp
