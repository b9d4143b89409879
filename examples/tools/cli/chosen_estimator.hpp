#pragma once

#include <oamp/core/errors.hpp>
#include <oamp/linear/estimators.hpp>
#include <string>

namespace oamp::tools {

/// A built-in linear estimator that is chosen at run time, so that all three share one solver type.
struct ChosenEstimator {
  double (*response)(double, double, double) = Lmmse::response;
  double (*shift)(double, double) = Lmmse::shift;

  /// "lmmse", "pinv" or "mf".
  static ChosenEstimator named(const std::string& name) {
    if (name == "lmmse") return {};
    if (name == "pinv") return {PseudoInverse::response, PseudoInverse::shift};
    if (name == "mf") return {MatchedFilter::response, MatchedFilter::shift};
    detail::reject("the estimator must be lmmse, pinv or mf, but is ", name);
  }
};

}  // namespace oamp::tools
