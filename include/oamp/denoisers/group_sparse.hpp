#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include <oamp/denoisers/grouped.hpp>
#include <oamp/denoisers/scale_mixture.hpp>

namespace oamp {

/// The posterior mean for groups of entries that are zero together, or else Gaussian.
class GroupSparse {
  using Values = detail::ScaleMixture::Values;

 public:
  /// Runs of `size` entries, of which the last may be shorter. Each active group has one of three
  /// scales, all of whose parameters are learned.
  explicit GroupSparse(Index size) : run_(detail::require_count("the size of a group", size)) {}
  /// With one scale, as stated. `signal_power` is E|x|^2 over all entries, the zeros included.
  GroupSparse(Index size, double sparsity, double signal_power = 1) : GroupSparse(size) {
    scales_ = {sparsity, signal_power};
  }
  /// Groups of any sizes.
  explicit GroupSparse(const Groups& groups) {
    detail::require_count("the number of groups", std::ssize(groups.sizes));
    std::vector<Index> labels;
    for (const Index size : groups.sizes) {
      const auto members = std::size_t(detail::require_count("the size of a group", size));
      labels.insert(labels.end(), members, labels.empty() ? 0 : labels.back() + 1);
    }
    labels_ = std::make_shared<const std::vector<Index>>(std::move(labels));
  }

  /// The same prior for the stacked columns of a matrix with this many rows: each row is a group.
  [[nodiscard]] GroupSparse across_columns(Index rows) const {
    GroupSparse other = *this;
    other.period_ = rows;
    return other;
  }

  /// The number of entries, if the groups fix it, and otherwise zero.
  [[nodiscard]] Index size() const { return labels_ ? std::ssize(*labels_) : 0; }

  /// See `Prior`.
  [[nodiscard]] static double mean() { return 0; }
  [[nodiscard]] double variance() const { return scales_.power(); }
  template <Dense Out, Number S = ScalarOf<Out>>
  void draw(Out&& x, Random& random) const {
    Vector<double> scales(group_count(x.size()));
    for (double& scale : scales) scale = scales_.draw_scale(random);
    for (Index j = 0; j < x.size(); ++j) x(j) = RealOf<S>(scales(label(j))) * random.normal<S>();
  }

  /// Starts the learning at this scale.
  void guess(double sparsity, double signal_power) { scales_.guess(sparsity, signal_power); }

  /// See `Denoiser`.
  template <Dense In, detail::OutputFor<In> Out>
  double denoise(const In& r, double variance, Out&& out) const {
    detail::require_size("the length of out", out.size(), r.size());
    const std::vector<Group> groups = weigh(r, variance);
    for (Index j = 0; j < r.size(); ++j) {
      out(j) = RealOf<ScalarOf<In>>(groups[std::size_t(label(j))].gain) * r(j);
    }
    double slopes = 0;
    for (const Group& group : groups) {
      slopes += group.size * group.gain + group.gain_variance * group.energy / variance;
    }
    return slopes;
  }

  /// As `GaussianMixture::posterior`, where a group resolves more than one entry does.
  template <Dense In, Number S = ScalarOf<In>>
  [[nodiscard]] Posterior<S> posterior(const In& r, double variance, double resolution = 0) const {
    using Real = RealOf<S>;
    const std::vector<Group> groups = weigh(r, variance);
    Posterior<S> all{r, Vector<Real>(r.size()), Vector<Real>::Zero(r.size())};
    for (Index j = 0; j < r.size(); ++j) {
      const Group& group = groups[std::size_t(label(j))];
      all.mean(j) *= Real(group.gain);
      all.variance(j) = Real(group.gain * variance + group.gain_variance * std::norm(r(j)));
      for (std::size_t k = 1; k < scales_.count; ++k) {
        if (scales_.powers[k] * std::sqrt(group.size) > resolution * variance)
          all.nonzero_probability(j) += Real(group.shares[k]);
      }
    }
    return all;
  }

  /// One step of expectation maximisation on r.
  template <Dense In>
  void learn(const In& r, double variance) {
    Values members{};
    Values energies{};
    for (const Group& group : weigh(r, variance)) {
      for (std::size_t k = 0; k < scales_.count; ++k) {
        members[k] += group.shares[k];
        energies[k] += group.shares[k] * (group.energy / group.size - variance);
      }
    }
    scales_.refit(members, energies, variance);
  }

 private:
  struct Group {
    double size = 0;
    double energy = 0;
    Values shares = {};
    double gain = 0;  // from r to the estimate: its mean over the scales, and its variance
    double gain_variance = 0;
  };

  [[nodiscard]] Index label(Index j) const {
    if (labels_) return (*labels_)[std::size_t(j)];
    return period_ > 0 ? j % period_ : j / run_;
  }

  [[nodiscard]] Index group_count(Index entries) const {
    if (labels_) detail::require_size("the sum of the groups' sizes", size(), entries);
    return entries == 0 ? 0 : label(entries - 1) + 1;
  }

  template <Dense In>
  [[nodiscard]] std::vector<Group> weigh(const In& r, double variance) const {
    constexpr double half_axes = 0.5 * detail::axes<ScalarOf<In>>;
    detail::require_positive("variance", variance);
    std::vector<Group> groups(std::size_t(group_count(r.size())));
    for (Index j = 0; j < r.size(); ++j) {
      Group& group = groups[std::size_t(label(j))];
      group.size += 1;
      group.energy += std::norm(detail::WithPrecision<ScalarOf<In>, double>(r(j)));
    }
    Values gains{};
    Values widths{};
    for (std::size_t k = 0; k < scales_.count; ++k) {
      gains[k] = scales_.powers[k] / (scales_.powers[k] + variance);
      widths[k] = std::log1p(scales_.powers[k] / variance);
    }
    for (Group& group : groups) {
      Values logs{};
      for (std::size_t k = 0; k < scales_.count; ++k) {
        logs[k] =
            -half_axes * (group.size * widths[k] + group.energy / (scales_.powers[k] + variance));
      }
      group.shares = scales_.shares(logs);
      for (std::size_t k = 0; k < scales_.count; ++k) group.gain += group.shares[k] * gains[k];
      for (std::size_t k = 0; k < scales_.count; ++k) {
        group.gain_variance += group.shares[k] * detail::square(gains[k] - group.gain);
      }
    }
    return groups;
  }

  Index run_ = 1;
  Index period_ = 0;
  std::shared_ptr<const std::vector<Index>> labels_;
  detail::ScaleMixture scales_;
};

/// For `recover`: the columns of x have one support. It is `GroupSparse` on the rows of x, so
/// `GroupSparse` with the number of columns as its size predicts it.
class SharedSupport {
 public:
  /// With learned parameters.
  SharedSupport() = default;
  /// `sparsity` is the share of rows that are not zero, and `signal_power` is E|x|^2 over all.
  explicit SharedSupport(double sparsity, double signal_power = 1)
      : rows_(1, sparsity, signal_power) {}

  /// The prior of the stacked columns of an x with this many rows.
  [[nodiscard]] GroupSparse stacked(Index rows) const { return rows_.across_columns(rows); }

 private:
  GroupSparse rows_{1};
};

}  // namespace oamp
