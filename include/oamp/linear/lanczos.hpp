#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/core/random.hpp>
#include <oamp/core/spectrum.hpp>
#include <oamp/linear/gram_product.hpp>
#include <oamp/linear/tridiagonal_eigen.hpp>

// Stochastic Lanczos quadrature. k steps from a vector of random signs give the k-point Gauss rule
// for the eigenvalues of the Gram matrix as that vector sees them, which is all that a trace needs.
namespace oamp::detail {

/// What a few products tell about a Gram matrix.
struct SpectrumEstimate {
  Spectrum spectrum;
  /// The rule holds for 1 / (eigenvalue + shift) from this shift on. Zero if A A^H is well
  /// conditioned.
  double least_shift = 0;
  double smallest = 0;  ///< About the least eigenvalue of A A^H; zero unless A has full row rank.
  double largest = 0;
  Index steps = 0;  ///< The most that a probe took; they grow as the condition number of A.
};

/// The Lanczos recurrence of one probe.
class LanczosRule {
 public:
  LanczosRule() = default;

  /// Runs from a unit vector, of either side of A, until the rule holds for every shift above
  /// `finest` times the mean eigenvalue.
  template <Number S>
  LanczosRule(GramProduct<S>& gram, Vector<S> start, double finest, Index most_steps) {
    Vector<S> room(gram.rows());
    const auto product = [&](ConstVectorRef<S> in, VectorRef<S> out) {
      in.size() == gram.rows() ? gram.outer(in, out) : gram.smaller(in, out, room);
    };
    run<S>(std::move(start), product,
           [&] { return steps() >= most_steps || resolves(finest * mean()); });
  }

  /// Runs from a unit vector on any Hermitian `product`, until it is `done`.
  template <Number S>
  void run(Vector<S> current, FunctionRef<void(ConstVectorRef<S>, VectorRef<S>)> product,
           FunctionRef<bool()> done) {
    using Real = RealOf<S>;
    Vector<S> previous = Vector<S>::Zero(current.size());
    Vector<S> next(current.size());
    do {
      product(current, next);
      if (steps() > 0) next -= static_cast<Real>(beside_.back()) * previous;
      diagonal_.push_back(real_dot<S>(current, next));
      next -= static_cast<Real>(diagonal_.back()) * current;
      beside_.push_back(std::sqrt(energy<S>(next)));
      if (!std::isfinite(beside_.back())) {
        reject("the products of A must be finite, but a norm is ", beside_.back());
      }
      previous.swap(current);
      if (beside_.back() > 0) current = next / static_cast<Real>(beside_.back());
    } while (!done());
  }

  [[nodiscard]] Index steps() const { return std::ssize(diagonal_); }
  [[nodiscard]] double mean() const { return diagonal_.front(); }

  /// Whether conjugate gradients on G + shift would have converged by now. Their residual is one
  /// over the last orthonormal polynomial at -shift.
  [[nodiscard]] bool resolves(double shift) const {
    constexpr double residual = 0.01;
    double before = 0;
    double value = 1;
    for (std::size_t k = 0; k < diagonal_.size(); ++k) {
      const double raised = (diagonal_[k] + shift) * value - before;
      if (residual * std::abs(raised) >= beside_[k]) return true;
      before = beside_[k] * value;
      value = raised / beside_[k];
    }
    return false;
  }

  /// Appends the nodes, and their weights times `share`.
  void append_to(std::vector<double>& nodes, std::vector<double>& weights, double share) const {
    Tridiagonal t{Vector<double>::Map(diagonal_.data(), steps()),
                  Vector<double>::Map(beside_.data(), steps())};
    t.beside(steps() - 1) = 0;
    const GaussRule rule = gauss_rule_of(std::move(t));
    for (Index k = 0; k < steps(); ++k) {
      nodes.push_back(std::max(rule.nodes(k), 0.0));
      weights.push_back(share * rule.weights(k));
    }
  }

 private:
  std::vector<double> diagonal_;
  std::vector<double> beside_;
};

/// The rules of several probes as one.
struct PooledRules {
  std::vector<double> nodes = {};
  std::vector<double> weights = {};
  double resolved = 0;  ///< The least shift for which every rule holds.
  Index steps = 0;

  void add(const LanczosRule& rule, double share) {
    rule.append_to(nodes, weights, share);
    steps = std::max(steps, rule.steps());
  }

  [[nodiscard]] SpectrumEstimate estimate(Index rows, Index cols, Field field) const {
    const auto values = Vector<double>::Map(nodes.data(), std::ssize(nodes));
    const bool regular = rows <= cols && values.minCoeff() > 10 * resolved;
    return {
        .spectrum = {values, Vector<double>::Map(weights.data(), values.size()), rows, cols, field},
        .least_shift = regular ? 0 : resolved,
        .smallest = regular ? values.minCoeff() : 0,
        .largest = values.maxCoeff(),
        .steps = steps};
  }
};

/// Random signs, of unit length.
template <Number S>
Vector<S> lanczos_probe(Index size, Random& random) {
  Vector<S> signs(size);
  for (S& entry : signs) entry = RealOf<S>(random.sign() * std::sqrt(ratio(1, size)));
  return signs;
}

/// The most steps that a probe takes.
inline constexpr Index most_lanczos_steps = 400;

/// The probes that leave a trace about as uncertain as a mean over 4000 independent entries.
inline Index lanczos_probes(Index size) { return std::clamp<Index>((8191 + size) / size, 2, 32); }

/// The spectrum from seeded probes. Empty if one of them needs more steps than `budget`.
template <Number S>
std::optional<SpectrumEstimate> estimate_spectrum(GramProduct<S>& gram,
                                                  std::optional<Index> budget) {
  const Index most_steps = std::min(most_lanczos_steps, budget.value_or(most_lanczos_steps));
  const Index size = std::min(gram.rows(), gram.cols());
  const Index probes = lanczos_probes(size);
  // Below this, rounding leaks more out of a null space than the shift costs in bias.
  const double finest = std::sqrt(epsilon<S>);
  PooledRules pooled;
  double& resolved = pooled.resolved;
  Random random(0, 1);
  for (Index probe = 0; probe < probes; ++probe) {
    const LanczosRule rule(gram, lanczos_probe<S>(size, random), finest, most_steps);
    if (budget && !rule.resolves(finest * rule.mean())) return std::nullopt;
    pooled.add(rule, ratio(size, probes * gram.cols()));
    resolved = std::max(resolved, finest * rule.mean());
    while (resolved > 0 && !rule.resolves(resolved)) resolved *= 2;
  }
  return pooled.estimate(gram.rows(), gram.cols(), field_of<S>);
}

}  // namespace oamp::detail
