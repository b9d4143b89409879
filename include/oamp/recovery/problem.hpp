#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/recovery/candidate.hpp>
#include <oamp/recovery/design.hpp>

// Cleaning: from what the user gave to rows with white noise, on which only x is unknown.
namespace oamp::detail {

/// What the user gave, but for y.
template <Number S>
struct Given {
  std::shared_ptr<const Design<S>> design;
  Vector<double> row_factors;  ///< The square roots of the weights.
  Matrix<S> covariates;
  bool intercept = false;

  Given(std::shared_ptr<const Design<S>> matrix, const RecoverOptions& options)
      : design(std::move(matrix)),
        row_factors(Vector<double>::Ones(design->rows())),
        covariates(options.covariates.checked<S>("covariates", design->rows())),
        intercept(options.intercept.value_or(false)) {
    if (!options.weights) return;
    const Matrix<double> weights = options.weights.checked<double>("weights", design->rows());
    require_size("the number of columns of weights", weights.cols(), 1);
    Index least = 0;
    if (weights.col(0).minCoeff(&least) < 0)
      reject("weights(", least, ") must not be negative, but is ", weights(least));
    require_positive("the largest of the weights", weights.maxCoeff());
    row_factors = weights.cwiseSqrt();
  }

  [[nodiscard]] bool plain() const {
    return !intercept && covariates.cols() == 0 && (row_factors.array() == 1).all();
  }
};

/// The answer for one y, with everything in the user's terms.
template <Number S>
struct Answer : Candidate<S> {
  S intercept = 0;
  Vector<S> effects = {};
};

/// Puts back the entries that A does not see, of which only the prior is known.
template <Number S>
Answer<S> with_unseen(Candidate<S> found, const Design<S>& design) {
  const Selection& seen = design.seen();
  const Index size = design.whole().cols();
  found.model.unseen = size - seen.size();
  if (found.mean.size() == size) return {std::move(found)};
  const std::optional<SignalLaw>& law = found.model.law;
  Candidate<S> whole =
      Candidate<S>::constant(size, law ? in_field<S>(law->mean()) : S(0),
                             law ? law->variance() : found.power() + found.report.mse);
  whole.probability.setConstant(found.probability.mean());
  for (Index i = 0; i < seen.size(); ++i) {
    whole.mean(seen.at(i)) = found.mean(i);
    whole.variance(seen.at(i)) = found.variance(i);
    whole.probability(seen.at(i)) = found.probability(i);
    whole.input(seen.at(i)) = found.input(i);
  }
  whole.report = found.report;
  whole.model = std::move(found.model);
  return {std::move(whole)};
}

/// Which rows count and how much, and which column beside the covariates is projected out.
template <Number S>
struct Cleaning {
  Vector<double> row_factors;
  Vector<S> constant = {};  ///< Empty for none.
  bool reported = false;    ///< Whether its effect is the intercept.
  std::vector<Index> outliers = {};
  Vector<double> units = {};  ///< If given, they stand for the norms of the columns.
};

/// Sets the factor of each exact repeat of a row and its y to zero, unless chance can explain them:
/// in labels, counts and rounded values, repeats are real observations. Equal rows have equal
/// `signatures`, to within `rounding`.
template <Number S>
void drop_repeats(ConstVectorRef<S> signatures, double rounding, ConstVectorRef<S> y,
                  Vector<double>& factors) {
  std::vector<Index> order = Selection::by(factors).kept;
  const auto sort_by = [](auto first, auto last, ConstVectorRef<S> values) {
    std::sort(first, last, [&](Index i, Index j) {
      return std::tuple(std::real(values(i)), std::imag(values(i)), i) <
             std::tuple(std::real(values(j)), std::imag(values(j)), j);
    });
  };
  sort_by(order.begin(), order.end(), y);
  double resolution = infinity;
  for (std::size_t k = 1; k < order.size(); ++k) {
    const double gap = std::abs(y(order[k]) - y(order[k - 1]));
    if (gap > 0) resolution = std::min(resolution, gap);
  }

  sort_by(order.begin(), order.end(), signatures);
  std::vector<Index> repeats;
  std::vector<double> differences;
  double pairs = 0;
  for (auto first = order.begin(); first != order.end();) {
    const auto last = std::find_if(first, order.end(), [&](Index i) {
      return std::abs(signatures(i) - signatures(*first)) > rounding;
    });
    sort_by(first, last, y);
    double values = 1;
    for (auto row = first + 1; row != last; ++row) {
      if (y(*row) == y(*(row - 1))) {
        repeats.push_back(*row);
      } else {
        differences.push_back(std::abs(y(*row) - y(*first)));
        ++values;
      }
    }
    pairs += last - first > 1 ? square(values) : 0;
    first = last;
  }
  const double scatter = differences.empty()
                             ? std::sqrt(energy<S>(y.array() - y.mean()) * ratio(1, y.size()))
                             : median_of(differences);
  if (!(pairs * resolution < threshold::harmless_misfit * scatter * double(repeats.size()))) return;
  for (const Index i : repeats) factors(i) = 0;
}

/// Finds what measures nothing, and so would pass for evidence of low noise: rows of zeros whose y
/// is zero, repeated rows, and the direction that centring removed.
template <Number S>
Cleaning<S> first_cleaning(const Given<S>& given, ConstVectorRef<S> y) {
  const Vector<S> ones = Vector<S>::Ones(y.size());
  Cleaning<S> cleaning{given.row_factors, given.intercept ? ones : Vector<S>(), given.intercept};
  const auto centred = [](ConstVectorRef<S> values) {
    return std::abs(values.template cast<WithPrecision<S, double>>().sum()) <=
           threshold::centred_sum * std::sqrt(energy<S>(values));
  };
  std::vector<double> sorted(std::size_t(y.size()) + 1);
  for (Index i = 0; i < y.size(); ++i) sorted[std::size_t(i)] = std::real(y(i));
  std::sort(sorted.begin(), sorted.end());
  const bool ties = std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end();
  if ((!ties && !centred(y)) || energy<S>(y) == 0 || given.design->cols() == 0) return cleaning;

  // Each row's product with a random x, in which every column counts alike.
  const Design<S>& design = *given.design;
  Random random(0, 6);
  Vector<S> x = random.normal<S>(design.cols(), 1);
  for (Index j = 0; j < design.norms().size(); ++j) x(j) /= RealOf<S>(design.norms()(j));
  Vector<S> signatures = image_of<S>(design.op(), x).stableNormalized();
  if (!given.intercept && y.size() > 2 && centred(y) && centred(signatures))
    cleaning.constant = ones;
  for (Index k = 0; k < given.covariates.cols(); ++k) {
    signatures += random.normal<S>() * given.covariates.col(k).stableNormalized();
  }
  const double rounding = threshold::rounding_units * epsilon<S> / std::sqrt(double(y.size()));
  for (Index i = 0; i < y.size() && !given.intercept; ++i) {
    if (y(i) == S(0) && std::abs(signatures(i)) <= rounding) cleaning.row_factors(i) = 0;
  }
  if (ties) drop_repeats<S>(signatures, rounding, y, cleaning.row_factors);
  return cleaning;
}

/// One y and its matrix, after a cleaning.
template <Number S>
class Problem {
 public:
  /// If `like` has the same cleaning, its design serves again.
  Problem(const Given<S>& given, Vector<S> y, Cleaning<S> cleaning, const Problem* like = nullptr)
      : given_(&given), whole_y_(std::move(y)), cleaning_(std::move(cleaning)) {
    const Design<S>& source = *given.design;
    Vector<double> factors = cleaning_.row_factors;
    for (const Index i : cleaning_.outliers) factors(i) = 0;
    known_.resize(source.rows(), given.covariates.cols() + (cleaning_.constant.size() > 0 ? 1 : 0));
    known_.rightCols(given.covariates.cols()) = given.covariates;
    if (cleaning_.constant.size() > 0) known_.col(0) = cleaning_.constant;
    change_ = {Selection::by(factors), Selection::all(source.whole().cols())};
    Matrix<S> weighted(change_.rows.size(), known_.cols());
    for (Index k = 0; k < known_.cols(); ++k)
      weighted.col(k) = change_.rows.template gather<S>(known_.col(k));
    change_.projection = Projection<S>(std::move(weighted));
    if (change_.height() == 0) {
      reject("y must have more rows of positive weight than there are covariates, the intercept ",
             "included, but has ", change_.rows.size());
    }
    y_ = change_.measured(whole_y_);

    if (known_.cols() == 0 && (factors.array() == 1).all()) {
      design_ = given.design;
    } else if (like != nullptr && like->cleaning_.outliers == cleaning_.outliers &&
               like->cleaning_.row_factors == cleaning_.row_factors &&
               like->known_.cols() == known_.cols() && like->known_ == known_) {
      design_ = like->design_;
    } else {
      design_ = std::make_shared<const Design<S>>(adjusted(source.whole(), change_),
                                                  source.options(), cleaning_.units);
    }
  }

  [[nodiscard]] const Given<S>& given() const { return *given_; }
  [[nodiscard]] const Design<S>& design() const { return *design_; }
  [[nodiscard]] const Vector<S>& y() const { return y_; }
  [[nodiscard]] const Vector<S>& whole_y() const { return whole_y_; }
  [[nodiscard]] const Cleaning<S>& cleaning() const { return cleaning_; }
  [[nodiscard]] const Adjustment<S>& change() const { return change_; }

  /// The user's y less the fit of this x and of the known columns, whose effects it writes.
  Vector<S> residual(const Vector<S>& x, Vector<S>& effects) const {
    const Operator<S>& a = given_->design->whole();
    Vector<S> rest = whole_y_;
    rest -=
        image_of<S>(a, x.size() == a.cols() ? x : design_->seen().template scatter<S>(x, a.cols()));
    Vector<S> reflected = change_.rows.template gather<S>(rest);
    change_.projection.reflect(reflected);
    effects = change_.projection.solve(std::move(reflected));
    for (Index k = 0; k < effects.size(); ++k) rest -= effects(k) * known_.col(k);
    return rest;
  }

  [[nodiscard]] Answer<S> answer(Candidate<S> found) const {
    Vector<S> effects;
    if (known_.cols() > 0) residual(found.mean, effects);
    found.model.has_intercept = cleaning_.reported;
    found.model.outliers = cleaning_.outliers;
    Answer<S> whole = with_unseen(std::move(found), *design_);
    whole.intercept = cleaning_.reported ? effects(0) : S(0);
    whole.effects = effects.tail(given_->covariates.cols());
    return whole;
  }

 private:
  const Given<S>* given_;
  Vector<S> whole_y_;
  Cleaning<S> cleaning_;
  Matrix<S> known_;  // the constant, and the covariates
  Adjustment<S> change_;
  Vector<S> y_;
  std::shared_ptr<const Design<S>> design_;
};

}  // namespace oamp::detail
