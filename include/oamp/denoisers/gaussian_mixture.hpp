#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include <oamp/core/random.hpp>
#include <oamp/core/signal_law.hpp>
#include <oamp/denoisers/mixture_posterior.hpp>

namespace oamp {

/// What a prior and r say about each entry of x.
template <Number S>
struct Posterior {
  Vector<S> mean;                         ///< E[x | r]
  Vector<RealOf<S>> variance;             ///< var[x | r]
  Vector<RealOf<S>> nonzero_probability;  ///< P(x is not zero | r)
};

/// The noise in r: one variance, or `variance / scales[j]^2` for entry j.
struct EntryNoise {
  double variance = 1;
  const double* scales = nullptr;

  // NOLINTNEXTLINE(*-explicit-*): a plain variance is the usual argument.
  EntryNoise(double common, const double* entry_scales = nullptr)
      : variance(detail::require_positive("variance", common)), scales(entry_scales) {}

  /// The variance of entry j.
  [[nodiscard]] double at(Index j) const {
    return scales == nullptr ? variance : variance / detail::square(scales[j]);
  }
};

/// The posterior mean for any `SignalLaw`, which it can also learn from r.
class GaussianMixture {
  using Component = SignalLaw::Component;

 public:
  static constexpr bool separable = true;
  static constexpr bool complex_signals = true;

  /// The law may have up to 4096 components.
  explicit GaussianMixture(const SignalLaw& law) : components_(law.components()) {
    constexpr Index most = detail::MixturePosterior<Field::real, double>::most_components;
    if (static_cast<Index>(components_.size()) > most) {
      detail::reject("a mixture must have at most ", most, " components, but has ",
                     components_.size());
    }
    statistics_.resize(components_.size());
  }

  /// A start for learning: a point mass at zero, and three centred Gaussians a decade apart that
  /// together have weight `sparsity` and give E|x|^2 = `signal_power`.
  static GaussianMixture sparse(double sparsity, double signal_power = 1) {
    const double weight = detail::require_fraction("sparsity", sparsity) / 3;
    const double least = detail::require_positive("signal_power", signal_power) / (111 * weight);
    return GaussianMixture(SignalLaw({{1 - sparsity, 0, 0},
                                      {weight, 0, least},
                                      {weight, 0, 10 * least},
                                      {weight, 0, 100 * least}}));
  }

  /// The prior as it stands, after any learning.
  [[nodiscard]] SignalLaw law() const { return SignalLaw(components_); }
  [[nodiscard]] const std::vector<Component>& components() const { return components_; }

  /// See `Denoiser`.
  template <Dense In, detail::OutputFor<In> Out>
  double denoise(const In& r, EntryNoise noise, Out&& out) const {
    return denoise_vector<ScalarOf<In>>(r, noise, out);
  }

  /// The posterior of each entry. A component whose power is at most `resolution` times the
  /// variance of the noise counts as zero.
  template <Dense In>
  [[nodiscard]] Posterior<ScalarOf<In>> posterior(const In& r, EntryNoise noise,
                                                  double resolution = 0) const {
    return posterior_of<ScalarOf<In>>(r, noise, resolution);
  }

  /// One step of expectation maximisation on r, which returns the log-likelihood before the step.
  /// Every weight is learned, and every variance and mean that is not zero: so a point mass stays
  /// one, and a centred component stays centred.
  template <Dense In>
  double learn(const In& r, EntryNoise noise) {
    return learn_from<ScalarOf<In>>(r, noise);
  }

  /// A draw of x from its posterior.
  template <Dense In>
  [[nodiscard]] Vector<ScalarOf<In>> sample(const In& r, EntryNoise noise, Random& random) const {
    return sample_from<ScalarOf<In>>(r, noise, random);
  }

  // The work, compiled once for each number type.
  template <Number S>
  double denoise_vector(ConstVectorRef<S> r, EntryNoise noise, VectorRef<S> out) const;
  template <Number S>
  Posterior<S> posterior_of(ConstVectorRef<S> r, EntryNoise noise, double resolution) const;
  template <Number S>
  double learn_from(ConstVectorRef<S> r, EntryNoise noise);
  template <Number S>
  Vector<S> sample_from(ConstVectorRef<S> r, EntryNoise noise, Random& random) const;

 private:
  /// Sums over the entries of the responsibility p, times powers of the precision h = 1 / var r.
  struct Statistics {
    double count = 0;                 // p
    double precision = 0;             // p h
    double information = 0;           // p h^2
    double distance = 0;              // p h^2 |r - mean|^2
    std::complex<double> offset = 0;  // p h (r - mean)
  };

  /// Calls `visit(first entry, posterior, noise variances)` for each chunk of r.
  template <Number S, std::copy_constructible Visit>
  void for_each_chunk(ConstVectorRef<S> r, EntryNoise noise, Visit visit) const {
    using Variances = detail::Chunk<double>;
    using Common = detail::MixturePosterior<field_of<S>, double>;
    const Index length = Common::chunk_length(components_);
    for (Index first = 0; first < r.size(); first += length) {
      const Index size = std::min(length, r.size() - first);
      if (noise.scales == nullptr) {
        visit(first, Common(components_, r.data() + first, size, noise.variance), noise.variance);
      } else {
        const Variances variances =
            noise.variance / detail::ChunkIn<double>(noise.scales + first, size).square();
        visit(first,
              detail::MixturePosterior<field_of<S>, Variances>(components_, r.data() + first, size,
                                                               variances),
              variances);
      }
    }
  }

  void maximise(double entries) {
    double power = 0;
    for (const Component& c : components_) power += c.weight * (c.variance + std::norm(c.mean));
    double total = 0;
    for (std::size_t k = 0; k < components_.size(); ++k) {
      Component& component = components_[k];
      const Statistics& sums = statistics_[k];
      // No component dies, so that it can take up entries that are found later.
      total += component.weight = std::max(sums.count, 0.1) / entries;
      if (sums.count < 1e-3 || !(sums.information > 1e-300)) continue;
      const std::complex<double> step = component.mean == 0.0 ? 0 : sums.offset / sums.precision;
      component.mean += step;
      if (component.variance == 0) continue;
      // A scoring step, which is the exact maximiser when the noise is the same for all entries.
      const double excess = (sums.distance - sums.precision) / sums.information - std::norm(step);
      // A centred component within the noise would pass for zeros, and any other far below the
      // noise would overstate the accuracy.
      const double noise = std::max(sums.precision / sums.information - component.variance, 0.0);
      const double least = std::min((component.mean == 0.0 ? 3 : 0.1) * noise, 0.1 * power);
      component.variance =
          std::max({component.variance + excess, component.variance / 4, least, 1e-200});
    }
    for (Component& component : components_) component.weight /= total;
  }

  std::vector<Component> components_;
  std::vector<Statistics> statistics_;  // scratch, so that learning does not allocate
};

template <Number S>
double GaussianMixture::denoise_vector(ConstVectorRef<S> r, EntryNoise noise,
                                       VectorRef<S> out) const {
  detail::require_size("the length of out", out.size(), r.size());
  double slopes = 0;
  for_each_chunk<S>(r, noise, [&](Index first, const auto& chunk, const auto& variance) {
    slopes += (chunk.moments(out.data() + first) * (1 / variance)).sum();
  });
  return slopes;
}

template <Number S>
Posterior<S> GaussianMixture::posterior_of(ConstVectorRef<S> r, EntryNoise noise,
                                           double resolution) const {
  using Real = RealOf<S>;
  Posterior<S> result{Vector<S>(r.size()), Vector<Real>(r.size()), Vector<Real>(r.size())};
  for_each_chunk<S>(r, noise, [&](Index first, const auto& chunk, const auto& /*variance*/) {
    const detail::Chunk<double> variance = chunk.moments(result.mean.data() + first);
    const detail::Chunk<double> probability = chunk.nonzero_probability(resolution);
    for (Index i = 0; i < variance.size(); ++i) {
      result.variance(first + i) = static_cast<Real>(variance(i));
      result.nonzero_probability(first + i) = static_cast<Real>(probability(i));
    }
  });
  return result;
}

template <Number S>
double GaussianMixture::learn_from(ConstVectorRef<S> r, EntryNoise noise) {
  detail::require_count("the length of r", r.size());
  std::fill(statistics_.begin(), statistics_.end(), Statistics{});
  double log_likelihood = 0;
  for_each_chunk<S>(r, noise, [&](Index /*first*/, const auto& chunk, const auto& /*variance*/) {
    log_likelihood += chunk.log_likelihood();
    for (std::size_t k = 0; k < components_.size(); ++k) {
      Statistics& sums = statistics_[k];
      const auto precision = chunk.precision(k);
      const detail::Chunk<double> weighted = chunk.responsibility(k) * precision;
      sums.count += chunk.responsibility(k).sum();
      sums.precision += weighted.sum();
      sums.information += (weighted * precision).sum();
      sums.distance += (weighted * (precision * chunk.distance(k))).sum();
      if (components_[k].mean == 0.0) continue;
      sums.offset += (weighted * chunk.offset_re(k)).sum();
      if constexpr (is_complex<S>)
        sums.offset += std::complex(0.0, (weighted * chunk.offset_im(k)).sum());
    }
  });
  if (std::isfinite(log_likelihood)) maximise(static_cast<double>(r.size()));
  return log_likelihood;
}

template <Number S>
Vector<S> GaussianMixture::sample_from(ConstVectorRef<S> r, EntryNoise noise,
                                       Random& random) const {
  using Wide = detail::WithPrecision<S, double>;
  Vector<S> x(r.size());
  for_each_chunk<S>(r, noise, [&](Index first, const auto& chunk, const auto& /*variance*/) {
    for (Index i = 0; i < chunk.responsibility(0).size(); ++i) {
      const Component& component = components_[chunk.draw_component(i, random.uniform())];
      const double variance = noise.at(first + i);
      const double gain = component.variance / (component.variance + variance);
      const Wide centre = detail::in_field<Wide>(component.mean);
      x(first + i) = static_cast<S>(centre + gain * (Wide(r(first + i)) - centre) +
                                    std::sqrt(gain * variance) * random.normal<Wide>());
    }
  });
  return x;
}

}  // namespace oamp
