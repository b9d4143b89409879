#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include <oamp/core/errors.hpp>
#include <oamp/core/random.hpp>

namespace oamp::detail {

/// The parameters of a prior that is zero, or else of one shape at one of three scales.
class ScaleMixture {
 public:
  static constexpr std::size_t count = 4;
  using Values = std::array<double, count>;

  /// Without parameters, they are left to `guess` and `refit`.
  ScaleMixture() { guess(0.5, 1); }

  /// One scale, which is never changed.
  ScaleMixture(double sparsity, double signal_power) : stated_(true) {
    weights = {1 - require_fraction("sparsity", sparsity), sparsity, 0, 0};
    powers = {0, require_positive("signal_power", signal_power) / sparsity, 0, 0};
  }

  Values weights{};  ///< The first is that of zero.
  Values powers{};

  [[nodiscard]] double power() const {
    double sum = 0;
    for (std::size_t k = 0; k < count; ++k) sum += weights[k] * powers[k];
    return sum;
  }

  /// Scales a decade apart.
  void guess(double sparsity, double signal_power) {
    if (stated_) return;
    const double least = 3 * signal_power / (111 * sparsity);
    weights = {1 - sparsity, sparsity / 3, sparsity / 3, sparsity / 3};
    powers = {0, least, 10 * least, 100 * least};
  }

  /// The step of expectation maximisation, from each scale's members and their summed mean power.
  /// As in `GaussianMixture`, none dies, and none sinks into the `noise` and passes for zeros.
  void refit(const Values& members, const Values& energies, double noise) {
    double total = 0;
    for (std::size_t k = 0; k < count; ++k) total += std::max(members[k], 0.1);
    if (stated_ || !std::isfinite(total + energies.back())) return;
    const double least = std::min(3 * noise, power() / 10);
    for (std::size_t k = 0; k < count; ++k) {
      weights[k] = std::max(members[k], 0.1) / total;
      if (k > 0 && members[k] > 1e-3) powers[k] = std::max(energies[k] / members[k], least);
    }
  }

  /// The standard deviation of a scale that is picked by its weight.
  [[nodiscard]] double draw_scale(Random& random) const {
    std::size_t k = 0;
    for (double left = random.uniform(); k + 1 < count && (left -= weights[k]) >= 0;) ++k;
    return std::sqrt(powers[k]);
  }

  /// The probability of each scale, from the log of its likelihood.
  [[nodiscard]] Values shares(Values logs) const {
    double most = -infinity;
    for (std::size_t k = 0; k < count; ++k) most = weights[k] > 0 ? std::max(most, logs[k]) : most;
    double total = 0;
    for (std::size_t k = 0; k < count; ++k) {
      total += logs[k] = weights[k] * std::exp(std::clamp(logs[k] - most, -300.0, 0.0));
    }
    for (double& share : logs) share /= total;
    return logs;
  }

 private:
  bool stated_ = false;
};

}  // namespace oamp::detail
