#pragma once

#include <oamp/core/types.hpp>

namespace oamp {

/// The matched filter A^H, equation (15a).
struct MatchedFilter {
  static double response(double /*eigenvalue*/, double /*error_variance*/,
                         double /*noise_variance*/) {
    return 1;
  }
  static double shift(double /*error_variance*/, double /*noise_variance*/) {
    return detail::infinity;
  }
};

/// The Moore-Penrose pseudo-inverse, equation (15b), for any shape and rank.
struct PseudoInverse {
  static double response(double eigenvalue, double /*error_variance*/, double /*noise_variance*/) {
    return eigenvalue > 0 ? 1 / eigenvalue : 0;
  }
  static double shift(double /*error_variance*/, double /*noise_variance*/) { return 0; }
};

/// The linear MMSE estimator (15c), which is the best choice (Lemma 1). Without noise it is the
/// pseudo-inverse.
struct Lmmse {
  static double response(double eigenvalue, double error_variance, double noise_variance) {
    return PseudoInverse::response(eigenvalue + shift(error_variance, noise_variance), 0, 0);
  }
  static double shift(double error_variance, double noise_variance) {
    return noise_variance > 0 ? noise_variance / error_variance : 0;
  }
};

}  // namespace oamp
