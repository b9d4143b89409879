#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/core/random.hpp>
#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/gaussian_mixture.hpp>
#include <oamp/learning/support_model.hpp>

namespace oamp::detail {

/// Averages over the supports that one chain visited.
template <Number S>
struct ChainSummary {
  Posterior<S> posterior;
  std::vector<Vector<S>> draws;  ///< The posterior mean given each of some supports.
  double sparsity = 0;
  double active_variance = 0;
  double noise_variance = 0;
  double log_evidence = -infinity;  ///< A lower estimate of log p(y).
  bool complete = false;            ///< False if it ran out of its budget of work.
};

/// Gibbs sampling of the support under a Bernoulli-Gaussian prior, with the amplitudes integrated
/// out. Each entry is denoised with its own exact variance, so nearly parallel columns, which one
/// shared variance cannot describe, are no obstacle. The prior and the noise are learned on the
/// way.
template <Number S>
class SupportSampler {
 public:
  /// `noise_variance`, if given, is held fixed once the annealing has come down to it.
  SupportSampler(const NormalEquations<S>& equations, std::optional<double> noise_variance,
                 Random random)
      : equations_(equations),
        model_(equations, std::min({equations.gram.rows(), equations.rows, Index{1024}})),
        fixed_noise_(noise_variance),
        random_(random),
        power_(equations.energy / static_cast<double>(equations.rows)) {}

  /// Runs from a support and a noise variance. From an empty one, the noise anneals from all of y.
  ChainSummary<S> run(std::vector<Index> support, double noise_variance) {
    const auto size = static_cast<double>(model_.size());
    sparsity_ = std::max(static_cast<double>(support.size()), 1.0) / (size + 1);
    active_variance_ = equations_.energy / (equations_.gram.diagonal().real().sum() * sparsity_);
    noise_ = std::max(noise_variance, least_noise());
    support.resize(std::min(support.size(), static_cast<std::size_t>(equations_.rows / 2)));
    if (support.size() > 512) support.clear();
    model_.rebuild(std::move(support), noise_ / active_variance_);

    constexpr int settling_sweeps = 40;
    int calm = 0;
    for (int sweeps = 0; sweeps < 400 && calm < settling_sweeps && within_budget(0.5); ++sweeps) {
      sweep();
      calm = refit() ? 0 : calm + 1;
    }
    ChainSummary<S> summary = average();
    summary.complete &= calm == settling_sweeps;
    return summary;
  }

 private:
  /// The Gram matrix resolves no less.
  [[nodiscard]] double least_noise() const {
    return std::max(1e-11 * power_, fixed_noise_.value_or(0));
  }
  [[nodiscard]] bool within_budget(double share) const { return model_.work() < share * 1e10; }

  /// Redraws each entry's membership in turn, and returns the entropy of those draws.
  double sweep() {
    constexpr Index ahead = 32;
    const std::vector<SignalLaw::Component> prior =
        BernoulliGaussian(sparsity_, sparsity_ * active_variance_).law().components();
    std::array<S, ahead> r{};
    double entropy = 0;
    for (Index j = 0; j < model_.size();) {
      // Entries are denoised a block at a time, which stays valid until one of them changes.
      const Index size = std::min(ahead, model_.size() - j);
      Chunk<double> scales(size);
      for (Index i = 0; i < size; ++i)
        model_.cavity(j + i, r[static_cast<std::size_t>(i)], scales(i));
      const MixturePosterior<field_of<S>, Chunk<double>> posterior(prior, r.data(), size,
                                                                   noise_ / scales.square());
      for (Index i = 0; i < size; ++i) {
        const double p = posterior.responsibility(1)(i);
        if (p > 1e-6 && p < 1 - 1e-6) entropy -= p * std::log(p) + (1 - p) * std::log1p(-p);
        if (flip(j++, random_.uniform() < p)) break;
      }
    }
    return entropy;
  }

  bool flip(Index j, bool member) {
    if (member == model_.contains(j) || (member && model_.full())) return false;
    if (member) {
      model_.add(j);
    } else {
      model_.remove(j);
    }
    return true;
  }

  /// Draws the parameters given the support. True while the annealing holds the noise back.
  bool refit() {
    const auto count = static_cast<double>(model_.count());
    const auto size = static_cast<double>(model_.size());
    const double freedom = model_.freedom();
    sparsity_ = std::min((count + 0.5) / (size + 1), 0.9);
    if (count > 0) {
      // One imaginary member keeps a few small ones from shrinking the prior to their own size.
      const double typical =
          equations_.energy / (equations_.gram.diagonal().real().mean() * (count + 1));
      active_variance_ = (model_.mean_energy() + typical) / (freedom + 1);
    }
    const double spare = std::max(static_cast<double>(equations_.rows) - freedom, 1.0);
    const double fitted =
        std::max(fixed_noise_ ? 0 : model_.residual_energy() / spare, least_noise());
    constexpr double cooling = 0.8;
    const bool held = fitted < cooling * cooling * noise_;
    noise_ = std::max(fitted, cooling * noise_);
    model_.rebuild(model_.support(), noise_ / active_variance_);
    return held;
  }

  ChainSummary<S> average() {
    const Index size = model_.size();
    ChainSummary<S> summary{.posterior = {Vector<S>::Zero(size), Vector<double>::Zero(size),
                                          Vector<double>::Zero(size)},
                            .draws = {},
                            .log_evidence = 0};
    Posterior<S>& sums = summary.posterior;
    constexpr int wanted = 200;
    for (int sweeps = 0; sweeps < wanted && (sweeps == 0 || within_budget(1)); ++sweeps) {
      if (sweeps % 5 == 4) refit();
      const double entropy = sweep();
      const auto count = static_cast<double>(model_.count());
      summary.draws.push_back(model_.mean());
      sums.mean += summary.draws.back();
      for (const Index j : model_.support()) {
        sums.variance(j) += noise_ * model_.relative_variance(j);
        sums.nonzero_probability(j) += 1;
      }
      summary.sparsity += sparsity_;
      summary.active_variance += active_variance_;
      summary.noise_variance += noise_;
      summary.log_evidence += model_.log_evidence(noise_) + entropy + count * std::log(sparsity_) +
                              (static_cast<double>(size) - count) * std::log1p(-sparsity_);
    }
    const auto draws = static_cast<double>(summary.draws.size());
    sums.mean /= draws;
    for (const Vector<S>& draw : summary.draws) sums.variance += (draw - sums.mean).cwiseAbs2();
    sums.variance /= draws;
    sums.nonzero_probability /= draws;
    for (double* sum : {&summary.sparsity, &summary.active_variance, &summary.noise_variance,
                        &summary.log_evidence}) {
      *sum /= draws;
    }
    summary.complete = draws == wanted;
    return summary;
  }

  const NormalEquations<S>& equations_;
  SupportModel<S> model_;
  std::optional<double> fixed_noise_;
  Random random_;
  double power_;  // of y
  double sparsity_ = 0;
  double active_variance_ = 0;
  double noise_ = 0;
};

}  // namespace oamp::detail
