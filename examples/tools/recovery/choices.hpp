#pragma once

#include <oamp/operators/sampling.hpp>
#include <optional>
#include <string>
#include <vector>

namespace oamp::tools {

/// What the command line of oamp-recover says about the model and the solver, in its own words.
/// An empty text is a flag that was not given.
struct Choices {
  std::string channel = "linear";
  std::string prior;
  std::optional<double> sparsity;
  std::optional<double> signal_power;
  std::optional<double> noise_variance;
  std::optional<double> lambda;
  std::optional<Index> group_size;
  bool shared_support = false;
  std::string shape;
  std::string field;
  bool intercept = false;
  bool no_intercept = false;
  bool no_outliers = false;
  std::string algorithm = "oamp";
  std::string estimator = "lmmse";

  /// Whether a plain iteration is asked for, in the place of the one that `recover` runs.
  [[nodiscard]] bool plain_iteration() const {
    return channel == "linear" && (algorithm != "oamp" || estimator != "lmmse");
  }
};

/// The picture's shape, from a text such as 96x128.
Shape parse_shape(const std::string& text);

/// Throws, naming the flags, if a value is impossible or two contradict each other. Returns the
/// flags that the method has no use for.
std::vector<std::string> check_choices(const Choices& choices);

}  // namespace oamp::tools
