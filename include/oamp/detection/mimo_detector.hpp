#pragma once

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <utility>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/core/types.hpp>
#include <oamp/denoisers/constellation.hpp>
#include <oamp/detection/channel_buffer.hpp>
#include <oamp/detection/lanes/group_detector.hpp>
#include <oamp/detection/options.hpp>

namespace oamp {

/// Soft-output detection of many small problems y = H x + n, each with its own channel.
///
/// It solves as many problems at once as a SIMD register holds, and spreads a batch over Eigen's
/// threads. A problem's result does not depend on the rest of the batch. A detector owns its
/// scratch, so calls on one detector must not overlap.
template <std::floating_point Real>
class MimoDetector {
 public:
  using Complex = std::complex<Real>;

  /// The most columns that a channel may have.
  static constexpr Index max_streams = 1024;
  /// The most entries that a channel may have.
  static constexpr Index max_channel_size = Index{1} << 21;

  /// The most streams that `MimoMethod::search` takes.
  static constexpr Index max_search_streams = detail::mimo::LaneSearch<Real>::max_streams;

  /// The constellation's size must be a power of two.
  explicit MimoDetector(Constellation constellation, const MimoSettings& settings = {})
      : MimoDetector(std::vector{std::move(constellation)}, settings) {}

  /// A constellation for each stream. A list of one serves any number of streams.
  explicit MimoDetector(std::vector<Constellation> constellations,
                        const MimoSettings& settings = {})
      : constellations_(std::move(constellations)), settings_(settings) {
    detail::require_count("the number of constellations", std::ssize(constellations_));
    for (const Constellation& each : constellations_) listed_bits_ += each.bits_per_symbol();
    detail::require_count("iterations", settings.iterations.value_or(1));
    detail::require_fraction("damping", settings.damping.value_or(1));
    if (settings.method == MimoMethod::lmmse || settings.method == MimoMethod::search) {
      detail::require_size("iterations of LMMSE or the search", settings.iterations.value_or(1), 1);
    }
  }

  /// The constellation of a stream.
  [[nodiscard]] const Constellation& constellation(std::size_t stream = 0) const {
    return constellations_.at(constellations_.size() == 1 ? 0 : stream);
  }

  /// Throws unless channels of this size can be detected.
  static void require_supported(Index antennas, Index streams) {
    detail::require_count("the number of antennas (rows of a channel)", antennas);
    detail::require_count("the number of streams (columns of a channel)", streams);
    if (streams > max_streams || antennas > max_channel_size / streams) {
      detail::reject("a channel may have at most ", max_streams, " streams and ", max_channel_size,
                     " entries, but is ", antennas, " x ", streams);
    }
  }

  /// Detects each column of `y`. `channels` is a `ChannelList` with an Nr x Nt matrix for each
  /// column, or one matrix for them all.
  template <class Channels>
  requires ChannelList<Channels> || Dense<Channels>
  [[nodiscard]] MimoResult<Real> detect(const Channels& channels, ConstMatrixRef<Complex> y,
                                        const MimoOptions<Real>& options) {
    MimoResult<Real> result;
    detect(channels, y, options, result);
    return result;
  }

  /// The same, into `result`. Once the sizes have been seen, it allocates nothing. The prior LLRs
  /// may be `result.llr` itself.
  template <ChannelList Channels>
  void detect(const Channels& channels, ConstMatrixRef<Complex> y, const MimoOptions<Real>& options,
              MimoResult<Real>& result) {
    detail::require_size("the number of channels (one for each column of y)",
                         static_cast<Index>(channels.size()), y.cols());
    if (y.cols() == 0) {
      result = {};
      return;
    }
    const Index streams = channels[0].cols();
    for (std::size_t k = 0; k < channels.size(); ++k) {
      const auto& channel = channels[k];
      if (channel.rows() == y.rows() && channel.cols() == streams) continue;
      detail::reject("channels[", k, "] must be ", y.rows(), " x ", streams, ", but is ",
                     channel.rows(), " x ", channel.cols());
    }
    const auto copy = [&](Index k, Eigen::Map<Matrix<Complex>> target) {
      target = channels[static_cast<std::size_t>(k)].template cast<Complex>();
    };
    const auto find = [&](Index k) -> const Complex* {
      return in_place<decltype(channels[0])>(channels[static_cast<std::size_t>(k)]);
    };
    detect_batch({constellations_, find, copy, false, streams, y, options}, result);
  }

  /// One channel for all the columns of `y`; what depends on it alone is computed once.
  template <Dense Channel>
  void detect(const Channel& channel, ConstMatrixRef<Complex> y, const MimoOptions<Real>& options,
              MimoResult<Real>& result) {
    if (channel.rows() != y.rows()) {
      detail::reject("the channel and y must have as many rows, but are ", channel.rows(), " x ",
                     channel.cols(), " and ", y.rows(), " x ", y.cols());
    }
    const auto copy = [&](Index /*problem*/, Eigen::Map<Matrix<Complex>> target) {
      target = channel.template cast<Complex>();
    };
    const auto find = [](Index /*problem*/) -> const Complex* { return nullptr; };
    detect_batch({constellations_, find, copy, true, channel.cols(), y, options}, result);
  }

 private:
  /// The entries of a channel, if they are column-major, contiguous and not those of a temporary.
  template <Dense Channel>
  static const Complex* in_place([[maybe_unused]] const std::remove_cvref_t<Channel>& channel) {
    using Bare = std::remove_cvref_t<Channel>;
    constexpr bool lasting = std::is_lvalue_reference_v<Channel> ||
                             std::same_as<Bare, Eigen::Map<const Matrix<Complex>>>;
    if constexpr (lasting && std::same_as<ScalarOf<Bare>, Complex> && !Bare::IsRowMajor &&
                  (Bare::Flags & Eigen::DirectAccessBit) != 0) {
      if (channel.innerStride() == 1 && channel.outerStride() == channel.rows())
        return channel.data();
    }
    return nullptr;
  }

  void detect_batch(detail::mimo::Batch<Real> batch, MimoResult<Real>& result) {
    const Index streams = batch.streams;
    const Index problems = batch.y.cols();
    require_supported(batch.y.rows(), streams);
    const Index listed = std::ssize(constellations_);
    if (listed != 1 && listed != streams) {
      detail::reject("there are ", listed, " constellations, but a channel is ", batch.y.rows(),
                     " x ", streams);
    }
    if (settings_.method == MimoMethod::search && streams > max_search_streams) {
      detail::reject("the search takes at most ", max_search_streams, " streams, but a channel is ",
                     batch.y.rows(), " x ", streams);
    }
    const Index bits = listed_bits_ * streams / listed;
    validate_noise(batch.options, problems);
    if (batch.options.prior_llr != nullptr) {
      detail::require_prior_llr(*batch.options.prior_llr, bits, problems);
    }
    if (batch.options.noise_covariance != nullptr) {
      batch.noise_gain = factor_covariance(*batch.options.noise_covariance, batch.y.rows());
      batch.colouring = &covariance_factor_.matrixLLT();
    }

    result.symbols.resize(streams, problems);
    result.llr.resize(bits, problems);
    result.equalized.resize(streams, problems);
    result.error_variance.resize(streams, problems);
    result.status.resize(static_cast<std::size_t>(problems));

    // A thread is worth waking for about 32 streams' worth of groups, some tens of microseconds.
    constexpr Index width = detail::Lanes<Real>::width;
    const Index groups = (problems + width - 1) / width;
    const int workers = detail::workers_for(groups, (32 + streams - 1) / streams);
    workers_.resize(std::max(workers_.size(), static_cast<std::size_t>(workers)));
    detail::run_workers(workers, [&](int worker) {
      const auto start = [&](int w) { return std::min(groups * w / workers * width, problems); };
      workers_[static_cast<std::size_t>(worker)].detect(batch, settings_, start(worker),
                                                        start(worker + 1), result);
    });
  }

  static void validate_noise(const MimoOptions<Real>& options, Index problems) {
    const auto& each = options.noise_variances;
    if (options.noise_variance) {
      detail::require_non_negative("noise_variance", *options.noise_variance);
      if (!each.empty()) detail::reject("give noise_variance or noise_variances, not both");
    } else if (!each.empty()) {
      detail::require_size("the size of noise_variances", std::ssize(each), problems);
    } else if (options.noise_covariance == nullptr && problems > 0) {
      detail::reject("give noise_variance, noise_variances or noise_covariance");
    }
    for (std::size_t k = 0; k < each.size(); ++k) {
      if (each[k] >= 0 && std::isfinite(each[k])) continue;
      detail::reject("noise_variances[", k, "] must be finite and not negative, but is ", each[k]);
    }
  }

  /// Factors the covariance at unit scale, and returns that scale.
  double factor_covariance(const Matrix<Complex>& covariance, Index antennas) {
    detail::require_shape("noise_covariance", covariance, antennas, antennas);
    detail::require_finite<Complex>("noise_covariance", covariance);
    const Real scale = covariance.diagonal().real().maxCoeff();
    detail::require_positive("the largest diagonal entry of noise_covariance", scale);
    const Real asymmetry = ((covariance - covariance.adjoint()) / scale).cwiseAbs2().maxCoeff();
    if (double{asymmetry} > detail::epsilon<Real>) {
      detail::reject("noise_covariance must be Hermitian, but differs from its adjoint by ",
                     scale * std::sqrt(asymmetry));
    }
    if (covariance_factor_.compute(covariance / scale).info() != Eigen::Success) {
      detail::reject("noise_covariance must be positive definite");
    }
    return scale;
  }

  std::vector<Constellation> constellations_;
  Index listed_bits_ = 0;
  MimoSettings settings_;
  Eigen::LLT<Matrix<Complex>> covariance_factor_{Matrix<Complex>::Identity(1, 1)};
  std::vector<detail::mimo::GroupDetector<Real>> workers_;
};

}  // namespace oamp
