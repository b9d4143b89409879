#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include <oamp/linear/stacked.hpp>
#include <oamp/recovery/linear_route.hpp>

namespace oamp::detail {

/// A prior that ties the columns of x together. `stacked(rows)` is its denoiser for all of them,
/// end to end.
template <class P, class S>
concept JointPrior = requires(const P prior, Index rows) {
  { prior.stacked(rows) } -> Prior<S>;
};

/// Answers the columns of linear data as one problem, after this cleaning.
template <Number S, JointPrior<S> P>
std::vector<Answer<S>> solve_stacked(const Given<S>& given, ConstMatrixRef<S> y, const P& prior,
                                     const Cleaning<S>& cleaning, const RecoverOptions& options,
                                     bool& suspect) {
  std::vector<Problem<S>> problems;
  problems.reserve(std::size_t(y.cols()));
  for (Index k = 0; k < y.cols(); ++k) {
    problems.emplace_back(given, y.col(k), cleaning, k == 0 ? nullptr : &problems.front());
  }
  const Design<S>& one = problems.front().design();
  Vector<S> all(one.rows() * y.cols());
  for (Index k = 0; k < y.cols(); ++k)
    all.segment(k * one.rows(), one.rows()) = problems[std::size_t(k)].y();
  if (one.cols() == 0 || energy<S>(all) == 0) return solve_linear<S>(given, y, nullptr, options);

  System<S> system = stacked(one.system(), y.cols());
  const Design<S> design(
      system.op(), [&] { return system; }, one.options());
  const Guess guess = Search<S>(design, all, options).guess();
  const Candidate<S> joint = stated_prior<S>(prior.stacked(one.cols()), options)
                                 .attempt(design, all, {guess}, options)
                                 .front();

  std::vector<Answer<S>> answers;
  for (const Problem<S>& problem : problems) {
    const auto part = [&](const auto& values) {
      return values.segment(std::ssize(answers) * one.cols(), one.cols());
    };
    Candidate<S> column{part(joint.mean),  part(joint.variance), part(joint.probability),
                        part(joint.input), joint.report,         joint.model};
    column.report.mse = column.variance.mean();
    column.spare_rows = joint.spare_rows / double(y.cols());
    const Suspicions<S> suspicions(problem, column, options);
    suspect = suspect || suspicions.offset(false) || !suspicions.outliers(false).empty();
    answers.push_back(problem.answer(std::move(column)));
  }
  suspect = suspect || !joint.trusted() || !joint.recovered();
  return answers;
}

/// If the joint answer is in doubt, each column is also solved alone. An offset or outliers that
/// this finds are cleaned from all, and its answers stand if only they can be trusted.
template <Number S, JointPrior<S> P>
std::vector<Answer<S>> solve_jointly(const Given<S>& given, ConstMatrixRef<S> y, const P& prior,
                                     const RecoverOptions& options) {
  // Only what is true of all columns can be cleaned away.
  Cleaning<S> cleaning = first_cleaning<S>(given, y.rowwise().sum());
  bool suspect = false;
  std::vector<Answer<S>> joint = solve_stacked<S>(given, y, prior, cleaning, options, suspect);
  if (!suspect) return joint;
  std::vector<Answer<S>> alone = solve_linear<S>(given, y, nullptr, options);
  std::set<Index> outliers;
  for (const Answer<S>& one : alone) {
    if (one.model.has_intercept) cleaning.constant.setOnes(y.rows());
    cleaning.reported |= one.model.has_intercept;
    outliers.insert(one.model.outliers.begin(), one.model.outliers.end());
  }
  if (4 * std::ssize(outliers) <= y.rows())
    cleaning.outliers.assign(outliers.begin(), outliers.end());
  if (cleaning.reported != given.intercept || !cleaning.outliers.empty())
    joint = solve_stacked<S>(given, y, prior, cleaning, options, suspect);
  const auto found = [](const Answer<S>& one) { return one.trusted() && one.recovered(); };
  const auto all_found = [&](const auto& answers) {
    return std::all_of(answers.begin(), answers.end(), found);
  };
  const bool failed = !joint.front().trusted() && !joint.front().recovered();
  const bool replaced =
      options.stated != StatedModel::fixed && (failed || (all_found(alone) && !all_found(joint)));
  return replaced ? alone : joint;
}

}  // namespace oamp::detail
