#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <oamp/core/norms.hpp>
#include <oamp/recovery/recovery.hpp>
#include <oamp/recovery/thresholds.hpp>

namespace oamp::detail {

/// The units in which the entries of x have one common prior.
enum class Units {
  given,       ///< The user's.
  normalised,  ///< Those of columns of equal norm.
};

/// One explanation of one y.
template <Number S>
struct Candidate {
  Vector<S> mean;
  Vector<double> variance;
  Vector<double> probability;  ///< Of each entry, that it is not zero.
  Vector<S> input;
  Report report{.status = Status::converged};
  Model model = {};
  /// log p(y), with what was learned integrated out. A row of variance v and residual e adds
  /// -(log v + |e|^2 / v) for every two real axes.
  double evidence = -infinity;
  double spare_rows = 0;    ///< The rows less the degrees of freedom of the fit.
  double shift = infinity;  ///< That of the ridge estimate with those degrees of freedom, if any.
  /// Nats that were taken from `evidence`, so that it gives the estimate only if y insists.
  double handicap = 0;

  /// `size` entries with one mean and one variance.
  static Candidate constant(Index size, S value, double error) {
    Candidate all{Vector<S>::Constant(size, value), Vector<double>::Constant(size, error),
                  Vector<double>::Zero(size), Vector<S>::Constant(size, value)};
    all.report.mse = error;
    return all;
  }

  [[nodiscard]] bool trusted() const { return report.trustworthy(); }
  /// The power of the estimate.
  [[nodiscard]] double power() const { return energy<S>(mean) * ratio(1, mean.size()); }
  /// Whether nearly all of the signal's power was found.
  [[nodiscard]] bool recovered() const { return report.mse < threshold::recovered_share * power(); }
  /// Whether that was done by showing most of its entries to be zero.
  [[nodiscard]] bool pinned() const { return recovered() && 2 * probability.mean() < 1; }

  void distrust(Reason reason) {
    const Status status =
        reason == Reason::still_moving ? Status::iteration_limit : Status::unreliable;
    if (status <= report.status && model.reason != Reason::none) return;
    report.status = status;
    model.reason = reason;
  }

  /// Multiplies the error of every entry.
  void widen(double factor) {
    variance *= factor;
    report.mse *= factor;
  }

  /// From unknowns `scales(j)` x(j) to x. No scales mean no change.
  void unscale(const Vector<double>& scales) {
    for (Index j = 0; j < scales.size(); ++j) {
      mean(j) /= RealOf<S>(scales(j));
      input(j) /= RealOf<S>(scales(j));
      variance(j) /= square(scales(j));
    }
    report.mse = variance.mean();
  }
};

/// The priors take the entries of x as independent. Where neighbours in a dense or partial estimate
/// are alike, x has fewer degrees of freedom than that, and more of it may lie where A is weak.
template <Number S>
void count_dependence(Candidate<S>& found) {
  const Index pairs = found.mean.size() - 1;
  if (pairs < 1 || found.pinned()) return;
  const Vector<S> unit = found.mean.stableNormalized();
  const double likeness = std::abs(unit.head(pairs).dot(unit.tail(pairs)));
  if (square(likeness) * double(pairs) < square(threshold::chance_deviations)) return;
  found.widen(std::min((1 + likeness) / std::max(1 - likeness, 0.0), threshold::probe_excess));
}

/// Where a few entries or rare supports decide the squared error, it can be far above its mean. So
/// one standard deviation of it is added to `mse`.
template <Number S>
void count_bad_luck(Candidate<S>& found) {
  if (!(found.report.mse > 0)) return;
  const bool sampled = found.model.method == Method::support_sampling;
  const auto present =
      found.probability.array().max(sampled ? 1.0 / threshold::averaged_sweeps : 1);
  const auto relative = (found.variance / found.report.mse).array().square();
  found.report.mse *= 1 + std::sqrt((relative * (3 / present - 1)).sum()) / double(relative.size());
}

template <Number S>
const Candidate<S>& likeliest(const std::vector<Candidate<S>>& candidates) {
  return *std::max_element(candidates.begin(), candidates.end(),
                           [](const auto& a, const auto& b) { return a.evidence < b.evidence; });
}

/// The posterior over all the candidates that y does not rule out: their disagreement becomes part
/// of the error. The likeliest gives the model and the status. One with a handicap that is not the
/// likeliest adds nothing to the estimate, and to the error only `without_handicaps`.
template <Number S>
Candidate<S> averaged(const std::vector<Candidate<S>>& candidates, bool without_handicaps) {
  const Candidate<S>& best = likeliest(candidates);
  const auto weigh = [&](double share_of_handicap) {
    std::vector<std::pair<double, const Candidate<S>*>> rivals;
    double top = -infinity;
    for (const Candidate<S>& rival : candidates) {
      top = std::max(
          top,
          rivals.emplace_back(rival.evidence + share_of_handicap * rival.handicap, &rival).first);
    }
    std::erase_if(rivals, [&](const auto& rival) {
      return rival.first < top - threshold::decisive_evidence;
    });
    double sum = 0;
    for (auto& rival : rivals)
      sum += rival.first = std::exp(threshold::evidence_power * (rival.first - top));
    for (auto& rival : rivals) rival.first /= sum;
    return rivals;
  };
  Candidate<S> all = best;
  if (!(best.evidence > -infinity)) return all;
  all.mean.setZero();
  all.variance.setZero();
  all.probability.setZero();
  all.report.noise_variance = 0;
  double total = 0;
  for (const auto& [weight, rival] : weigh(0)) {
    if (rival->handicap > best.handicap) continue;
    total += weight;
    all.mean += RealOf<S>(weight) * rival->mean;
    all.probability += weight * rival->probability;
    all.report.noise_variance += weight * rival->report.noise_variance;
  }
  all.mean /= RealOf<S>(total);
  all.probability /= total;
  all.report.noise_variance /= total;
  for (const auto& [weight, rival] : weigh(without_handicaps ? 1 : 0)) {
    if (!without_handicaps && rival->handicap > best.handicap) continue;
    const auto distance = (rival->mean - all.mean).template cast<WithPrecision<S, double>>();
    all.variance +=
        (without_handicaps ? weight : weight / total) * (rival->variance + distance.cwiseAbs2());
  }
  all.report.mse = all.variance.mean();
  return all;
}

}  // namespace oamp::detail
