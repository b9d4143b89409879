#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/recovery/problem.hpp>
#include <oamp/recovery/search.hpp>

// Variants of the model for linear data: other noise than was stated, an offset in y, and gross
// outliers. Cheap tests on the residual say when to try one, and the evidence whether to keep it.
namespace oamp::detail {

/// Tests on the residual of one candidate.
template <Number S>
class Suspicions {
 public:
  Suspicions(const Problem<S>& problem, const Candidate<S>& found, const RecoverOptions& options)
      : problem_(problem), found_(found), options_(options) {
    const double power = energy<S>(problem.y()) * ratio(1, problem.y().size());
    // The rounding errors of an exact fit are neither white nor Gaussian.
    exact_ = !(found.report.noise_variance > 1e6 * epsilon<S> * epsilon<float> * power) ||
             found.report.mse == infinity;
    Vector<S> effects;
    if (!exact_) residual_ = problem.residual(found.mean, effects);
  }

  /// Whether the residual has a mean, beyond chance and beyond what the fit could have absorbed.
  /// A `dense` x can absorb any, so then the mean of y itself is tested too.
  [[nodiscard]] bool offset(bool dense) const {
    if (options_.intercept || problem_.cleaning().constant.size() > 0) return false;
    const Vector<S> ones = problem_.change().measured(Vector<S>::Ones(problem_.whole_y().size()));
    const Vector<S>& y = problem_.y();
    if (dense && std::norm(ones.stableNormalized().dot(y.stableNormalized())) * double(y.size()) >
                     std::min(square(threshold::chance_deviations), double(y.size()) / 4))
      return true;
    if (exact_) return false;
    const double along = std::norm(ones.dot(problem_.change().measured(residual_)));
    const double chance = square(threshold::chance_deviations) * found_.report.noise_variance;
    const double whole = energy<S>(ones);
    if (along > chance * whole || found_.shift == infinity) return along > chance * whole;
    LinearStage<S> stage(problem_.design().system());
    stage.load(ones, 1, false);
    const auto& solve = stage.solve(found_.shift, {});
    return along > chance * solve.shift * stage.whitened_energy(solve, 0);
  }

  /// The rows whose residuals are far beyond those of the others, if the largest is gross. With
  /// `generously`, also those that are only suspect.
  [[nodiscard]] std::vector<Index> outliers(bool generously) const {
    std::vector<Index> rows;
    if (exact_ || !options_.outliers) return rows;
    // A row that was fitted would have this much more residual if it had been left out.
    const Selection& fitted = problem_.change().rows;
    const double left_out = double(fitted.size()) / std::max(found_.spare_rows, 1.0);
    Vector<double> sizes =
        residual_.cwiseAbs().template cast<double>().cwiseProduct(problem_.cleaning().row_factors);
    std::vector<double> usual;
    for (const Index i : fitted.kept) usual.push_back(sizes(i) *= left_out);
    const double median_size = is_complex<S> ? std::sqrt(std::numbers::ln2) : 0.6745;
    const double deviation = median_of(usual) / median_size;
    // The largest of M Gaussian residuals, and one deviation more.
    const double gross = deviation * (std::sqrt(2 * std::log(usual.size()) / axes<S>) + 1);
    for (Index i = 0; i < sizes.size() && sizes.maxCoeff() > gross; ++i) {
      if (sizes(i) > (generously ? std::min(3 * deviation, gross) : gross)) rows.push_back(i);
    }
    // More than that would be the model, and not exceptions to it.
    if (4 * std::ssize(rows) > fitted.size() - problem_.change().projection.rank()) rows.clear();
    return rows;
  }

 private:
  const Problem<S>& problem_;
  const Candidate<S>& found_;
  const RecoverOptions& options_;
  bool exact_;
  Vector<S> residual_;
};

/// The best explanation of one y with no prior given, among the variants of its model.
template <Number S>
class Variants {
 public:
  struct Outcome {
    Problem<S> problem;
    Candidate<S> found;
    std::optional<Candidate<S>> linear = std::nullopt;  ///< If nothing else settled the matter.
    double evidence = 0;  ///< Of all the rows, with those that the variant sets aside.
  };

  explicit Variants(RecoverOptions options) : options_(std::move(options)) {}

  /// `search` is that of `problem`, and `first` as in `Search::run`.
  Outcome solve(const Problem<S>& problem, Search<S>& search, std::optional<Candidate<S>> first);

 private:
  Outcome outcome(const Problem<S>& problem, Search<S>& search, std::optional<Candidate<S>> first);
  std::optional<Outcome> refit(const Outcome& from, Cleaning<S> cleaning);
  bool keep_if_better(Outcome& best, std::optional<Outcome> other) const;
  void try_learned_noise(Outcome& best);
  bool try_offset(Outcome& best);
  bool try_outliers(Outcome& best);
  std::vector<Index> outliers_beside_columns(const Problem<S>& problem) const;
  static bool spans_constant(const Problem<S>& problem);

  RecoverOptions options_;
  int iterations_ = 0;
};

template <Number S>
auto Variants<S>::solve(const Problem<S>& problem, Search<S>& search,
                        std::optional<Candidate<S>> first) -> Outcome {
  Outcome best = outcome(problem, search, std::move(first));
  // Each can hide the other.
  const bool offset = try_offset(best);
  if (try_outliers(best) && !offset) try_offset(best);
  if (held_noise(options_)) try_learned_noise(best);
  best.found.report.iterations = iterations_;
  return best;
}

template <Number S>
auto Variants<S>::outcome(const Problem<S>& problem, Search<S>& search,
                          std::optional<Candidate<S>> first) -> Outcome {
  Outcome result{problem, search.run(std::move(first))};
  if (!search.settled() || result.found.model.method == Method::support_sampling)
    result.linear = search.linear();
  iterations_ += result.found.report.iterations;
  result.evidence = result.found.evidence;

  // What a variant sets aside is Gaussian, at the size that suits it best, and has to be named.
  const Cleaning<S>& cleaning = problem.cleaning();
  const bool offset =
      cleaning.constant.size() > 0 && cleaning.reported != problem.given().intercept;
  if (!offset && cleaning.outliers.empty()) return result;
  const auto charge = [&](double count, double power) {
    result.evidence -=
        0.5 * axes<S> * count * (std::log(power + result.found.report.noise_variance) + 1);
  };
  Vector<S> effects;
  const Vector<S> residual = problem.residual(result.found.mean, effects);
  const Selection& rows = problem.change().rows;
  if (offset) {
    const Vector<S> column = rows.gather<S>(cleaning.constant);
    const double seen =
        std::norm(column.dot(rows.gather<S>(problem.whole_y()))) / energy<S>(column);
    charge(1, std::max<double>(std::norm(effects(0)) * energy<S>(column), seen));
  }
  double gross = 0;
  for (const Index i : cleaning.outliers)
    gross += std::norm(residual(i)) * square(cleaning.row_factors(i));
  const auto count = double(cleaning.outliers.size());
  if (count > 0) {
    charge(count, gross / count);
    result.evidence -= count * (std::log(double(rows.size()) / count) + 2);
  }
  return result;
}

template <Number S>
auto Variants<S>::refit(const Outcome& from, Cleaning<S> cleaning) -> std::optional<Outcome> {
  if (double(from.problem.y().size()) <= 2 * least_spare_rows) return std::nullopt;
  const Problem<S> problem(from.problem.given(), from.problem.whole_y(), std::move(cleaning),
                           &from.problem);
  // If it leaves a column with nothing to see, that entry of x explains as much.
  if (problem.design().cols() < from.problem.design().cols() || energy<S>(problem.y()) == 0)
    return std::nullopt;
  Search<S> search(problem.design(), problem.y(), options_);
  return outcome(problem, search, std::nullopt);
}

template <Number S>
bool Variants<S>::keep_if_better(Outcome& best, std::optional<Outcome> other) const {
  const bool better = other && other->evidence > best.evidence + threshold::decisive_evidence;
  if (better) best = std::move(*other);
  return better;
}

template <Number S>
void Variants<S>::try_learned_noise(Outcome& best) {
  const double stated = *options_.noise_variance;
  const Vector<S>& y = best.problem.y();
  const double rounding = rounding_noise<S> * energy<S>(y);
  const double left = energy<S>(y - image_of<S>(best.problem.design().op(), best.found.mean));
  const double spare = std::max(best.found.spare_rows, 1.0);
  const double allowed = threshold::harmless_misfit + chance_spread<S>(spare);
  const auto agrees = [&](double residual) {
    return std::abs(std::log((residual + 1e3 * rounding) / (stated * spare + 1e3 * rounding))) <
           allowed;
  };
  if (!best.linear && agrees(left)) return;

  options_.noise_variance.reset();
  std::optional<Outcome> learned = refit(best, best.problem.cleaning());
  if (!learned || agrees(learned->found.report.noise_variance * spare) ||
      learned->evidence < best.evidence + threshold::decisive_evidence)
    return;
  if (options_.stated == StatedModel::fixed) {
    best.found.distrust(Reason::contradicted_model);
  } else {
    best = std::move(*learned);
  }
  best.found.model.contradicted = true;
}

/// Whether one column is constant, or the columns of a tall A add up to a constant.
template <Number S>
bool Variants<S>::spans_constant(const Problem<S>& problem) {
  const Design<S>& design = problem.design();
  const Vector<S> ones =
      problem.change().measured(Vector<S>::Ones(problem.whole_y().size())).stableNormalized();
  const Vector<double> cosines = back_projection_of<S>(design.op(), ones)
                                     .cwiseAbs()
                                     .template cast<double>()
                                     .cwiseQuotient(line_norms(design.op(), Lines::columns));
  const double exactly = std::sqrt(epsilon<S>);
  if (cosines.maxCoeff() > 1 - exactly || energy<S>(ones) == 0) return true;
  const System<S>& system = design.normalised().system;
  return design.rows() > design.cols() + 1 &&
         energy<S>(ones - image_of<S>(system.op(), ridge_estimate<S>(system, ones, 0))) < exactly;
}

template <Number S>
bool Variants<S>::try_offset(Outcome& best) {
  const bool dense = best.linear ? best.found.model.method != Method::support_sampling
                                 : 2 * best.found.probability.mean() > 1;
  const Suspicions<S> suspicions(best.problem, best.found, options_);
  if (!suspicions.offset(dense || !suspicions.outliers(false).empty()) ||
      spans_constant(best.problem))
    return false;
  Cleaning<S> cleaning = best.problem.cleaning();
  cleaning.constant.setOnes(cleaning.row_factors.size());
  cleaning.reported = true;
  std::optional<Outcome> shifted = refit(best, cleaning);
  double lead = shifted ? shifted->evidence - best.evidence : -infinity;
  if (lead > -threshold::decisive_evidence) {
    // The priors are centred, so a mean in x also looks like an offset. It must explain y less
    // well.
    const Operator<S>& a = best.problem.given().design->whole();
    cleaning.constant = image_of<S>(a, Vector<S>::Ones(a.cols()));
    const std::optional<Outcome> raised = refit(best, cleaning);
    if (raised) lead = std::min(lead, shifted->evidence - raised->evidence);
  }
  if (lead > threshold::decisive_evidence) return keep_if_better(best, std::move(shifted));
  if (lead > -threshold::decisive_evidence &&
      shifted->found.mean.size() == best.found.mean.size()) {
    const double weight = 1 / (1 + std::exp(-threshold::evidence_power * lead));
    const Vector<double> doubt = weight * row_energies<S>(shifted->found.mean - best.found.mean);
    best.found.variance += doubt;
    best.found.report.mse += doubt.mean();
  }
  return false;
}

/// A coherent matrix can fit a gross error by a few large entries, which leaves no residual. So the
/// sampler is offered one more column for each row, [A I], and names those that it takes.
template <Number S>
std::vector<Index> Variants<S>::outliers_beside_columns(const Problem<S>& problem) const {
  const Design<S>& source = *problem.given().design;
  const Index rows = source.rows();
  const Index cols = source.cols();
  Operator<S> a = source.op().model().sparse_entries() ? source.op() : source.system().op();
  const auto norm = RealOf<S>(std::sqrt(a.squared_norm() / double(cols)));
  if (a.model().sparse_entries()) {
    auto entries = entries_of<S>(a);
    for (Index i = 0; i < rows; ++i) entries.emplace_back(int(i), int(cols + i), norm);
    a = from_entries<S>(rows, cols + rows, entries);
  } else if (a.model().dense() != nullptr && rows <= 2 * cols) {
    Matrix<S> wider(rows, cols + rows);
    a.model().dense()->template copy_columns<S>(0, 1, wider.leftCols(cols));
    wider.rightCols(rows) = norm * Matrix<S>::Identity(rows, rows);
    a = as_operator(std::move(wider));
  } else {
    return {};
  }
  Given<S> given = problem.given();
  given.design = std::make_shared<const Design<S>>(a, source.options());
  const Problem<S> wider(given, problem.whole_y(), problem.cleaning());
  std::optional<Candidate<S>> found = Search<S>(wider.design(), wider.y(), options_).sampled_only();
  if (!found) return {};
  const Vector<double> taken = wider.answer(std::move(*found)).probability.tail(rows);
  std::vector<Index> named = Selection::by((taken.array() > 0.5).template cast<double>()).kept;
  if (4 * std::ssize(named) > problem.y().size()) named.clear();
  return named;
}

template <Number S>
bool Variants<S>::try_outliers(Outcome& best) {
  std::vector<Index> rows = Suspicions<S>(best.problem, best.found, options_).outliers(true);
  if (best.linear) {
    const std::vector<Index> others =
        Suspicions<S>(best.problem, *best.linear, options_).outliers(true);
    // Entries that absorb a gross error cancel each other.
    const Design<S>& design = best.problem.design();
    const auto cancels = [&] {
      const Vector<double> sizes = line_norms(design.op(), Lines::columns).cwiseAbs2();
      return sizes.dot(row_energies<S>(best.found.mean)) > 2 * energy<S>(best.problem.y());
    };
    if (options_.outliers && design.coherent() && (!others.empty() || cancels())) {
      const std::vector<Index> named = outliers_beside_columns(best.problem);
      if (!named.empty()) rows = named;
    } else if (rows.empty()) {
      rows = others;
    }
  }
  // Each fit without the suspects shows better which of them, and which others, are gross.
  Cleaning<S> cleaning = best.problem.cleaning();
  std::optional<Outcome> likeliest;
  for (int round = 0; round < threshold::refits && !rows.empty() && rows != cleaning.outliers;
       ++round) {
    cleaning.outliers = rows;
    std::optional<Outcome> next = refit(best, cleaning);
    if (!next || (likeliest && next->evidence <= likeliest->evidence)) break;
    rows = Suspicions<S>(next->problem, next->found, options_).outliers(false);
    likeliest = std::move(next);
  }
  return keep_if_better(best, std::move(likeliest));
}

}  // namespace oamp::detail
