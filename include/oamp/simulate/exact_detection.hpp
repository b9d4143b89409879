#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <utility>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/denoisers/constellation.hpp>
#include <oamp/detection/options.hpp>
#include <oamp/simulate/mimo_frames.hpp>

namespace oamp {

/// The most bits that a frame may carry for `detect_exactly`, whose time is exponential in them.
inline constexpr Index max_exact_bits = 32;
/// Its LLRs stop at this magnitude: one error in nine million.
inline constexpr double max_exact_llr = 16;

namespace detail {

/// A depth-first search for the best vector with each value of each bit.
class SphereSearch {
  using Complex = std::complex<double>;

 public:
  SphereSearch(const Constellation& constellation, Index streams)
      : points_(Eigen::ArrayXcd::Map(constellation.points().data(), constellation.size())),
        real_(points_.real()),
        imaginary_(points_.imag()),
        bits_(constellation.bits_per_symbol()),
        ridge_(1 / square(constellation.amplitude())),
        // With this, a ridge that makes any channel invertible leaves the costs exact and growing.
        penalties_(ridge_ * (points_.abs2().maxCoeff() - points_.abs2())),
        costs_(points_.size(), streams),
        levels_(static_cast<std::size_t>(streams)) {}

  /// For unit noise.
  void solve(const Eigen::MatrixXcd& h, const Eigen::VectorXcd& y) {
    triangulate(h, y);
    least_.setConstant(2, bits_ * h.cols(), infinity);
    best_ = infinity;
    visit(h.cols() - 1, 0);
  }

  /// Writes the last solution to column k.
  template <std::floating_point Real>
  void write(MimoResult<Real>& result, Index k) const {
    const Eigen::ArrayXd llr = (least_.row(1) - least_.row(0)).transpose();
    result.llr.col(k) = llr.min(max_exact_llr).max(-max_exact_llr).cast<Real>();
    for (const Level& level : levels_) {
      result.symbols(level.stream, k) = std::complex<Real>(points_[level.best_label]);
    }
  }

 private:
  struct Level {
    Index stream = 0;
    Index label = 0;
    Index best_label = 0;
    std::vector<std::pair<double, Index>> children;
  };

  Level& level(Index l) { return levels_[static_cast<std::size_t>(l)]; }

  /// Gram-Schmidt on [H y; sqrt(ridge) I 0]. The weakest column goes first, to be searched last.
  void triangulate(const Eigen::MatrixXcd& h, const Eigen::VectorXcd& y) {
    const Index n = h.cols();
    Eigen::MatrixXcd q = Eigen::MatrixXcd::Zero(h.rows() + n, n + 1);
    q.topLeftCorner(h.rows(), n) = h;
    q.col(n).head(h.rows()) = y;
    q.bottomRows(n).diagonal().setConstant(std::sqrt(ridge_));
    upper_.setZero(n, n + 1);
    for (Index l = 0; l < n; ++l) level(l).stream = l;
    for (Index l = 0; l < n; ++l) {
      Index weakest = 0;
      const double norm = q.middleCols(l, n - l).colwise().norm().minCoeff(&weakest);
      q.col(l).swap(q.col(l + weakest));
      upper_.col(l).swap(upper_.col(l + weakest));
      std::swap(level(l).stream, level(l + weakest).stream);
      q.col(l) /= norm;
      upper_(l, l) = norm;
      for (Index j = l + 1; j <= n; ++j) {
        upper_(l, j) = q.col(l).dot(q.col(j));
        q.col(j) -= upper_(l, j) * q.col(l);
      }
    }
  }

  [[nodiscard]] Index bit_of(Index label, Index bit) const {
    return (label >> (bits_ - 1 - bit)) & 1;
  }

  /// The cost beyond which nothing is to be gained, when the levels above l are decided.
  double radius_at(Index l) {
    double radius = 0;
    for (Index k = 0; k < upper_.rows(); ++k) {
      for (Index bit = 0; bit < bits_; ++bit) {
        const auto both = least_.col(level(k).stream * bits_ + bit);
        radius = std::max(radius,
                          k > l ? both[bit_of(level(k).label, bit)] : std::max(both[0], both[1]));
      }
    }
    return std::min(radius, best_ + max_exact_llr);
  }

  void visit(Index l, double cost) {
    const double radius = radius_at(l);
    if (cost >= radius) return;
    if (l < 0) return record(cost);
    const Index n = upper_.rows();
    Complex target = upper_(l, n);
    for (Index j = l + 1; j < n; ++j) target -= upper_(l, j) * points_[level(j).label];
    const double gain = upper_(l, l).real();
    costs_.col(l) = cost + penalties_ + (gain * real_ - target.real()).square() +
                    (gain * imaginary_ - target.imag()).square();
    auto& children = level(l).children;
    children.clear();
    for (Index label = 0; label < points_.size(); ++label) {
      if (costs_(label, l) < radius) children.emplace_back(costs_(label, l), label);
    }
    std::sort(children.begin(), children.end());
    for (const auto& [child_cost, label] : children) {
      level(l).label = label;
      visit(l - 1, child_cost);
    }
  }

  void record(double cost) {
    for (Level& each : levels_) {
      if (cost < best_) each.best_label = each.label;
      for (Index bit = 0; bit < bits_; ++bit) {
        double& least = least_(bit_of(each.label, bit), each.stream * bits_ + bit);
        least = std::min(least, cost);
      }
    }
    best_ = std::min(best_, cost);
  }

  Eigen::ArrayXcd points_;
  Eigen::ArrayXd real_, imaginary_;
  Index bits_;
  double ridge_;
  Eigen::ArrayXd penalties_;
  Eigen::ArrayXXd costs_;  // of the children at each level
  Eigen::ArrayXXd least_;  // for each value of each bit
  Eigen::MatrixXcd upper_;
  std::vector<Level> levels_;
  double best_ = infinity;
};

}  // namespace detail

/// The reference for simulations: maximum-likelihood `symbols` and exact max-log `llr`, for
/// equiprobable points, by a sphere search in double precision. It fills no other field.
template <std::floating_point Real>
MimoResult<Real> detect_exactly(const MimoFrames<Real>& frames,
                                const Constellation& constellation) {
  const Index streams = frames.symbols.rows();
  const Index bits = streams * constellation.bits_per_symbol();
  if (bits > max_exact_bits) {
    detail::reject("exact detection takes at most ", max_exact_bits, " bits in a frame, but ",
                   streams, " streams carry ", bits);
  }
  const double gain =
      1 / std::sqrt(detail::require_positive("noise_variance", frames.noise_variance));
  MimoResult<Real> result;
  result.symbols.resize(streams, frames.y.cols());
  result.llr.resize(bits, frames.y.cols());
  constexpr Index frames_in_block = 16;
  const int workers = detail::workers_for(frames.y.cols(), frames_in_block);
  detail::for_each_block(frames.y.cols(), frames_in_block, workers, [&](Block block) {
    detail::SphereSearch search(constellation, streams);
    for (Index k = block.offset; k < block.offset + block.size; ++k) {
      const auto& h = frames.channels[static_cast<std::size_t>(k)];
      search.solve(gain * h.template cast<std::complex<double>>(),
                   gain * frames.y.col(k).template cast<std::complex<double>>());
      search.write(result, k);
    }
  });
  return result;
}

}  // namespace oamp
