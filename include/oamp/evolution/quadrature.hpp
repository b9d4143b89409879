#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include <oamp/core/function_ref.hpp>
#include <oamp/core/gauss_kronrod.hpp>
#include <oamp/core/types.hpp>

namespace oamp::detail {

/// Adaptive Gauss-Kronrod integration of three functions at once. The integrand is called on many
/// points together, so that it can be vectorised.
class Quadrature {
 public:
  static constexpr Index nodes = kronrod_rule.size();
  static constexpr Index panels_per_call = 12;

  using Integrals = Eigen::Array3d;
  using Points = Eigen::Array<double, Eigen::Dynamic, 1, 0, nodes * panels_per_call, 1>;
  using Values = std::array<Points, 3>;
  /// Adds its values at the points to `Values`, which start at zero.
  using Integrand = FunctionRef<void(const Points&, Values&)>;
  /// The error allowed in each integral, given the present estimates.
  using Tolerance = FunctionRef<Integrals(const Integrals&)>;

  /// Integrates from the least breakpoint to the greatest. Narrow features need one nearby.
  Integrals integrate(std::vector<double>& breakpoints, Integrand integrand, Tolerance tolerance) {
    std::sort(breakpoints.begin(), breakpoints.end());
    panels_.clear();
    for (std::size_t i = 1; i < breakpoints.size(); ++i) {
      if (breakpoints[i] > breakpoints[i - 1])
        panels_.push_back({breakpoints[i - 1], breakpoints[i]});
    }
    std::size_t evaluated = 0;
    while (true) {
      while (evaluated < panels_.size()) evaluated += evaluate(evaluated, integrand);
      Integrals total = Integrals::Zero();
      for (const Panel& panel : panels_) total += panel.value;
      // Accurate panels move to the front; the others are halved.
      const Integrals allowed = tolerance(total);
      const auto rough = std::partition(panels_.begin(), panels_.end(), [&](const Panel& panel) {
        return !(panel.error > allowed).any();
      });
      constexpr std::size_t most_panels = 2000;
      if (rough == panels_.end() || evaluated > most_panels) return total;
      const std::size_t count = evaluated;
      evaluated = static_cast<std::size_t>(rough - panels_.begin());
      for (std::size_t i = evaluated; i < count; ++i) {
        const double middle = (panels_[i].lower + panels_[i].upper) / 2;
        panels_.push_back({middle, panels_[i].upper});
        panels_[i].upper = middle;
      }
    }
  }

 private:
  struct Panel {
    double lower;
    double upper;
    Integrals value = Integrals::Zero();
    Integrals error = Integrals::Zero();
  };

  using NodeArray = Eigen::Array<double, nodes, 1>;

  struct Rule {
    NodeArray positions;
    NodeArray weights;
    NodeArray error_weights;
  };

  static Rule make_rule() {
    Rule rule;
    Index i = 0;
    for (const KronrodNode& node : kronrod_rule) {
      rule.positions(i) = node.position;
      rule.weights(i) = node.weight;
      rule.error_weights(i++) = node.weight - node.gauss_weight;
    }
    return rule;
  }

  /// Evaluates some panels from `first` on, and returns how many.
  std::size_t evaluate(std::size_t first, Integrand integrand) {
    const Index count = std::min(panels_per_call, static_cast<Index>(panels_.size() - first));
    Panel* panels = &panels_[first];
    Points points(count * nodes);
    for (Index p = 0; p < count; ++p) {
      const double half = (panels[p].upper - panels[p].lower) / 2;
      NodeArray::Map(&points(p * nodes)) = (panels[p].lower + half) + half * rule_.positions;
    }
    Values values;
    for (Points& value : values) value.setZero(points.size());
    integrand(points, values);
    for (Index p = 0; p < count; ++p) {
      const double half = (panels[p].upper - panels[p].lower) / 2;
      Index k = 0;
      for (const Points& value : values) {
        const auto samples = NodeArray::Map(&value(p * nodes));
        panels[p].value(k) = half * (samples * rule_.weights).sum();
        panels[p].error(k++) = half * std::abs((samples * rule_.error_weights).sum());
      }
    }
    return static_cast<std::size_t>(count);
  }

  Rule rule_ = make_rule();
  std::vector<Panel> panels_;
};

}  // namespace oamp::detail
