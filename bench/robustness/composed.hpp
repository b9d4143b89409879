// Problems composed at random: matrix family x shape x signal x SNR x habit x channel.
#pragma once

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include <oamp/channels/quantizer.hpp>
#include <oamp/recover_from_signs.hpp>
#include <oamp/retrieve_phase.hpp>

#include "families.hpp"

namespace oamp::robustness {

/// One composed problem, and how `recover` did on it. Errors are over the entries that A sees.
struct ComposedRun {
  std::array<std::string, 6> traits;  ///< Family, shape, signal, SNR, habit and channel.
  double error = 0;
  double reported = 0;
  double ridge = detail::infinity;  ///< The error of ridge regression, for linear data.
  double least = 0;                 ///< Errors below this, -80 dB, all count alike.
  Model model = {};
  bool converged = false;

  [[nodiscard]] double understatement() const {
    return std::max(error, least) / std::max(reported, least);
  }
  [[nodiscard]] bool silently_wrong() const { return converged && !(understatement() <= 10); }
  [[nodiscard]] bool behind_ridge() const { return !(error <= 4 * std::max(ridge, least)); }
  [[nodiscard]] bool timid() const { return !converged || understatement() < 0.01; }
};

/// Ridge regression, tuned by generalised cross-validation on the eigenvectors of A^T A.
inline Vector<double> tuned_ridge(const Matrix<double>& a, const Vector<double>& y) {
  const Eigen::SelfAdjointEigenSolver<Matrix<double>> gram(product<double>(a.adjoint(), a));
  const Eigen::ArrayXd values = gram.eigenvalues().array().max(0);
  const Eigen::ArrayXd along = gram.eigenvectors().adjoint() * (a.adjoint() * y);
  Vector<double> best = Vector<double>::Zero(a.cols());
  double least = detail::infinity;
  for (int step = -52; step <= 8; ++step) {
    const Eigen::ArrayXd shifted = values + values.maxCoeff() * std::pow(10, step / 4.0);
    const Vector<double> x = gram.eigenvectors() * (along / shifted).matrix();
    const double spare = double(a.rows()) - (values / shifted).sum();
    const double score = (y - a * x).squaredNorm() / (spare * spare);
    if (spare > 0.01 && score < least) best = x;
    if (spare > 0.01) least = std::min(least, score);
  }
  return best;
}

template <std::ranges::random_access_range Choices>
const auto& pick(const Choices& choices, Random& random) {
  return choices[std::size_t(random.below(std::ssize(choices)))];
}

/// What people do to their data. The first few change A or x, and suit any channel.
inline const std::vector<std::string> habits{"none",         "other units", "zero column",
                                             "twin columns", "masked rows", "repeated rows",
                                             "centred",      "offset",      "outliers"};

inline void change_columns(const std::string& habit, Matrix<double>& a, Vector<double>& x,
                           Random& random) {
  const Index j = random.below(a.cols());
  if (habit == "zero column") a.col(j).setZero();
  if (habit == "twin columns") a.col(j) = a.col((j + 1 + random.below(a.cols() - 1)) % a.cols());
  if (habit != "other units") return;
  Index largest = 0;
  x.cwiseAbs().maxCoeff(&largest);
  const Index changed = random.sign() > 0 ? largest : j;
  const double factor = pick(std::array{1e-3, 0.1, 10.0, 1e3}, random);
  a.col(changed) *= factor;
  x(changed) /= factor;
}

inline void change_rows(const std::string& habit, Matrix<double>& a, Vector<double>& y,
                        Random& random) {
  const double spread = std::sqrt(y.squaredNorm() / double(y.size()));
  const Index count = 1 + random.below(a.rows() / (habit == "outliers" ? 25 : 3));
  for (Index k = 0; k < count; ++k) {
    const Index i = random.below(a.rows());
    const Index other = random.below(a.rows());
    if (habit == "outliers") y(i) += random.sign() * (5 + 5 * random.uniform()) * spread;
    if (habit == "masked rows") a.row(i) *= y(i) = 0;
    if (habit == "repeated rows") a.row(i) = a.row(other);
    if (habit == "repeated rows") y(i) = y(other);
  }
  if (habit == "offset") y.array() += spread * std::pow(10, 2 * random.uniform() - 0.5);
  if (habit != "centred") return;
  a.rowwise() -= a.colwise().mean().eval();
  y.array() -= y.mean();
}

/// Draws problem `number` of this seed, and solves it with nothing known but the channel.
inline ComposedRun run_composed(const std::vector<Family>& matrices, std::uint64_t seed,
                                std::uint64_t number) {
  Random random(seed, number);
  const Family& family = pick(matrices, random);
  const Family& signal = pick(signal_families(), random);
  const std::string channel = random.uniform() < 0.85
                                  ? "linear"
                                  : pick(std::array{"sign", "quantizer", "magnitude"}, random);
  const bool linear = channel == "linear";
  // Each of the other channels loses much of every row, so it gets more of them.
  const double aspect = linear ? pick(std::array{0.3, 0.6, 1.0, 1.5, 4.0}, random)
                               : pick(std::array{4.0, 8.0}, random);
  const double snr_db = pick(std::array{0, 10, 20, 30, 40, 60}, random) + (linear ? 0 : 25);
  const std::string& habit = habits[std::size_t(random.below(linear ? std::ssize(habits) : 3))];
  const Index cols = std::lround((60 + 180 * random.uniform()) / std::sqrt(std::max(aspect, 1.0)));
  const Index rows = std::max(std::lround(aspect * double(cols)), 25L);

  Matrix<double> a = random.normal(rows, cols);
  family.edit(a, random);
  Matrix<double> drawn = random.normal(cols, 1);
  signal.edit(drawn, random);
  Vector<double> x = drawn;
  change_columns(habit, a, x, random);
  Vector<double> y = a * x;
  const double spread = y.norm() > 0 ? y.norm() / std::sqrt(double(rows)) : 1;
  y += spread * std::pow(10, -snr_db / 20) * random.normal(rows, 1);
  const double level = y.mean();
  change_rows(habit, a, y, random);
  // With a constant column, an offset is by definition part of x.
  for (Index j = 0; j < cols && habit == "offset"; ++j) {
    if (!a.col(j).isConstant(1)) continue;
    x(j) += y.mean() - level;
    break;
  }

  const Recovery<Vector<double>> result = [&] {
    if (linear) return recover(a, y);
    if (channel == "magnitude") return retrieve_phase(a, y.cwiseAbs());
    const Quantizer levels = Quantizer::uniform(3, spread / 2);
    if (channel == "quantizer") return recover(a, observe(levels, y, random), levels);
    return recover(a, observe(Sign{}, y, random), Sign{});
  }();

  const Vector<double> norms = a.colwise().norm();
  const Vector<double> seen =
      (norms.array() > 1e-13 * detail::median_of({norms.begin(), norms.end()})).cast<double>();
  if (channel == "magnitude" && result.estimate.dot(x) < 0) x = -x;
  if (channel == "sign") x = x.cwiseProduct(seen).normalized() * result.estimate.norm();
  const auto error_of = [&](const Vector<double>& estimate) {
    return (estimate - x).cwiseAbs2().dot(seen) / seen.sum();
  };
  return {{family.name, "M/N " + detail::to_text(aspect), signal.name,
           detail::to_text(snr_db) + " dB", habit, channel},
          error_of(result.estimate),
          result.mse,
          linear ? error_of(tuned_ridge(a, y)) : detail::infinity,
          1e-8 * x.squaredNorm() / double(cols),
          result,
          result.trustworthy()};
}

}  // namespace oamp::robustness
