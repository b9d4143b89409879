#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include <oamp/denoisers/grouped.hpp>

namespace oamp::detail {

/// The prior that `Groups` stands for: a mixture for each group. A small group would fit its own
/// noise and claim too little error, so each one's parameters are drawn towards those of all.
class GroupMixtures : public Grouped<GaussianMixture> {
 public:
  explicit GroupMixtures(const Groups& groups)
      : Grouped(groups, GaussianMixture::sparse(0.5)), sizes_(groups.sizes) {}

  void guess(double sparsity, double signal_power) {
    denoisers().assign(sizes_.size(), GaussianMixture::sparse(sparsity, signal_power));
  }

  template <Dense In>
  void learn(const In& r, double variance) {
    Grouped::learn(r, variance);
    share();
  }

 private:
  /// Imaginary entries from the common mixture that each group also learns from. With them, one
  /// entry has little say in its own prior.
  static constexpr double borrowed = 16;

  void share() {
    std::vector<GaussianMixture>& mixtures = denoisers();
    const std::size_t count = mixtures.front().components().size();
    std::vector<double> weights(count);
    std::vector<double> log_variances(count);
    for (const GaussianMixture& mixture : mixtures) {
      for (std::size_t k = 0; k < count; ++k) {
        const SignalLaw::Component& own = mixture.components()[k];
        weights[k] += own.weight;
        if (own.variance > 0) log_variances[k] += own.weight * std::log(own.variance);
      }
    }
    for (std::size_t group = 0; group < mixtures.size(); ++group) {
      std::vector<SignalLaw::Component> components = mixtures[group].components();
      for (std::size_t k = 0; k < count; ++k) {
        SignalLaw::Component& own = components[k];
        const double members = own.weight * double(sizes_[group]);
        const double guests = borrowed * weights[k] / double(mixtures.size());
        own.weight = members + guests;
        if (own.variance == 0) continue;
        const double common = std::exp(log_variances[k] / weights[k]);
        own.variance *= std::pow(common / own.variance, guests / own.weight);
      }
      mixtures[group] = GaussianMixture(SignalLaw(std::move(components)));
    }
  }

  std::vector<Index> sizes_;
};

}  // namespace oamp::detail
