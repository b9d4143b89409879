#pragma once

#include <oamp/core/types.hpp>

namespace oamp::detail {

/// The numbers of a contiguous vector as reals, on which sums vectorise.
template <Number S>
auto reals(const S* data, Index size) {
  return Eigen::Array<RealOf<S>, Eigen::Dynamic, 1>::Map(reinterpret_cast<const RealOf<S>*>(data),
                                                         axes<S> * size);
}

template <Number S>
auto reals(S* data, Index size) {
  return Eigen::Array<RealOf<S>, Eigen::Dynamic, 1>::Map(reinterpret_cast<RealOf<S>*>(data),
                                                         axes<S> * size);
}

/// The sum of squares of a real array, even where float would overflow or underflow.
template <class Derived>
double sum_of_squares(const Eigen::ArrayBase<Derived>& values) {
  const double sum = values.square().sum();
  if constexpr (std::same_as<typename Derived::Scalar, float>) {
    if (!(sum > 1e-25 && sum < 1e35)) return values.template cast<double>().square().sum();
  }
  return sum;
}

/// The squared norm of a vector.
template <Number S>
double energy(ConstVectorRef<S> values) {
  return sum_of_squares(reals(values.data(), values.size()));
}

}  // namespace oamp::detail
