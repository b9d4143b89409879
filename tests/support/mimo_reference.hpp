// Slow, plain detectors in double precision, to compare MimoDetector with.
#pragma once

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include <oamp/denoisers/constellation.hpp>

namespace oamp::test {

/// The inverse of a positive definite matrix.
inline Eigen::MatrixXd inverse_of(const Eigen::MatrixXd& matrix) {
  return matrix.llt().solve(Eigen::MatrixXd::Identity(matrix.rows(), matrix.cols()));
}

/// [Re A, -Im A; Im A, Re A].
inline Eigen::MatrixXd real_form(const Eigen::MatrixXcd& a) {
  Eigen::MatrixXd real(2 * a.rows(), 2 * a.cols());
  real << a.real(), -a.imag(), a.imag(), a.real();
  return real;
}

/// `ep_detect` of bench/baseline.py for 16-QAM: the points nearest to its posterior means.
inline Eigen::VectorXcd plain_ep(const Eigen::MatrixXcd& channel, const Eigen::VectorXcd& y,
                                 double noise_variance) {
  const Eigen::MatrixXd h = real_form(channel);
  const Eigen::MatrixXd gram = h.transpose() * h * (2 / noise_variance);
  const Eigen::VectorXd matched = h.transpose() * real_form(y).col(0) * (2 / noise_variance);
  const Eigen::Array4d levels = Eigen::Array4d(-3, -1, 1, 3) / std::sqrt(10.0);
  Eigen::VectorXd precision = Eigen::VectorXd::Constant(h.cols(), 2);
  Eigen::VectorXd shift = Eigen::VectorXd::Zero(h.cols());
  Eigen::VectorXd decided(h.cols());
  for (int t = 0; t < 10; ++t) {
    const Eigen::MatrixXd covariance = inverse_of(gram + Eigen::MatrixXd(precision.asDiagonal()));
    const Eigen::VectorXd centre = covariance * (matched + shift);
    for (Index i = 0; i < h.cols(); ++i) {
      const double cavity = 1 / std::max(1 / covariance(i, i) - precision[i], 1e-4);
      const double r = cavity * (centre[i] / covariance(i, i) - shift[i]);
      Eigen::Array4d weights = (r - levels).square();
      weights = ((weights.minCoeff() - weights) / (2 * cavity)).max(-40).exp();
      weights /= weights.sum();
      const double mean = (weights * levels).sum();
      const double variance = std::max((weights * levels.square()).sum() - mean * mean, 1e-4);
      Index nearest = 0;
      (levels - mean).abs().minCoeff(&nearest);
      decided[i] = levels[nearest];
      if (variance >= cavity) continue;
      precision[i] += 0.1 * (1 / variance - 1 / cavity - precision[i]);
      shift[i] += 0.1 * (mean / variance - r / cavity - shift[i]);
    }
  }
  Eigen::VectorXcd symbols(channel.cols());
  symbols.real() = decided.head(channel.cols());
  symbols.imag() = decided.tail(channel.cols());
  return symbols;
}

/// Bit b, from the left, of a word of `total` bits.
inline Index bit_of(Index word, Index b, Index total) { return (word >> (total - 1 - b)) & 1; }

/// log p(y | x) for every vector of symbols x, in the order of their bits.
inline Eigen::ArrayXd log_likelihoods(const std::vector<Constellation>& streams,
                                      const Eigen::MatrixXcd& h, const Eigen::VectorXcd& y,
                                      double noise_variance) {
  Index words = 1;
  for (const Constellation& each : streams) words *= each.size();
  Eigen::ArrayXd metrics(words);
  Eigen::VectorXcd residual;
  for (Index word = 0; word < words; ++word) {
    residual = y;
    for (Index i = h.cols(), rest = word; i-- > 0;) {
      const Constellation& constellation = streams[std::size_t(i)];
      residual -= constellation.point(rest % constellation.size()) * h.col(i);
      rest /= constellation.size();
    }
    metrics[word] = -residual.squaredNorm() / noise_variance;
  }
  return metrics;
}

/// Exact posterior LLRs, by a sum over every vector of symbols. `prior` may be empty.
inline Eigen::ArrayXd exhaustive_llr(const std::vector<Constellation>& streams,
                                     const Eigen::MatrixXcd& h, const Eigen::VectorXcd& y,
                                     double noise_variance, const Eigen::ArrayXd& prior = {}) {
  Eigen::ArrayXd metrics = log_likelihoods(streams, h, y, noise_variance);
  const Index total = std::lround(std::log2(metrics.size()));
  for (Index word = 0; word < metrics.size(); ++word) {
    for (Index b = 0; b < prior.size(); ++b)
      metrics[word] -= double(bit_of(word, b, total)) * prior[b];
  }
  const Eigen::ArrayXd weights = (metrics - metrics.maxCoeff()).max(-700).exp();
  Eigen::ArrayXXd sums = Eigen::ArrayXXd::Zero(total, 2);
  for (Index word = 0; word < weights.size(); ++word) {
    for (Index b = 0; b < total; ++b) sums(b, bit_of(word, b, total)) += weights[word];
  }
  return sums.col(0).log() - sums.col(1).log();
}

inline Eigen::ArrayXd exhaustive_llr(const Constellation& constellation, const Eigen::MatrixXcd& h,
                                     const Eigen::VectorXcd& y, double noise_variance,
                                     const Eigen::ArrayXd& prior = {}) {
  return exhaustive_llr(std::vector(std::size_t(h.cols()), constellation), h, y, noise_variance,
                        prior);
}

/// The same with the largest term of each sum alone.
inline Eigen::ArrayXd exhaustive_max_log(const Constellation& constellation,
                                         const Eigen::MatrixXcd& h, const Eigen::VectorXcd& y,
                                         double noise_variance) {
  const Eigen::ArrayXd metrics =
      log_likelihoods(std::vector(std::size_t(h.cols()), constellation), h, y, noise_variance);
  const Index total = constellation.bits_per_symbol() * h.cols();
  Eigen::ArrayXXd best = Eigen::ArrayXXd::Constant(total, 2, metrics.minCoeff());
  for (Index word = 0; word < metrics.size(); ++word) {
    for (Index b = 0; b < total; ++b) {
      double& largest = best(b, bit_of(word, b, total));
      largest = std::max(largest, metrics[word]);
    }
  }
  return best.col(0) - best.col(1);
}

}  // namespace oamp::test
