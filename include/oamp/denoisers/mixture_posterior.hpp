#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include <oamp/core/signal_law.hpp>
#include <oamp/denoisers/array_denoiser.hpp>

namespace oamp::detail {

/// One noise variance for all entries, or one for each.
template <class V>
concept NoiseVariances = std::same_as<V, double> || std::same_as<V, Chunk<double>>;

/// The posterior of a Gaussian mixture for a chunk of r = x + noise, in double.
template <Field F, NoiseVariances V>
class MixturePosterior {
  static constexpr bool complex = F == Field::complex;
  using Values = Chunk<double>;
  using Components = std::vector<SignalLaw::Component>;

 public:
  static constexpr Index most_components = 4096;
  static constexpr double half_axes = complex ? 1 : 0.5;

  /// The longest chunk for which the responsibilities fit on the stack.
  static Index chunk_length(const Components& components) {
    return std::min(chunk_size, most_components / static_cast<Index>(components.size()));
  }

  template <Number S>
  MixturePosterior(const Components& components, const S* r, Index size, const V& variance)
      : components_(components), variance_(variance), re_(size), im_(complex ? size : 0) {
    for (Index i = 0; i < size; ++i) {
      re_(i) = std::real(r[i]);
      if constexpr (complex) im_(i) = std::imag(r[i]);
    }
    weigh();
  }

  /// P(component k | r).
  [[nodiscard]] auto responsibility(std::size_t k) const {
    return ChunkIn<double>(&storage_[k * static_cast<std::size_t>(re_.size())], re_.size());
  }
  /// 1 / var[r | k].
  [[nodiscard]] V precision(std::size_t k) const {
    return 1 / (components_[k].variance + variance_);
  }
  [[nodiscard]] auto offset_re(std::size_t k) const { return re_ - components_[k].mean.real(); }
  [[nodiscard]] auto offset_im(std::size_t k) const { return im_ - components_[k].mean.imag(); }

  /// |r - mean of component k|^2.
  [[nodiscard]] auto distance(std::size_t k) const {
    if constexpr (complex) {
      return offset_re(k).square() + offset_im(k).square();
    } else {
      return offset_re(k).square();
    }
  }

  /// The sum of log p(r), up to a constant.
  [[nodiscard]] double log_likelihood() const { return (evidence_.log() - nearest_).sum(); }

  /// Writes E[x | r], and returns var[x | r] as a sum of positive terms.
  template <Number S>
  Values moments(S* mean) const {
    Values spread = Values::Zero(re_.size());
    const Values mean_re = axis_mean(re_, false, spread);
    if constexpr (complex) {
      const Values mean_im = axis_mean(im_, true, spread);
      for (Index i = 0; i < re_.size(); ++i) mean[i] = S(std::complex(mean_re(i), mean_im(i)));
    } else {
      for (Index i = 0; i < re_.size(); ++i) mean[i] = static_cast<S>(mean_re(i));
    }
    for (std::size_t k = 0; k < components_.size(); ++k) {
      if (components_[k].variance == 0) continue;
      spread += responsibility(k) * (components_[k].variance * precision(k) * variance_);
    }
    return spread;
  }

  /// P(x is from a component of more power than `resolution` times the noise | r).
  [[nodiscard]] Values nonzero_probability(double resolution) const {
    Values sum = Values::Zero(re_.size());
    for (std::size_t k = 0; k < components_.size(); ++k) {
      const double power = components_[k].variance + std::norm(components_[k].mean);
      sum += (Values::Constant(sum.size(), power) > resolution * variance_)
                 .select(responsibility(k), 0.0);
    }
    return sum.min(1);
  }

  /// The component of entry i, for a `uniform` number in [0, 1).
  [[nodiscard]] std::size_t draw_component(Index i, double uniform) const {
    std::size_t k = 0;
    for (; k + 1 < components_.size(); ++k) {
      uniform -= responsibility(k)(i);
      if (uniform < 0) break;
    }
    return k;
  }

 private:
  auto slot(std::size_t k) {
    return ChunkOut<double>(&storage_[k * static_cast<std::size_t>(re_.size())], re_.size());
  }

  void weigh() {
    using std::sqrt;
    nearest_.setConstant(re_.size(), infinity);
    for (std::size_t k = 0; k < components_.size(); ++k) {
      slot(k) = distance(k) * (half_axes * precision(k));
      nearest_ = nearest_.min(slot(k));
    }
    constexpr double lowest_exponent = -300;  // keeps denormals away
    evidence_.setZero(re_.size());
    for (std::size_t k = 0; k < components_.size(); ++k) {
      V height = precision(k);
      if constexpr (!complex) height = sqrt(height);
      slot(k) =
          bounded_exp((nearest_ - slot(k)).max(lowest_exponent)) * (components_[k].weight * height);
      evidence_ += slot(k);
    }
    const Values normaliser = evidence_.inverse();
    for (std::size_t k = 0; k < components_.size(); ++k) slot(k) *= normaliser;
  }

  /// The posterior mean on one axis. Adds the variance between the components' means to `spread`.
  Values axis_mean(const Values& r, bool imaginary, Values& spread) const {
    const auto given = [&](std::size_t k) -> Values {
      const double centre = imaginary ? components_[k].mean.imag() : components_[k].mean.real();
      return centre + (r - centre) * (components_[k].variance * precision(k));
    };
    Values mean = Values::Zero(r.size());
    for (std::size_t k = 0; k < components_.size(); ++k) mean += responsibility(k) * given(k);
    for (std::size_t k = 0; k < components_.size(); ++k) {
      spread += responsibility(k) * (given(k) - mean).square();
    }
    return mean;
  }

  const Components& components_;
  V variance_;
  Values re_;
  Values im_;
  Values nearest_;   // the least exponent, which is factored out
  Values evidence_;  // p(r) over exp(-nearest)
  std::array<double, most_components> storage_;
};

}  // namespace oamp::detail
