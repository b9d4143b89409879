#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include <oamp/core/types.hpp>
#include <oamp/denoisers/constellation.hpp>
#include <oamp/detection/lanes/algebra.hpp>
#include <oamp/detection/lanes/batch.hpp>

namespace oamp::detail::mimo {

/// All that the methods need of a group of problems: H^H H, H^H y and the noise.
///
/// Each problem is whitened, and scaled so that x has unit power and the largest part of an entry
/// of H is 1. If all constellations are real, only the real parts are kept, which is the model
/// [Re y; Im y] = [Re H; Im H] x + noise.
template <std::floating_point Real>
class NormalEquations {
  using L = Lanes<Real>;
  using C = ComplexLanes<Real>;

 public:
  /// Reads the channels of problems [first, first + count).
  void load_channels(const Batch<Real>& batch, Index first, Index count) {
    antennas_ = static_cast<std::size_t>(batch.y.rows());
    axes_ = 1;
    amplitude_ = 0;
    for (const Constellation& each : batch.constellations) {
      if (each.geometry() != Geometry::line) axes_ = 2;
      amplitude_ = std::max(amplitude_, each.amplitude());
    }
    gram_.resize(static_cast<std::size_t>(batch.streams));
    channel_.resize(antennas_ * streams());

    const L largest = gather<Real>(
        locate(batch, first, count), 2 * channel_.size(),
        [target = channel_.data()](std::size_t i, const L& part) { target[i / 2][i % 2] = part; });
    const L gain = if_less(largest, std::numeric_limits<Real>::min(), Real(1), Real(1) / largest);
    gain_ = gain;
    for (std::size_t j = 0; j < streams(); ++j) {
      const L own_gain = gain * static_cast<Real>(batch.constellation(j).amplitude() / amplitude_);
      const std::span column(&channel_[j * antennas_], antennas_);
      for (C& entry : column) store(entry, scaled(entry, own_gain));
      if (batch.colouring != nullptr) whiten(*batch.colouring, column.data());
    }
    const Index next = std::min(first + L::width, batch.y.cols() - 1);
    form_gram(tabulate<L::width>([&](std::size_t lane) {
      const Index problem = std::min(next + static_cast<Index>(lane), batch.y.cols() - 1);
      return reinterpret_cast<const Real*>(batch.find_channel(problem));
    }));
    ++version_;
  }

  /// Reads their columns of Y and their noise variances.
  void load_observations(const Batch<Real>& batch, Index first, Index count) {
    const double amplitude = amplitude_;
    y_.resize(antennas_);
    matched_.resize(streams());
    gather(columns_of(batch.y, first, count),
           [target = y_.data(), gain = gain_ / static_cast<Real>(amplitude)](
               std::size_t i, const L& part) { target[i / 2][i % 2] = part * gain; });
    if (batch.colouring != nullptr) whiten(*batch.colouring, y_.data());

    energy_ = L();
    for (const C& entry : y_) energy_ += squared_magnitude(entry);
    poison_ = rounding_ * Real(0);
    for (std::size_t j = 0; j < streams(); ++j) {
      InnerProduct<Real> product;
      for (std::size_t i = 0; i < antennas_; ++i)
        product.add(held(channel_[j * antennas_ + i]), held(y_[i]));
      matched_[j] = on_axes(product.value());
      poison_.add_product(matched_[j][0], Real(0));
    }

    // Noise above this hides everything, and the cap keeps its products finite.
    constexpr double loudest = 1e20;
    Eigen::Array<double, L::width, 1> variances;
    variances.setConstant(batch.noise_variance(first));
    for (Index lane = 1; !batch.options.noise_variances.empty() && lane < L::width; ++lane) {
      variances[lane] = batch.noise_variance(first + std::min(lane, count - 1));
    }
    const auto gains = (gain_.values().template cast<double>() / amplitude).eval();
    const typename L::Values noise =
        (variances * gains * gains / 2).min(loudest).template cast<Real>();
    noise_ = max(L::load(noise.data()), Real(4) * rounding_);
  }

  [[nodiscard]] std::size_t streams() const { return gram_.size(); }
  /// Real unknowns in a symbol.
  [[nodiscard]] std::size_t axes() const { return axes_; }
  /// Equations available to the unknowns of one axis.
  [[nodiscard]] std::size_t equations() const { return 2 * antennas_ / axes_; }
  [[nodiscard]] const HermitianLanes<Real>& gram() const { return gram_; }
  [[nodiscard]] const std::vector<C>& matched() const { return matched_; }
  /// The size of the rounding error in the eigenvalues of `gram()`.
  [[nodiscard]] const L& rounding() const { return rounding_; }
  /// The noise variance on each real axis. Rounding counts as noise, so it is positive.
  [[nodiscard]] const L& noise() const { return noise_; }
  /// |y|^2.
  [[nodiscard]] const L& energy() const { return energy_; }

  /// `noise()`, or more if that cannot explain |y - H x|^2 for an x with `fitted` free numbers. An
  /// error in H shows as such noise.
  [[nodiscard]] L noise_given(const L& residual, const L& fitted) const {
    // A chi-squared variable passes this limit less than once in a thousand times.
    const L freedom = max(static_cast<Real>(2 * antennas_) - fitted, Real(1));
    const L limit = freedom + Real(4) * sqrt(freedom) + Real(8);
    const L excess = residual / (limit * noise_);
    // The square leads from the stated variance to the measured one without a step.
    return if_less(Real(1), excess, min(noise_ * excess * excess, residual / freedom), noise_);
  }

  /// 0 where a problem is finite, NaN elsewhere.
  [[nodiscard]] const L& poison() const { return poison_; }
  /// Changes with `gram()`, so that a factorisation knows when it is stale.
  [[nodiscard]] std::uint64_t version() const { return version_; }

 private:
  /// The channels of a group, copied only where they cannot be read in place.
  Starts<Real> locate(const Batch<Real>& batch, Index first, Index count) {
    Starts<Real> starts;
    for (Index lane = 0; lane < count; ++lane) {
      const std::complex<Real>* channel = batch.find_channel(first + lane);
      if (channel == nullptr) {
        staged_.resize(batch.y.rows() * batch.streams, L::width);
        batch.copy_channel(first + lane, {&staged_(0, lane), batch.y.rows(), batch.streams});
        channel = &staged_(0, lane);
      }
      std::fill(starts.begin() + lane, starts.end(), reinterpret_cast<const Real*>(channel));
    }
    return starts;
  }

  /// Asks for the numbers [begin, end) of each channel, without waiting for them.
  static void prefetch(const Starts<Real>& channels, std::size_t begin, std::size_t end) {
    constexpr std::size_t cache_line = 64 / sizeof(Real);
    for (std::size_t i = begin; i < end; i += cache_line) {
      for (const Real* channel : channels) {
        if (channel != nullptr) Eigen::internal::prefetch(channel + i);
      }
    }
  }

  /// Forward substitution.
  [[gnu::flatten]] static void whiten(const Matrix<std::complex<Real>>& lower, C* vector) {
    for (Index j = 0; j < lower.rows(); ++j) {
      vector[j] = scaled(vector[j], L(1 / lower(j, j).real()));
      const C factor = negated(vector[j]);
      for (Index i = j + 1; i < lower.rows(); ++i) {
        vector[i] = plus_product(vector[i], {lower(i, j).real(), lower(i, j).imag()}, factor);
      }
    }
  }

  [[nodiscard]] C on_axes(const C& z) const { return {z[0], axes_ == 2 ? z[1] : L()}; }

  /// A panel's rows are the real and imaginary parts of two columns of H. The `upcoming` group's
  /// channels arrive from memory meanwhile.
  [[gnu::flatten]] void form_gram(const Starts<Real>& upcoming) {
    const std::size_t n = streams();
    const auto panel = [&](std::size_t j) {
      const C* even = &channel_[j * antennas_];
      const C* odd = j + 1 < n ? even + antennas_ : even;
      return [=](std::size_t row, std::size_t k) { return (row < 2 ? even : odd)[k][row % 2]; };
    };
    const std::size_t length = 2 * channel_.size();
    const std::size_t tiles = (n + 1) / 2 * ((n + 3) / 2) / 2;
    const std::size_t per_tile = (length / tiles / 16 + 1) * 16;
    std::size_t fetched = 0;
    L energy;
    for (std::size_t j = 0; j < n; j += 2) {
      for (std::size_t i = j; i < n; i += 2, fetched += per_tile) {
        prefetch(upcoming, fetched, std::min(fetched + per_tile, length));
        const Tile<Real> tile = panel_product<Real>(panel(i), panel(j), antennas_);
#pragma GCC unroll 4
        for (std::size_t corner = 0; corner < 4; ++corner) {
          const std::size_t row = i + corner % 2;
          const std::size_t column = j + corner / 2;
          if (row < column || row >= n) continue;
          const std::size_t a = 2 * (corner % 2);
          const std::size_t b = 2 * (corner / 2);
          const C entry = {tile[b][a] + tile[b + 1][a + 1], tile[b + 1][a] - tile[b][a + 1]};
          gram_.column(column)[row] = on_axes(entry);
          energy += squared_magnitude(entry);
        }
      }
    }
    // The Frobenius norm bounds the largest eigenvalue. The sum passes a NaN on; sqrt may not.
    rounding_ = Real(epsilon<Real>) * sqrt(max(Real(2) * energy, Real(1))) + energy * Real(0);
  }

  std::size_t antennas_ = 0;
  std::size_t axes_ = 2;
  double amplitude_ = 1;  // the largest of the constellations
  std::uint64_t version_ = 0;
  Matrix<std::complex<Real>> staged_;
  std::vector<C> channel_, y_, matched_;
  HermitianLanes<Real> gram_;
  L gain_, energy_, rounding_, noise_, poison_;
};

}  // namespace oamp::detail::mimo
