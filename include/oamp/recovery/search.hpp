#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/convex/l1.hpp>
#include <oamp/recovery/attempt.hpp>
#include <oamp/recovery/chains.hpp>
#include <oamp/recovery/linear_posterior.hpp>

namespace oamp::detail {

/// The scale at which a prior and the noise start to be learned.
struct Guess {
  double sparsity;
  double signal_power;
  double noise_variance;
};

/// The noise variance that the options hold fixed, if any.
inline std::optional<double> held_noise(const RecoverOptions& options) {
  return options.stated == StatedModel::refined ? std::nullopt : options.noise_variance;
}

/// Explains one y, which is not zero, by one design, with no prior given. It tries candidates,
/// cheapest first, until one is decisive, and averages those that y does not rule out.
template <Number S>
class Search {
  using Wide = WithPrecision<S, double>;

 public:
  Search(const Design<S>& design, Vector<S> y, RecoverOptions options)
      : design_(design),
        y_(std::move(y)),
        options_(std::move(options)),
        noise_(held_noise(options_)),
        given_(design.system(), y_, noise_) {}

  /// A broad sparse prior, and noise 20 dB down.
  [[nodiscard]] Guess guess(Units units = Units::given) const;
  [[nodiscard]] Start<GaussianMixture> first_start(Units units = Units::given) const {
    const Guess first = guess(units);
    return {GaussianMixture::sparse(first.sparsity, first.signal_power), first.noise_variance};
  }

  /// `first` is OAMP's answer from `first_start`, if a batch has made it already.
  Candidate<S> run(std::optional<Candidate<S>> first = std::nullopt);

  /// The sampler's answer alone, if it can be run.
  std::optional<Candidate<S>> sampled_only();

  /// The linear candidate in the given units, with one error for all entries.
  [[nodiscard]] Candidate<S> linear() const { return given_.candidate(false); }
  /// After `run`: whether one candidate settled the matter.
  [[nodiscard]] bool settled() const { return settled_; }

 private:
  [[nodiscard]] std::vector<Units> all_units() const {
    if (design_.uneven()) return {Units::given, Units::normalised};
    return {Units::given};
  }
  void enter(Candidate<S> candidate, Units units);
  bool try_in_turn(std::optional<Candidate<S>> first);
  void enter_linear();
  void try_other_linear();
  void try_lasso();
  void try_oamp(const Start<GaussianMixture>& start, Units units);
  void try_other_priors(Units units);
  bool try_sampler(bool briefly);
  bool decisive();

  const Design<S>& design_;
  Vector<S> y_;
  RecoverOptions options_;
  std::optional<double> noise_;
  LinearPosterior<S> given_;
  std::vector<Candidate<S>> trusted_;
  std::vector<Candidate<S>> doubted_;
  std::optional<Candidate<S>> iterated_;  // OAMP's likeliest
  double linear_evidence_ = given_.evidence();
  bool linear_entered_ = false;
  std::optional<Candidate<S>> normalised_;  // the linear one in those units
  int iterations_ = 0;
  std::uint64_t chains_ = 0;
  bool sampled_ = false;  // whether all chains finished
  bool settled_ = false;
};

template <Number S>
Guess Search<S>::guess(Units units) const {
  const Spectrum& spectrum = design_.system().spectrum();
  const double power = energy<S>(y_) * ratio(1, y_.size());
  // The power of y understates x's when x avoids the few directions that dominate A.
  const double signal = power / (spectrum.mean() * ratio(design_.cols(), design_.rows()));
  return {(1 - spectrum.null_fraction()) / 2,
          units == Units::given ? std::max(signal, given_.signal_power()) : signal,
          options_.noise_variance.value_or(power / 100)};
}

template <Number S>
Candidate<S> Search<S>::run(std::optional<Candidate<S>> first) {
  settled_ = try_in_turn(std::move(first));
  enter_linear();
  const bool ridge = linear_entered_ && likeliest(trusted_).evidence == given_.evidence();
  if (ridge && !settled_ && !sampled_ && !noise_ && design_.coherent()) try_lasso();

  // Where y has shown the zeros of x, a faint column is most likely one of them.
  const bool pinned = likeliest(trusted_).pinned();
  Candidate<S> answer = averaged(trusted_, !pinned);
  if (answer.trusted() && answer.model.reason != Reason::none) {
    if (confirmed(trusted_)) answer.model.reason = Reason::none;
    if (answer.model.reason != Reason::none) answer.report.status = Status::unreliable;
  }
  // The evidence of a doubted answer is doubtful too. It does not stand against a finished chain,
  // nor against an answer that it agrees with.
  if (!doubted_.empty() && answer.model.method != Method::support_sampling) {
    const Candidate<S>& rival = likeliest(doubted_);
    const bool agrees = answer.recovered() && energy<S>(rival.mean - answer.mean) <
                                                  threshold::probe_excess * answer.variance.sum();
    if (rival.evidence > answer.evidence + threshold::decisive_evidence && !agrees) answer = rival;
  }
  for (const Index j : design_.faint()) {
    // Whatever suits the other columns, this one may well be in other units, with an effect that
    // y does not show.
    if (pinned || answer.handicap > 0) break;
    answer.variance(j) =
        std::max(answer.variance(j), threshold::resolved_ratio * normalised_->variance(j));
    answer.report.mse = answer.variance.mean();
  }
  if (!design_.coherent() || answer.model.method == Method::oamp) count_dependence(answer);
  if (design_.coherent() || answer.model.method == Method::support_sampling) count_bad_luck(answer);
  answer.report.iterations = iterations_;
  if (noise_) answer.report.noise_variance = *noise_;
  return answer;
}

/// True once a candidate is decisive.
template <Number S>
bool Search<S>::try_in_turn(std::optional<Candidate<S>> first) {
  // Without these, a short chain could pass for the best that there is.
  const bool early = design_.rows() > design_.cols() || !design_.faint().empty();
  if (early) try_other_linear();
  if (design_.coherent()) {
    // A short chain costs less than OAMP and its probes, and knows its error on any matrix.
    const bool finished = try_sampler(true);
    if (finished && decisive()) return true;
    if (!early) try_other_linear();
    // Under strong noise, a larger support has about as much freedom as the linear fit.
    if (!finished && given_.noise_share() > 2 * threshold::harmless_misfit &&
        given_.freedom() < 4 * threshold::small_support &&
        double(design_.rows()) > 4 * given_.freedom())
      return true;
  }
  for (const Units units : all_units()) {
    if (units == Units::given && first) {
      enter(*(iterated_ = std::move(first)), units);
    } else {
      try_oamp(first_start(units), units);
    }
  }
  if (decisive()) return true;
  const bool promising =
      iterated_->trusted() &&
      (!design_.coherent() ||
       iterated_->evidence > linear_evidence_ - 4 * threshold::decisive_evidence);
  for (const Units units : all_units()) {
    if (promising) try_other_priors(units);
  }
  if (decisive()) return true;
  sampled_ = try_sampler(!design_.coherent());
  return decisive();
}

template <Number S>
std::optional<Candidate<S>> Search<S>::sampled_only() {
  linear_evidence_ = -infinity;
  if (!try_sampler(true)) try_sampler(false);
  trusted_.insert(trusted_.end(), doubted_.begin(), doubted_.end());
  return trusted_.empty() ? std::nullopt : std::optional(likeliest(trusted_));
}

template <Number S>
void Search<S>::enter(Candidate<S> candidate, Units units) {
  // A column far above the others would hide their effects from a prior in the given units.
  if (units == Units::normalised && !design_.loud()) {
    // The user's units stand unless y speaks against them. The doubt counts in the error all the
    // same, but for norms that fade away, as at the edge of a field of view.
    const bool fading = design_.uneven() && design_.faint().empty() &&
                        design_.norms().minCoeff() * square(threshold::units_gap) < 1;
    candidate.evidence -= (fading ? 2 : 1) * threshold::decisive_evidence;
    candidate.handicap = threshold::decisive_evidence;
  }
  iterations_ += candidate.report.iterations;
  if (!(std::abs(candidate.evidence) < infinity && candidate.report.mse < infinity)) return;
  // A low iteration limit or a zero tolerance is the caller's own choice.
  const bool cut_short = candidate.model.reason == Reason::still_moving &&
                         (options_.max_iterations || options_.tolerance == 0);
  (candidate.trusted() || cut_short ? trusted_ : doubted_).push_back(std::move(candidate));
}

/// Its evidence is known from the start. Its estimate is made only if that evidence calls for it.
template <Number S>
void Search<S>::enter_linear() {
  if (linear_entered_ ||
      (!trusted_.empty() &&
       likeliest(trusted_).evidence > given_.evidence() + 2 * threshold::decisive_evidence))
    return;
  // Simulating the error of each entry is worth its solves only with a factorisation.
  trusted_.push_back(given_.candidate(design_.coherent() && !design_.system().matrix_free()));
  linear_entered_ = true;
}

/// The Lasso converges on any matrix, and needs no sampler. It has no evidence, so it is set
/// against the linear fit by how well each predicts a row that is left out.
template <Number S>
void Search<S>::try_lasso() {
  const Candidate<S> ridge = likeliest(trusted_);
  const auto rows = double(design_.rows());
  if (ridge.spare_rows < least_spare_rows || ridge.recovered()) return;
  const double residual = energy<S>(y_ - image_of<S>(design_.op(), ridge.mean));
  ConvexResult<S> lasso = solve_l1<S>(design_.system(), y_, L1{}, {}, options_.on_step);
  iterations_ += lasso.iterations;
  const double gain = lasso.prediction_error * square(ridge.spare_rows) / (rows * residual);
  if (!lasso.trustworthy() || !(gain < 1)) return;
  Candidate<S> sparse = ridge;
  sparse.widen(std::max(gain, lasso.mse / ridge.report.mse));
  sparse.mean = sparse.input = lasso.estimate;
  sparse.model.method = Method::convex;
  sparse.shift = infinity;
  // Its weight was tuned on that very error.
  sparse.evidence -= 0.5 * axes<S> * rows * std::log(gain) + threshold::decisive_evidence / 2;
  enter(std::move(sparse), Units::given);
}

template <Number S>
void Search<S>::try_other_linear() {
  const auto& [system, scales] = design_.normalised();
  if (design_.uneven()) {
    Candidate<S> other = LinearPosterior<S>(system, y_, noise_).candidate(!system.matrix_free());
    other.unscale(scales);
    other.shift = infinity;
    if (!design_.faint().empty()) normalised_ = other;
    enter(std::move(other), Units::normalised);
  }
  const Vector<double>& values = system.spectrum().eigenvalues();
  const DenseStorage<S>* dense = design_.system().op().model().dense();
  const auto cols = double(design_.cols());
  if (dense != nullptr && double(design_.rows()) >= cols + least_spare_rows &&
      double(design_.rows()) * square(cols) < threshold::sampling_work &&
      (lacks_rank(system) || values.maxCoeff() > threshold::gram_condition * values.minCoeff())) {
    enter(least_squares<S>(*dense, y_, noise_), Units::normalised);
  }
  for (const Candidate<S>& found : trusted_) {
    if (found.model.method == Method::linear)
      linear_evidence_ = std::max(linear_evidence_, found.evidence);
  }
}

template <Number S>
void Search<S>::try_oamp(const Start<GaussianMixture>& start, Units units) {
  const Attempt<S, GaussianMixture> attempt(design_, options_, {true, !noise_}, units);
  Candidate<S> found = std::move(attempt.solve(y_, {start}).front());
  if (design_.uneven()) found.shift = infinity;
  // Clusters can be fitted to anything that is few, or not found, or leaves no rows to the noise.
  if (!start.denoiser.law().centred() &&
      !(found.recovered() && 4 * found.spare_rows > double(design_.rows()) &&
        2 * found.probability.sum() > threshold::small_support)) {
    found.evidence = -infinity;
  }
  if (!iterated_ || found.evidence > iterated_->evidence) iterated_ = found;
  enter(std::move(found), units);
}

/// Learning from the first start is slow to reach two kinds of model: clusters away from zero, as
/// in signals of +-1, and exact zeros under strong noise, which a narrow component can mimic.
template <Number S>
void Search<S>::try_other_priors(Units units) {
  const Guess first = guess(units);
  const double share = iterated_->probability.mean();
  // A stalled run takes about twice as many entries for non-zero as there are.
  double wide = 0;
  const SignalLaw learned = *iterated_->model.law;
  for (const SignalLaw::Component& component : learned.components()) {
    if (10 * component.variance > learned.power()) wide += component.weight;
  }
  const double sparsity = std::clamp(wide / 2, 0.05, 0.9);
  const double active = std::max(learned.power(), iterated_->power()) / sparsity;
  constexpr int clusters = 2 * axes<S>;
  std::vector<SignalLaw::Component> components{{1 - sparsity, 0, 0}};
  for (int k = 0; k < clusters; ++k) {
    const std::complex<double> direction =
        is_complex<S> ? std::polar(1.0, 0.4 + k * std::numbers::pi / 2) : 1.0 - 2 * k;
    components.push_back({sparsity / clusters, direction * std::sqrt(0.9 * active), 0.1 * active});
  }
  if (!iterated_->recovered() && active > 0 && options_.field != Field::real) {
    try_oamp({GaussianMixture(SignalLaw(components)), first.noise_variance}, units);
  }
  if (decisive() || noise_) return;
  const BernoulliGaussian few(std::clamp(share / 4, 0.01, first.sparsity + 0.01),
                              first.signal_power);
  try_oamp({GaussianMixture(few.law()), energy<S>(y_) * ratio(1, 2 * y_.size())}, units);
}

/// Runs two chains, or two for each choice of units. True if all of them finished.
template <Number S>
bool Search<S>::try_sampler(bool briefly) {
  if (!stored(design_.system().op()) && !design_.coherent()) return false;
  const auto& partitions = design_.partitions(!briefly);
  if (partitions.empty()) return false;
  const Pool<Wide>& pool = partitions.front().front();
  const double fits = pool.memory() / matrix_bytes<Wide>(pool.size(), 1);
  // A support that nears the number of rows fits anything.
  const Index most =
      std::min(3 * design_.rows() / 4, briefly ? threshold::small_support : design_.cols());

  ChainPlan<Wide> empty{Vector<Wide>::Zero(design_.cols()), infinity, noise_};
  empty.most_members = partitions.size() > 1 ? most : Index(std::min(double(most), fits));
  empty.rival_evidence = linear_evidence_;
  const bool warmed = !briefly && iterated_ && iterated_->report.mse < infinity;
  ChainPlan<Wide> warm = warmed ? starting_from(*iterated_, empty, 10) : empty;

  bool finished = true;
  for (const Units units : all_units()) {
    if (units == Units::normalised) empty.norms = warm.norms = design_.norms();
    std::vector<Candidate<S>> chains = run_chains<S>(partitions, y_, {warm, empty}, chains_);
    // A mode that only one chain has found may be a poor one. Two more melt it, and look again.
    for (int round = 0;
         !briefly && round < threshold::probes && !confirmed(chains) &&
         likeliest(chains).trusted() && likeliest(chains).evidence > linear_evidence_;
         ++round) {
      std::array<ChainPlan<Wide>, 2> plans{starting_from(likeliest(chains), empty, 1e2),
                                           starting_from(likeliest(chains), empty, 1e4)};
      for (Candidate<S>& chain : run_chains<S>(partitions, y_, plans, chains_))
        chains.push_back(std::move(chain));
    }
    const bool sure = confirmed(chains);
    for (Candidate<S>& chain : chains) {
      finished = finished && chain.trusted() && (sure || !briefly);
      if (briefly && !chain.trusted()) continue;
      if (!sure && chain.trusted()) chain.model.reason = Reason::coherent_columns;
      enter(std::move(chain), units);
    }
    if (briefly && !finished) break;
  }
  return finished;
}

/// Whether no other candidate is worth trying: the likeliest leaves many rows to the noise, and has
/// either found nearly all of x, or is a chain that leaves nothing in its residual.
template <Number S>
bool Search<S>::decisive() {
  if (!iterated_ && (trusted_.empty() || likeliest(trusted_).evidence < linear_evidence_))
    return false;
  enter_linear();
  const Candidate<S>& best = likeliest(trusted_);
  if (!iterated_ && best.model.method == Method::linear) return false;
  if (4 * best.spare_rows < double(design_.rows()) || best.model.reason != Reason::none)
    return false;
  // An iteration that only heavy damping brought to rest may have stopped short.
  const bool forced = design_.coherent() && best.report.iterations > RunOptions{}.max_iterations &&
                      !options_.max_iterations;
  if (best.recovered() && iterated_) return !forced;
  if (best.model.method != Method::support_sampling) return false;
  const Vector<S> residual = y_ - image_of<S>(design_.op(), best.mean);
  return energy<S>(residual) == 0 ||
         LinearPosterior<S>(design_.system(), residual, std::nullopt).noise_share() >
             1 - 2 * threshold::harmless_misfit;
}

}  // namespace oamp::detail
