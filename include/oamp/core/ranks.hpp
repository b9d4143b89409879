// How the processes that share a distributed operator make sure that they have the same input. One
// that threw or branched alone would leave the others waiting for ever.
#pragma once

#include <bit>
#include <cstdint>

#include <oamp/core/function_ref.hpp>
#include <oamp/core/types.hpp>

namespace oamp::detail {

/// Sums up a run of values in 64 bits. Equal runs give equal results, and others hardly ever do.
class Fingerprint {
 public:
  Fingerprint& add(double value) {
    constexpr std::uint64_t odd_multiplier = 0x9E3779B97F4A7C15U;
    bits_ = std::rotl(bits_ ^ std::bit_cast<std::uint64_t>(value), 29) * odd_multiplier + 1;
    return *this;
  }

  template <Number S>
  Fingerprint& add(ConstMatrixRef<S> values) {
    add(static_cast<double>(values.rows())).add(static_cast<double>(values.cols()));
    for (Index j = 0; j < values.cols(); ++j) {
      for (const S value : values.col(j)) {
        add(std::real(value));
        if constexpr (is_complex<S>) add(value.imag());
      }
    }
    return *this;
  }

  [[nodiscard]] std::uint64_t bits() const { return bits_; }

 private:
  std::uint64_t bits_ = 0;
};

/// Adds an input to a fingerprint. Only a distributed operator calls it.
using Describe = FunctionRef<void(Fingerprint&)>;

/// If `a` is or holds a distributed operator, all ranks call this together, and all throw unless
/// their input `name` is the same. For any other matrix, operator or system it does nothing.
template <class A>
void require_same_on_ranks(const A& a, const char* name, Describe describe) {
  if constexpr (requires { a.require_same_on_ranks(name, describe); }) {
    a.require_same_on_ranks(name, describe);
  }
}

/// The same for measurements. Call it before anything that checks or reads them.
template <class A, Dense Y>
void require_same_y(const A& a, const Y& y) {
  require_same_on_ranks(a, "y", [&](Fingerprint& print) { print.add<ScalarOf<Y>>(y); });
}

}  // namespace oamp::detail
