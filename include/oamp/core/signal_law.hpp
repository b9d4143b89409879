#pragma once

#include <algorithm>
#include <complex>
#include <utility>
#include <vector>

#include <oamp/core/errors.hpp>

namespace oamp {

/// The distribution of one entry of x: a Gaussian mixture in which variance 0 is a point mass.
/// For complex signals each component is circular about its mean.
class SignalLaw {
 public:
  /// One term of the mixture.
  struct Component {
    double weight = 1;
    std::complex<double> mean = 0;
    double variance = 0;
  };

  /// Weights are normalised to sum to one; components of weight 0 are dropped.
  explicit SignalLaw(std::vector<Component> components) : components_(std::move(components)) {
    double total = 0;
    for (const Component& component : components_) {
      total += detail::require_non_negative("a component's weight", component.weight);
      detail::require_non_negative("a component's variance", component.variance);
      detail::require_non_negative("the magnitude of a component's mean", std::abs(component.mean));
    }
    detail::require_positive("the sum of the components' weights", total);
    std::erase_if(components_, [](const Component& component) { return component.weight == 0; });
    for (Component& component : components_) component.weight /= total;
  }

  [[nodiscard]] const std::vector<Component>& components() const { return components_; }

  /// Whether every component has mean zero.
  [[nodiscard]] bool centred() const {
    return std::all_of(components_.begin(), components_.end(),
                       [](const Component& component) { return component.mean == 0.0; });
  }

  /// E x.
  [[nodiscard]] std::complex<double> mean() const {
    std::complex<double> sum = 0;
    for (const Component& component : components_) sum += component.weight * component.mean;
    return sum;
  }

  /// E|x - E x|^2.
  [[nodiscard]] double variance() const {
    const std::complex<double> centre = mean();
    double sum = 0;
    for (const Component& component : components_) {
      sum += component.weight * (component.variance + std::norm(component.mean - centre));
    }
    return sum;
  }

  /// E|x|^2.
  [[nodiscard]] double power() const { return variance() + std::norm(mean()); }

 private:
  std::vector<Component> components_;
};

}  // namespace oamp
