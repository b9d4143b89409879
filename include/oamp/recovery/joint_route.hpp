#pragma once

#include <cstddef>
#include <memory>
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

/// Answers the columns of linear data as one problem, or else each alone if that can be trusted.
template <Number S, JointPrior<S> P>
std::vector<Answer<S>> solve_jointly(const Given<S>& given, ConstMatrixRef<S> y, const P& prior,
                                     const RecoverOptions& options) {
  // Only what is true of all columns can be cleaned away.
  Cleaning<S> cleaning = first_cleaning<S>(given, y.rowwise().sum());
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

  const System<S> system = stacked(one.system(), y.cols());
  const Design<S> design(
      system.op(), [&] { return system; }, one.options());
  const Guess guess = Search<S>(design, all, options).guess();
  const Candidate<S> joint = stated_prior<S>(prior.stacked(one.cols()), options)
                                 .attempt(design, all, {guess}, options)
                                 .front();

  std::vector<Answer<S>> answers;
  if (!joint.trusted() && options.stated != StatedModel::fixed) {
    answers = solve_linear<S>(given, y, nullptr, options);
    // Together, the columns may still have found what none does alone.
    const auto found = [](const Answer<S>& alone) { return alone.trusted() && alone.recovered(); };
    if (!joint.recovered() || std::all_of(answers.begin(), answers.end(), found)) return answers;
    answers.clear();
  }
  for (const Problem<S>& problem : problems) {
    const auto part = [&](const auto& values) {
      return values.segment(std::ssize(answers) * one.cols(), one.cols());
    };
    Candidate<S> column{part(joint.mean),  part(joint.variance), part(joint.probability),
                        part(joint.input), joint.report,         joint.model};
    column.report.mse = column.variance.mean();
    answers.push_back(problem.answer(std::move(column)));
  }
  return answers;
}

}  // namespace oamp::detail
