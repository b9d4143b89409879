#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/recovery/candidate.hpp>
#include <oamp/recovery/support_model.hpp>
#include <oamp/solvers/options.hpp>

namespace oamp::detail {

/// Where one chain starts, and when it gives up.
template <Number S>
struct ChainPlan {
  Vector<S> start;  ///< Its non-zeros are the first support.
  double first_noise = infinity;
  std::optional<double> fixed_noise = std::nullopt;  ///< Where the annealing ends, if it is known.
  Vector<double> norms = {};  ///< If given, `norms(j)` x(j) has the common prior, and not x(j).
  Index most_members = 0;     ///< In one pool.
  double rival_evidence = -infinity;  ///< A chain that settles far below it is not averaged.
};

/// Gibbs sampling of the support under a Bernoulli-Gaussian prior, with the amplitudes integrated
/// out. Each entry is weighed with its own exact variance, so nearly parallel columns are no
/// obstacle. The prior and the noise are learned on the way, and the noise anneals from above.
/// With several pools, each is sampled in turn given a draw of the amplitudes in the others.
template <Number S>
class SupportSampler {
 public:
  SupportSampler(std::vector<Partition<S>> partitions, Vector<S> y, ChainPlan<S> plan,
                 Random random)
      : partitions_(std::move(partitions)),
        residual_(std::move(y)),
        plan_(std::move(plan)),
        random_(random),
        x_(plan_.start),
        rows_(double(residual_.size())),
        size_(double(x_.size())),
        energy_(residual_.squaredNorm()),
        members_(double((x_.array() != S(0)).count())) {
    if (plan_.norms.size() == 0) plan_.norms.setOnes(x_.size());
    for (Pool<S>& pool : partitions_.front()) {
      gain_ += pool.energies().cwiseQuotient(precisions(pool)).sum() / size_;
      if (split()) add_image(pool, -1);
    }
    if (!split()) model_.load(partitions_.front().front(), residual_);
    slab_ = energy_ / (gain_ * (members_ + 1));
    noise_ = std::max(std::min(plan_.first_noise, energy_ / rows_), least_noise());
  }

  /// The average over the chain. It is not trusted if it ran out of budget, and has no evidence if
  /// it outgrew its plan.
  Candidate<S> run() {
    double level = noise_;
    double recent = 0;
    int calm = 0;
    for (; calm < threshold::settling_sweeps && within_budget(0.7); ++calm) {
      const Tally tally = sweep(nullptr);
      recent = sweeps_ == 1 ? tally.evidence : recent + (tally.evidence - recent) / 4;
      refit(tally);
      if (noise_ > square(threshold::cooling) * level) continue;
      level = noise_;
      calm = 0;
    }
    const bool lost = recent < plan_.rival_evidence - 2 * threshold::decisive_evidence;
    Candidate<S> sums = average(lost ? 1 : threshold::averaged_sweeps);
    if (calm < threshold::settling_sweeps || outgrown_) sums.distrust(Reason::coherent_columns);
    if (outgrown_) sums.evidence = -infinity;
    return sums;
  }

 private:
  static constexpr double half_axes = 0.5 * axes<S>;

  /// Sums over the members after a sweep.
  struct Tally {
    double freedom = 0;  // how many of them the data determine, rather than the prior
    double energy = 0;   // of their means, in the prior's units
    double residual = 0;
    double evidence = 0;
  };

  [[nodiscard]] bool split() const { return partitions_.size() > 1; }
  /// The Gram matrix resolves no less.
  [[nodiscard]] double least_noise() const {
    return std::max(5e4 * epsilon<S> * energy_ / rows_, plan_.fixed_noise.value_or(0));
  }
  [[nodiscard]] bool within_budget(double share) const {
    // The work for each column of a split matrix is bounded, so the budget may grow with them.
    const double pools = double(partitions_.front().size());
    return !outgrown_ && model_.work() < share * threshold::sampling_work * (1 + pools / 64);
  }
  [[nodiscard]] Vector<double> precisions(const Pool<S>& pool) const {
    return pool.columns().template gather<double>(plan_.norms).cwiseAbs2();
  }

  void add_image(Pool<S>& pool, double sign) {
    Vector<S> image(pool.op().rows());
    pool.op().apply(pool.columns().template gather<S>(x_), image);
    for (Index i = 0; i < image.size(); ++i) residual_(pool.rows().at(i)) += sign * image(i);
  }

  Candidate<S> average(int wanted) {
    Candidate<S> sums = Candidate<S>::constant(x_.size(), 0, 0);
    sums.evidence = 0;
    Vector<S> before = x_;  // Deviations from it keep the digits of a small variance.
    centre_ = &before;
    double draws = 0;
    double members = 0;
    double slab = 0;
    do {
      const Tally tally = sweep(&sums);
      sums.evidence += tally.evidence;
      sums.spare_rows += rows_ - tally.freedom;
      sums.report.noise_variance += noise_;
      members += members_;
      slab += slab_;
      refit(tally);
    } while (++draws < wanted && within_budget(1));
    if (4 * draws < wanted) sums.distrust(Reason::coherent_columns);

    for (double* sum : {&sums.evidence, &sums.spare_rows, &sums.report.noise_variance})
      *sum /= draws;
    const Vector<double> absent = (draws - sums.probability.array()) / draws;
    sums.probability /= draws;
    sums.mean /= draws;
    sums.variance = (sums.variance / draws + absent.cwiseProduct(before.cwiseAbs2()) -
                     (sums.mean - before).cwiseAbs2())
                        .cwiseMax(0);
    sums.input = sums.mean;
    sums.report.mse = sums.report.input_variance = sums.variance.mean();
    // What is charged for having learned the noise and the variance of the members.
    sums.evidence -= (std::log(sums.spare_rows + 1) + std::log(members / draws + 1)) / 2 + 1;
    const double sparsity = std::min((members / draws + 0.5) / size_, 1.0);
    sums.model.method = Method::support_sampling;
    sums.model.law = BernoulliGaussian(sparsity, sparsity * slab / draws).law();
    return sums;
  }

  Tally sweep(Candidate<S>* sums) {
    Tally tally;
    const double ridge = noise_ / slab_;
    // A lone pool is rebuilt only once its ridge is stale. Till then the slab follows the noise.
    const bool stale = split() || sweeps_ % 16 == 0 || std::abs(std::log(ridge / ridge_)) > 0.5;
    ridge_ = stale ? ridge : ridge_;
    for (Pool<S>& pool : partitions_[std::size_t(sweeps_++) % partitions_.size()]) {
      const Selection& columns = pool.columns();
      if (split()) {
        add_image(pool, 1);
        model_.load(pool, pool.rows().template gather<S>(residual_));
      }
      if (stale) {
        std::vector<Index> support;
        for (Index j = 0; j < pool.size(); ++j) {
          if (x_(columns.at(j)) != S(0)) support.push_back(j);
        }
        model_.rebuild(support, ridge_ * precisions(pool));
      }
      for (const Index j : model_.support()) x_(columns.at(j)) = 0;
      factors_.gain.resize(pool.size());
      factors_.narrowing.resize(pool.size());
      bayes_.resize(pool.size());
      tally.evidence += flip_entries(pool, sums);
      tally.evidence += swap_members(pool) - half_axes * model_.log_determinant();
      record(columns, tally, sums);
      if (split()) add_image(pool, -1);
    }
    // A draw of the amplitudes adds the noise variance for each member, on average.
    const double misfit = split() ? residual_.squaredNorm() - noise_ * members_ +
                                        ridge_ * x_.cwiseProduct(plan_.norms).squaredNorm()
                                  : model_.misfit();
    tally.residual = std::max(misfit - ridge_ * tally.energy, 0.0);
    tally.evidence += log_prior() - half_axes * (rows_ * std::log(noise_) + misfit / noise_);
    return tally;
  }

  void record(const Selection& columns, Tally& tally, Candidate<S>* sums) {
    const Vector<S> draw = split() ? model_.draw(noise_, random_) : Vector<S>();
    for (const Index local : model_.support()) {
      const Index j = columns.at(local);
      const S mean = model_.mean(local);
      const double variance = model_.relative_variance(local);
      x_(j) = split() ? draw(local) : mean;
      if (x_(j) == S(0)) x_(j) = std::numeric_limits<double>::min();  // which marks a member
      tally.freedom += std::max(1 - model_.ridge(local) * variance, 0.0);
      tally.energy += std::norm(mean) * square(plan_.norms(j));
      if (sums == nullptr) continue;
      sums->mean(j) += mean;
      sums->variance(j) += noise_ * variance + std::norm(mean - (*centre_)(j));
      sums->probability(j) += 1;
    }
  }

  /// Each order of magnitude of the number of members is equally likely, and then each support.
  [[nodiscard]] double log_prior() const {
    const auto log_factorial = [](double n) {  // by Stirling; lgamma is not thread-safe
      return n == 0 ? 0 : (n + 0.5) * std::log(n) - n + 0.9189385 + 1 / (12 * n);
    };
    return log_factorial(members_) + log_factorial(size_ - members_) - log_factorial(size_) -
           std::log((members_ + 1) * std::log(2 * size_ + 2));
  }

  /// The first Bayes factors, over exp(`offset`).
  void exponentiate(Index length, double offset) {
    constexpr double certain = 200;  // and clear of overflow and of denormals
    const auto exponents = factors_.gain.head(length) * (half_axes / noise_) - offset;
    bayes_.head(length) = factors_.narrowing.head(length);
    if (!is_complex<S>) bayes_.head(length) = bayes_.head(length).sqrt();
    bayes_.head(length) *= bounded_exp(exponents.max(-certain).min(certain));
  }

  /// Redraws each entry's membership in turn, and returns the entropy of those draws.
  double flip_entries(const Pool<S>& pool, Candidate<S>* sums) {
    // A block of factors stays valid until one of its entries changes.
    constexpr Index ahead = 128;
    double entropy = 0;
    // One uniform number decides the next change, against the chance that none has come yet.
    double due = random_.uniform();
    for (Index j = 0; j < model_.size();) {
      const Index length = std::min(ahead, model_.size() - j);
      model_.weigh(j, length, factors_);
      exponentiate(length, 0);
      const auto prior_odds = [&](double others) {
        return square(others + 1) / ((others + 2) * (size_ - others));
      };
      const double joining = prior_odds(std::min(members_, size_ - 1));
      for (Index i = 0; i < length; ++i, ++j) {
        const bool member = model_.contains(j);
        const double odds = bayes_(i) * (member ? prior_odds(members_ - 1) : joining);
        const double against_staying = member ? 1 / odds : odds;
        if (odds < threshold::unlikely_member && pool.costs_a_pass(j)) {
          // It would leave again before it changed the others, so its mean effect is enough.
          entropy += odds;
          if (sums == nullptr) continue;
          sums->probability(j) += odds;
          sums->variance(j) +=
              odds * (factors_.gain(i) + noise_) * factors_.narrowing(i) / model_.ridge(j);
          continue;
        }
        // The surprise at what is drawn has the entropy as its mean.
        if ((due *= 1 + against_staying) < 1) {
          entropy += against_staying < 1e-2 ? against_staying : std::log1p(against_staying);
          continue;
        }
        entropy += std::log1p(1 / against_staying);
        due = random_.uniform();
        if (!member && model_.count() >= plan_.most_members) {
          outgrown_ = true;
          continue;
        }
        member ? model_.remove(j) : model_.add(j);
        members_ += member ? -1 : 1;
        ++j;
        break;
      }
    }
    return entropy;
  }

  /// Redraws which column some members are. Flips alone cannot move an effect between two columns
  /// that both explain it. Returns the entropy of that choice, over all members.
  double swap_members(const Pool<S>& pool) {
    const Index count = model_.count();
    const Index tried = std::max(std::min<Index>(count, 4), count / 4);
    double entropy = 0;
    for (Index turn = 0; turn < tried; ++turn) {
      const Index member = model_.support()[std::size_t(random_.below(count))];
      model_.weigh_without(member, factors_);
      const double offset = factors_.gain.maxCoeff() * half_axes / noise_;
      exponentiate(model_.size(), offset);
      const double total = bayes_.sum();
      Index chosen = 0;
      for (double left = total * random_.uniform(); chosen + 1 < model_.size(); ++chosen) {
        if ((left -= bayes_(chosen)) < 0) break;
      }
      if (!(bayes_(chosen) > 0)) continue;
      // Flips have already counted the freedom of a member that need not be there at all.
      const double needed = std::exp(threshold::decisive_evidence / 2 - offset) * size_ / members_;
      if (bayes_(chosen) > needed) {
        const double choices = (bayes_ > needed).select(bayes_, 0.0).sum();
        entropy += std::log(choices / bayes_(chosen)) * ratio(count, tried);
      }
      if (chosen == member || (bayes_(chosen) <= needed && pool.costs_a_pass(chosen))) continue;
      model_.remove(member);
      model_.add(chosen);
    }
    return entropy;
  }

  /// Fits the prior and the noise to the support.
  void refit(const Tally& tally) {
    // One imaginary member keeps a few small ones from shrinking the prior to their own size.
    slab_ = (tally.energy + energy_ / (gain_ * (members_ + 1))) / (tally.freedom + 1);
    const double spare = rows_ - tally.freedom;
    const double wanted = std::min(least_spare_rows, rows_ / 4);
    const double fitted = spare < wanted ? noise_ / threshold::cooling : tally.residual / spare;
    noise_ = std::max({plan_.fixed_noise ? 0 : fitted, least_noise(), threshold::cooling * noise_});
  }

  std::vector<Partition<S>> partitions_;
  Vector<S> residual_;  // y, less A x if there are several pools
  ChainPlan<S> plan_;
  Random random_;
  Vector<S> x_;  // not zero at the members
  double rows_;
  double size_;
  double energy_;  // of y
  double members_;
  double gain_ = 0;  // the mean energy of a column, in the prior's units
  double slab_ = 0;  // the variance of a member
  double noise_ = 0;
  double ridge_ = 1;
  int sweeps_ = 0;
  bool outgrown_ = false;
  const Vector<S>* centre_ = nullptr;
  SupportModel<S> model_;
  typename SupportModel<S>::Factors factors_;
  Eigen::ArrayXd bayes_;
};

}  // namespace oamp::detail
