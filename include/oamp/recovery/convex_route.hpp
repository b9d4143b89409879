#pragma once

#include <concepts>
#include <utility>
#include <vector>

#include <oamp/convex/l1.hpp>
#include <oamp/convex/picture.hpp>
#include <oamp/recovery/problem.hpp>

namespace oamp::detail {

/// What asks for the convex form.
template <class P>
concept Penalty = std::same_as<P, L1> || std::same_as<P, Picture>;

/// Answers each column of linear data by the convex form. The objective is the user's, so only the
/// weights and the covariates that were given change it.
template <Number S, Penalty P>
std::vector<Answer<S>> solve_convex(const Given<S>& given, ConstMatrixRef<S> y, const P& penalty,
                                    const RecoverOptions& options) {
  if (options.field == Field::real)
    reject("field must not be real with L1 or Picture: A or y is complex");
  const RunOptions limits{options.max_iterations.value_or(RunOptions{}.max_iterations),
                          options.tolerance};
  const Cleaning<S> cleaning{given.row_factors, Vector<S>::Ones(given.intercept ? y.rows() : 0),
                             given.intercept};
  const Problem<S> first(given, y.col(0), cleaning);
  std::vector<Answer<S>> answers;
  for (Index k = 0; k < y.cols(); ++k) {
    const Problem<S> problem(given, y.col(k), cleaning, &first);
    const Design<S>& design = problem.design();
    ConvexResult<S> result = [&] {
      if constexpr (std::same_as<P, L1>) {
        return solve_l1<S>(design.whole_system(), problem.y(), penalty, limits, options.on_step);
      } else {
        return solve_picture<S>(design.whole(), problem.y(), penalty, limits, options.on_step);
      }
    }();
    Candidate<S> found = Candidate<S>::constant(result.estimate.size(), 0, result.mse);
    found.probability = (result.estimate.array() != S(0)).template cast<double>();
    found.mean = std::move(result.estimate);
    found.input = std::move(result.input);
    found.report = result;
    found.model.method = Method::convex;
    if (result.status == Status::iteration_limit) found.distrust(Reason::still_moving);
    if (result.status > Status::iteration_limit) found.distrust(Reason::too_few_rows);
    answers.push_back(problem.answer(std::move(found)));
  }
  return answers;
}

}  // namespace oamp::detail
