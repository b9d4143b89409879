#include "recovery/choices.hpp"

#include <cmath>
#include <oamp/core/errors.hpp>

#include "cli/numbers.hpp"

namespace oamp::tools {

Shape parse_shape(const std::string& text) {
  const std::size_t cross = text.find_first_of("xX");
  const auto side = [&](std::string_view digits) {
    const double value = cross == std::string::npos ? 0 : parse_flag_real(digits).value_or(0);
    if (!(value >= 1 && value < 0x1p31 && value == std::floor(value))) {
      detail::reject("--shape must be a height and a width, such as 96x128, but is ", text);
    }
    return Index(value);
  };
  return {.height = side(text.substr(0, cross)), .width = side(text.substr(cross + 1))};
}

namespace {

void require_consistent(const Choices& choices) {
  const auto refuse = [](bool both, const std::string& first, const std::string& second) {
    if (both) detail::reject(first, " does not go with ", second);
  };
  const std::string channel = "--channel " + choices.channel;
  const std::string prior = "--prior " + choices.prior;
  // Each of these says what x is like.
  std::vector<std::string> priors;
  if (!choices.prior.empty()) priors.push_back(prior);
  if (choices.shared_support) priors.emplace_back("--shared-support");
  if (choices.group_size) priors.emplace_back("--group-size");
  if (!choices.shape.empty()) priors.emplace_back("--shape");
  if (priors.size() > 1) refuse(true, priors[0], priors[1]);

  const bool linear_only =
      choices.shared_support || !choices.shape.empty() || choices.prior == "l1";
  const bool learned = linear_only || choices.group_size || choices.prior == "non-negative";
  if (linear_only) refuse(choices.channel != "linear", priors[0], channel);
  if (learned) refuse(choices.plain_iteration(), priors[0], "--algorithm or --estimator");
  if (choices.lambda && choices.prior != "l1") detail::reject("--lambda needs --prior l1");
  refuse(choices.intercept && choices.no_intercept, "--intercept", "--no-intercept");
  refuse(choices.prior == "non-negative" && choices.field == "complex", prior, "--field complex");
  if (choices.channel == "logistic" || choices.channel == "poisson") {
    refuse(choices.noise_variance.has_value(), "--noise-variance", channel);
    refuse(choices.field == "complex", "--field complex", channel);
  }
}

}  // namespace

std::vector<std::string> check_choices(const Choices& choices) {
  if (choices.sparsity) detail::require_fraction("--sparsity", *choices.sparsity);
  if (choices.signal_power) detail::require_positive("--signal-power", *choices.signal_power);
  if (choices.noise_variance)
    detail::require_non_negative("--noise-variance", *choices.noise_variance);
  if (choices.lambda) detail::require_positive("--lambda", *choices.lambda);
  if (choices.group_size) detail::require_count("--group-size", *choices.group_size);
  if (!choices.shape.empty()) parse_shape(choices.shape);
  require_consistent(choices);

  const bool linear = choices.channel == "linear";
  const bool sparse = (choices.prior.empty() || choices.prior == "bernoulli-gaussian") &&
                      !choices.shared_support && !choices.group_size && choices.shape.empty();
  const bool sized =
      choices.channel == "sign" || choices.prior == "bpsk" || (choices.sparsity && sparse);
  const bool convex = choices.prior == "l1" || !choices.shape.empty();
  std::vector<std::string> unused;
  if (!linear && choices.prior == "soft-threshold") unused.emplace_back("--prior");
  if (choices.sparsity && !sparse) unused.emplace_back("--sparsity");
  if (choices.signal_power && !sized) unused.emplace_back("--signal-power");
  if (choices.noise_variance && convex) unused.emplace_back("--noise-variance");
  if (!linear && choices.algorithm != "oamp") unused.emplace_back("--algorithm");
  if ((!linear || choices.algorithm == "amp") && choices.estimator != "lmmse")
    unused.emplace_back("--estimator");
  return unused;
}

}  // namespace oamp::tools
