#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <span>

#include <oamp/core/errors.hpp>
#include <oamp/core/types.hpp>

namespace oamp {

/// One channel for each problem: a `std::vector` or `std::span` of Eigen matrices, for example.
template <class C>
concept ChannelList = !Dense<C> && requires(const C channels, std::size_t k) {
  { channels.size() } -> std::convertible_to<std::size_t>;
  { channels[k] } -> Dense;
};

/// A `ChannelList` that borrows matrices laid end to end. A NumPy array of shape (K, Nr, Nt) is
/// `Eigen::RowMajor`.
template <std::floating_point Real, int Order = Eigen::ColMajor>
class ChannelBuffer {
 public:
  ChannelBuffer(std::span<const std::complex<Real>> entries, Index antennas, Index streams)
      : entries_(entries),
        antennas_(detail::require_count("antennas", antennas)),
        streams_(detail::require_count("streams", streams)) {
    if (std::ssize(entries) % antennas != 0 || std::ssize(entries) / antennas % streams != 0) {
      detail::reject("the size of entries must be a multiple of ", antennas, " x ", streams,
                     ", but is ", entries.size());
    }
  }

  /// The number of channels.
  [[nodiscard]] std::size_t size() const {
    return static_cast<std::size_t>(std::ssize(entries_) / antennas_ / streams_);
  }

  /// A view of channel k.
  auto operator[](std::size_t k) const {
    using Channel = Eigen::Matrix<std::complex<Real>, Eigen::Dynamic, Eigen::Dynamic, Order>;
    const Index offset = static_cast<Index>(k) * antennas_ * streams_;
    return Eigen::Map<const Channel>(entries_.data() + offset, antennas_, streams_);
  }

 private:
  std::span<const std::complex<Real>> entries_;
  Index antennas_;
  Index streams_;
};

}  // namespace oamp
