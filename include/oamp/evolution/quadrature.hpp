#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include <oamp/core/function_ref.hpp>
#include <oamp/core/gauss_kronrod.hpp>
#include <oamp/core/lanes.hpp>
#include <oamp/core/types.hpp>

namespace oamp::detail {

/// Adaptive Gauss-Kronrod integration of three functions at once. The integrand is called on many
/// points together, so that it can be vectorised.
class Quadrature {
 public:
  static constexpr Index nodes = kronrod_rule.size();
  static constexpr Index most_points = 256;
  using Pack = Lanes<double>;

  using Integrals = Eigen::Array3d;
  /// The integrand gets whole `Pack`s of them, filled up by repeating the last.
  using Points = Eigen::Array<double, Eigen::Dynamic, 1, 0, most_points, 1>;
  using Values = std::array<Points, 3>;
  /// Writes its values at the points to `Values`, which have their size.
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

  static constexpr Index padded(Index count) {
    return (count + Pack::width - 1) / Pack::width * Pack::width;
  }

  /// The rule in whole packs. The last node is repeated, with no weight.
  struct Rule {
    using Column = std::array<double, (nodes + Pack::width - 1) / Pack::width * Pack::width>;
    Column positions;
    Column weights;
    Column error_weights;
  };

  static constexpr Rule rule = [] {
    Rule made{};
    made.positions.fill(kronrod_rule.back().position);
    for (std::size_t i = 0; i < kronrod_rule.size(); ++i) {
      made.positions[i] = kronrod_rule[i].position;
      made.weights[i] = kronrod_rule[i].weight;
      made.error_weights[i] = kronrod_rule[i].weight - kronrod_rule[i].gauss_weight;
    }
    return made;
  }();

  /// Evaluates some panels from `first` on, and returns how many.
  std::size_t evaluate(std::size_t first, Integrand integrand) {
    constexpr Index most_panels = (most_points - padded(nodes)) / nodes + 1;
    const Index count = std::min(most_panels, static_cast<Index>(panels_.size() - first));
    Panel* panels = &panels_[first];
    Points points(padded((count - 1) * nodes + padded(nodes)));
    for (Index p = 0; p < count; ++p) {
      const double half = (panels[p].upper - panels[p].lower) / 2;
      for (Index i = 0; i < nodes; i += Pack::width) {
        (panels[p].lower + half + half * Pack::load(rule.positions.data() + i))
            .store(&points(p * nodes + i));
      }
    }
    points.tail(points.size() - count * nodes) = points(count * nodes - 1);
    Values values;
    for (Points& value : values) value.resize(points.size());
    integrand(points, values);
    for (Index p = 0; p < count; ++p) {
      const double half = (panels[p].upper - panels[p].lower) / 2;
      Index k = 0;
      for (const Points& value : values) {
        Pack sum;
        Pack error;
        for (Index i = 0; i < nodes; i += Pack::width) {
          const Pack samples = Pack::load(&value(p * nodes + i));
          sum.add_product(samples, Pack::load(rule.weights.data() + i));
          error.add_product(samples, Pack::load(rule.error_weights.data() + i));
        }
        panels[p].value(k) = half * sum.sum();
        panels[p].error(k++) = half * std::abs(error.sum());
      }
    }
    return static_cast<std::size_t>(count);
  }

  std::vector<Panel> panels_;
};

}  // namespace oamp::detail
