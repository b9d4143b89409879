#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include <oamp/channels/channel.hpp>
#include <oamp/core/norms.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/solvers/options.hpp>

namespace oamp::detail {

/// What the channel adds to a belief p about z = A x. Its extrinsic estimate of z is p + u.
struct Innovation {
  double gain = 1;         ///< The factor that calibration put on p.
  double information = 0;  ///< 1 - the posterior variance over the belief's: tau_p tau_s.
  double variance = 0;     ///< E|u|^2, which is 1 / tau_s.
  double surprise = 1;  ///< How far the channel moved the belief, over what was expected, squared.
  bool silent = false;  ///< The channel did not move the belief at all, and u is zero.
};

/// The measurement side of the generalised solvers: y, and the channel's posterior on all of it.
template <Number S, Channel<S> C>
class ChannelStage {
  using Real = RealOf<S>;
  using Wide = WithPrecision<S, double>;

 public:
  explicit ChannelStage(C channel) : channel_(std::move(channel)) {}

  void load(ConstMatrixRef<S> y, Index rows) {
    require_measurements<S>(y, rows);
    require_outputs<S>(channel_, "y", y);
    y_ = y;
    shares_.resize(static_cast<std::size_t>(available_workers()));
  }

  [[nodiscard]] const C& channel() const { return channel_; }
  [[nodiscard]] Index rows() const { return y_.rows(); }
  /// The mean of |y|^2.
  [[nodiscard]] double power(Index k) const { return energy<S>(y_.col(k)) * ratio(1, rows()); }

  /// The least variance worth giving the next belief. A sharper one would leave too few rows that
  /// a quantiser still says anything about, and no digits in a noisy channel's correction.
  [[nodiscard]] double least_variance(const Innovation& last) const {
    return std::min(ratio(10, rows()), 0.05) * last.variance;
  }

  /// Writes u for column k and the belief N(p, variance). Calibration may rescale p first.
  Innovation consult(Index k, VectorRef<S> p, double variance, bool calibrate, VectorRef<S> u) {
    Innovation innovation;
    Means means = correct(k, p, variance, u);
    if (PhaseBlind<C> && calibrate && means.belief > 0) {
      // One step of expectation maximisation for the gain c in z = c p + error.
      innovation.gain = std::clamp(1 + means.along_belief / means.belief, 0.5, 2.0);
      reals(p.data(), p.size()) *= static_cast<Real>(innovation.gain);
      means = correct(k, p, variance, u);
    }
    innovation.information = 1 - means.variance / variance;
    innovation.silent = means.correction == 0;
    if (innovation.silent) return innovation;

    // For a true belief |d|^2 / variance has the same mean as the information. An excess counts
    // only beyond chance: signs do not fix the size of x, and a bias would shrink it step by step.
    double observed = innovation.information;
    if (calibrate) {
      const double seen = means.correction / variance;
      const double chance = 2 * std::sqrt(means.scatter * ratio(1, rows()));
      innovation.information = std::max(innovation.information, std::min(seen, 1.0) / 4);
      observed = std::max(seen - (PhaseBlind<C> ? 0 : chance), innovation.information);
    }
    innovation.surprise = means.correction / (variance * innovation.information);
    innovation.variance = variance * observed / square(innovation.information);
    reals(u.data(), u.size()) *= static_cast<Real>(1 / innovation.information);
    return innovation;
  }

 private:
  /// Means over the rows, with d = posterior mean - p.
  struct alignas(64) Means {
    double variance = 0;
    double correction = 0;    // |d|^2
    double scatter = 0;       // (|d|^2 / variance)^2
    double along_belief = 0;  // Re(conj(p) d)
    double belief = 0;        // |p|^2
  };

  Means correct(Index k, const VectorRef<S>& p, double variance, VectorRef<S>& d) {
    constexpr Index block_size = 256;
    const int workers =
        std::min(workers_for(rows(), 4 * block_size), static_cast<int>(shares_.size()));
    std::fill(shares_.begin(), shares_.end(), Means{});
    for_each_block(rows(), block_size, workers, [&](Block block) {
      Means sums = shares_[static_cast<std::size_t>(block.worker)];
      for (Index i = block.offset; i < block.offset + block.size; ++i) {
        const Wide belief = p(i);
        const ChannelPosterior<Wide> posterior =
            channel_.posterior(Wide(y_(i, k)), belief, variance);
        const Wide move = posterior.mean - belief;
        d(i) = static_cast<S>(move);
        sums.variance += posterior.variance;
        sums.correction += Eigen::numext::abs2(move);
        sums.scatter += square(Eigen::numext::abs2(move) / variance);
        sums.along_belief +=
            std::real(belief) * std::real(move) + std::imag(belief) * std::imag(move);
        sums.belief += Eigen::numext::abs2(belief);
      }
      shares_[static_cast<std::size_t>(block.worker)] = sums;
    });
    const double weight = ratio(1, rows());
    Means means;
    for (const Means& share : shares_) {
      means.variance += weight * share.variance;
      means.correction += weight * share.correction;
      means.scatter += weight * share.scatter;
      means.along_belief += weight * share.along_belief;
      means.belief += weight * share.belief;
    }
    return means;
  }

  C channel_;
  Matrix<S> y_;
  std::vector<Means> shares_;
};

}  // namespace oamp::detail
