#pragma once

#include <oamp/core/types.hpp>

namespace oamp::detail {

/// A denoiser whose x takes a few values, and which says so by `finite_alphabet = true`.
template <class D>
concept FiniteAlphabet = requires {
  requires D::finite_alphabet;
};

/// On a short block of symbols, the one or two in doubt can keep the variances in a small cycle for
/// ever. The decisions have settled once tau^2 has stopped falling, and the estimate moves by
/// less than the error that it admits to.
class DecisionWatch {
 public:
  /// Takes one step's tau^2, mean squared movement and estimated error.
  bool settled(double input_variance, double movement, double mse) {
    if (input_variance < (1 - least_fall) * lowest_) {
      lowest_ = input_variance;
      idle_steps_ = 0;
      return false;
    }
    return ++idle_steps_ >= patience && movement <= mse;
  }

 private:
  /// Slower than this, even the default 300 steps would gain only a quarter of a decibel.
  static constexpr double least_fall = 1e-3;
  static constexpr int patience = 5;

  double lowest_ = infinity;
  int idle_steps_ = 0;
};

}  // namespace oamp::detail
