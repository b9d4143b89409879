#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <utility>
#include <vector>

#include <oamp/core/concepts.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/denoisers/gaussian_mixture.hpp>

namespace oamp {

/// The sizes of consecutive groups of entries of x, such as `Wavelet::band_sizes()`.
struct Groups {
  std::vector<Index> sizes;
};

/// A separable denoiser with parameters of its own for each group of entries. If `D` can learn,
/// each group learns from its own entries.
template <Separable D>
class Grouped {
 public:
  static constexpr bool separable = true;

  /// One denoiser for each group.
  Grouped(const Groups& groups, std::vector<D> denoisers) : denoisers_(std::move(denoisers)) {
    detail::require_count("the number of groups", std::ssize(groups.sizes));
    detail::require_size("the number of denoisers", std::ssize(denoisers_),
                         std::ssize(groups.sizes));
    for (const Index size : groups.sizes) {
      bounds_.push_back(bounds_.back() + detail::require_count("the size of a group", size));
    }
  }

  /// Every group starts with a copy of `denoiser`.
  Grouped(const Groups& groups, const D& denoiser)
      : Grouped(groups, std::vector<D>(groups.sizes.size(), denoiser)) {}

  /// The number of entries in all groups.
  [[nodiscard]] Index size() const { return bounds_.back(); }
  /// The denoiser of each group.
  [[nodiscard]] const std::vector<D>& denoisers() const { return denoisers_; }
  [[nodiscard]] std::vector<D>& denoisers() { return denoisers_; }

  /// The law of an entry picked at random.
  [[nodiscard]] SignalLaw law() const requires PosteriorMean<D> {
    std::vector<SignalLaw::Component> components;
    for_each_part(0, size(), [&](std::size_t group, Index /*first*/, Index count) {
      const SignalLaw part = denoisers_[group].law();
      for (SignalLaw::Component component : part.components()) {
        component.weight *= static_cast<double>(count);
        components.push_back(component);
      }
    });
    return SignalLaw(std::move(components));
  }

  /// See `PositionalDenoiser`.
  template <Dense In, detail::OutputFor<In> Out>
  double denoise(const In& r, double variance, Out&& out, Index offset = 0) {
    using S = ScalarOf<In>;
    detail::require_size("the length of out", out.size(), r.size());
    double slopes = 0;
    for_each_part(offset, r.size(), [&](std::size_t group, Index first, Index count) {
      ConstVectorRef<S> input = r.segment(first, count);
      VectorRef<S> estimate = out.segment(first, count);
      slopes += denoisers_[group].denoise(input, variance, estimate);
    });
    return slopes;
  }

  /// One step of each group's own learning.
  template <Dense In>
  void learn(const In& r, double variance) requires requires(D denoiser) {
    denoiser.learn(r, variance);
  }
  {
    detail::require_size("the length of r", r.size(), size());
    // Neighbouring groups tend to be of one size, so the threads take turns.
    const int workers = detail::workers_for(size(), detail::vector_grain);
    detail::run_workers(workers, [&](int worker) {
      for_each_part(0, size(), [&](std::size_t group, Index first, Index count) {
        if (static_cast<int>(group) % workers != worker) return;
        denoisers_[group].learn(r.segment(first, count), variance);
      });
    });
  }

  /// The posterior of each entry.
  template <Dense In>
  [[nodiscard]] Posterior<ScalarOf<In>> posterior(
      const In& r, double variance,
      double resolution = 0) const requires std::same_as<D, GaussianMixture> {
    using S = ScalarOf<In>;
    detail::require_size("the length of r", r.size(), size());
    Posterior<S> whole{Vector<S>(size()), Vector<RealOf<S>>(size()), Vector<RealOf<S>>(size())};
    for_each_part(0, size(), [&](std::size_t group, Index first, Index count) {
      const Posterior<S> part =
          denoisers_[group].posterior(r.segment(first, count), variance, resolution);
      whole.mean.segment(first, count) = part.mean;
      whole.variance.segment(first, count) = part.variance;
      whole.nonzero_probability.segment(first, count) = part.nonzero_probability;
    });
    return whole;
  }

 private:
  /// Cuts the entries [offset, offset + count) of x at the bounds. `first` counts from `offset`.
  void for_each_part(Index offset, Index count,
                     FunctionRef<void(std::size_t group, Index first, Index count)> visit) const {
    if (offset < 0 || offset + count > size()) {
      detail::reject("the groups must cover x, but end after ", size(), " entries");
    }
    auto bound = std::upper_bound(bounds_.begin(), bounds_.end(), offset);
    for (Index first = 0; first < count; ++bound) {
      const Index end = std::min(*bound - offset, count);
      visit(static_cast<std::size_t>(bound - bounds_.begin() - 1), first, end - first);
      first = end;
    }
  }

  std::vector<D> denoisers_;
  std::vector<Index> bounds_{0};
};

}  // namespace oamp
