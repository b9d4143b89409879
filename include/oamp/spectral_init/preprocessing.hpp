#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/function_ref.hpp>
#include <oamp/core/gauss_kronrod.hpp>

namespace oamp {

/// The weights T of the matrix A^H diag(T) A, as a function of u = y^2 / mean(y^2).
enum class Preprocessing {
  /// (u - 1) / (u + sqrt(2 M / (N dim)) - 1), with dim = 1 for real and 2 for complex signals. It
  /// is bounded, and works from the same M / N as the optimum.
  mondelli_montanari,
  /// 1 - 1 / u, which gives the largest overlap but slows the eigensolver.
  optimal,
  /// u if it is at most 4, and otherwise 0.
  trimming,
};

/// The large-system law of the leading eigenvector (Lu and Li). All zero if it is unrelated to x.
struct SpectralPrediction {
  double overlap = 0;     ///< |alpha_0|^2, the squared cosine with x.
  double root = 0;        ///< lambda. The Onsager term is T / lambda times A x^0.
  double eigenvalue = 0;  ///< Of A^H diag(T) A, when the columns of A have unit norm.
};

namespace detail {

inline constexpr double trimming_level = 4;

inline double preprocess(Preprocessing kind, double u, double oversampling, Field field) {
  if (kind == Preprocessing::trimming) return u <= trimming_level ? u : 0;
  if (kind == Preprocessing::optimal) return 1 - 1 / u;
  const double per_unknown = field == Field::real ? oversampling : oversampling / 2;
  return (u - 1) / (u + std::max(std::sqrt(2 * per_unknown) - 1, 0.0));
}

/// The joint law of T and u, as samples or as quadrature nodes.
struct WeightLaw {
  Eigen::ArrayXd probability;
  Eigen::ArrayXd weight;  ///< T
  Eigen::ArrayXd excess;  ///< E[|z|^2 | y] / E|z|^2 - 1, which without noise is u - 1.
};

/// The root above the largest weight of a function that falls through zero there, or else 0.
inline double root_above(const WeightLaw& law, FunctionRef<double(double)> function) {
  const double top = law.weight.maxCoeff();
  double lower = 1e-10 * top;
  double upper = 1e10 * top;
  if (!(top > 0 && function(top + lower) > 0 && function(top + upper) < 0)) return 0;
  for (int halving = 0; halving < 48; ++halving) {
    const double middle = std::sqrt(lower * upper);
    (function(top + middle) > 0 ? lower : upper) = middle;
  }
  return top + lower;
}

/// For IID entries. With G = T / (lambda - T), lambda solves E[(u - 1) G] = N / M.
inline SpectralPrediction predict_iid(const WeightLaw& law, double oversampling) {
  const double share = 1 / oversampling;
  const double root = root_above(law, [&](double lambda) {
    return (law.probability * law.excess * law.weight / (lambda - law.weight)).sum() - share;
  });
  if (root == 0) return {};
  const Eigen::ArrayXd g = law.weight / (root - law.weight);
  const double spare = share - (law.probability * g.square()).sum();
  if (!(spare > 0)) return {};
  const double overlap = spare / (share + (law.probability * law.excess * g.square()).sum());
  return {std::min(overlap, 1.0), root, root * (share + (law.probability * g).sum())};
}

/// For orthonormal columns of a Haar matrix (Ma, Dudeja, Xu, Maleki and Wang). With g proportional
/// to 1 / (lambda - T) and of mean one, lambda solves E[u g] = M / (M - N).
inline SpectralPrediction predict_orthonormal(const WeightLaw& law, double oversampling) {
  if (!(oversampling > 1)) return {};
  const double target = oversampling / (oversampling - 1);
  const auto mean_resolvent = [&](double lambda) {
    return (law.probability / (lambda - law.weight)).sum();
  };
  const double root = root_above(law, [&](double lambda) {
    return (law.probability * (1 + law.excess) / (lambda - law.weight)).sum() -
           target * mean_resolvent(lambda);
  });
  if (root == 0) return {};
  const Eigen::ArrayXd g2 = (mean_resolvent(root) * (root - law.weight)).inverse().square();
  const double spread = target * (law.probability * g2).sum();
  const double spare = square(target) - spread;
  if (!(spare > 0)) return {};
  const double overlap = spare / ((law.probability * (1 + law.excess) * g2).sum() - spread);
  return {std::clamp(overlap, 0.0, 1.0), root, root - 1 / (target * mean_resolvent(root))};
}

/// Quadrature in |z|, on panels that halve towards the pole at 0 and the jump of trimming.
inline WeightLaw gaussian_weight_law(Preprocessing kind, double oversampling, Field field) {
  const double jump = std::sqrt(trimming_level);
  std::vector<double> edges{0};
  for (int k = 30; k > 0; --k) edges.push_back(std::ldexp(jump, -k));
  for (int k = 2; k <= 30; ++k) edges.push_back(jump - std::ldexp(jump, -k));
  for (int k = 0; k <= 10; ++k) edges.push_back(jump + k);

  const Index size = (std::ssize(edges) - 1) * std::ssize(kronrod_rule);
  WeightLaw law{Eigen::ArrayXd(size), Eigen::ArrayXd(size), Eigen::ArrayXd(size)};
  Index i = 0;
  for (auto edge = edges.begin(); edge + 1 != edges.end(); ++edge) {
    for (const KronrodNode& node : kronrod_rule) {
      const double radius =
          std::midpoint(edge[0], edge[1]) + (edge[1] - edge[0]) / 2 * node.position;
      const double u = radius * radius;
      const double density = field == Field::real ? std::exp(-u / 2) : radius * std::exp(-u);
      law.probability(i) = (edge[1] - edge[0]) * node.weight * density;
      law.weight(i) = preprocess(kind, u, oversampling, field);
      law.excess(i++) = u - 1;
    }
  }
  law.probability /= law.probability.sum();
  return law;
}

}  // namespace detail

/// What the spectral estimate achieves on noiseless magnitudes through a large IID matrix with
/// `oversampling` = M / N.
inline SpectralPrediction predict_spectral(double oversampling, Field field,
                                           Preprocessing kind = Preprocessing::mondelli_montanari) {
  detail::require_positive("oversampling", oversampling);
  return detail::predict_iid(detail::gaussian_weight_law(kind, oversampling, field), oversampling);
}

}  // namespace oamp
