#pragma once

#include <concepts>
#include <type_traits>
#include <utility>
#include <vector>

#include <oamp/linear/complexify.hpp>
#include <oamp/recovery/strategy.hpp>

namespace oamp {
namespace detail {

/// The precision of A, and complex if A or y is.
template <Measurement A, Dense Y>
using SolveScalar =
    std::conditional_t<is_complex<ScalarOf<Y>>, std::complex<RealOf<ScalarOf<A>>>, ScalarOf<A>>;

/// A vector for a vector y, otherwise a matrix.
template <Measurement A, Dense Y>
using RecoveryOf = Recovery<Eigen::Matrix<SolveScalar<A, Y>, Eigen::Dynamic,
                                          Y::ColsAtCompileTime == 1 ? 1 : Eigen::Dynamic>>;

/// Rotating the matrix pays once there is one right-hand side for every 64 columns.
inline PrepareOptions preparation_for(Index right_hand_sides, Index cols) {
  return {.many_solves = 64 * right_hand_sides > cols, .right_hand_sides = right_hand_sides};
}

/// Checks the input before the costly factorisation, then gathers the answers of `solve`.
template <Measurement A, Dense Y, Number S = SolveScalar<A, Y>>
RecoveryOf<A, Y> recover_by(
    const A& a, const Y& y, const RecoverOptions& options,
    FunctionRef<std::vector<Answer<S>>(Strategy<S>&, ConstMatrixRef<S>)> solve) {
  ConstMatrixRef<S> measured = y.template cast<S>();
  require_same_y(a, measured);
  require_measurements<S>(measured, a.rows());
  require_valid(SolverOptions{options.noise_variance.value_or(0), options.damping.value_or(1)});
  require_valid(RunOptions{options.max_iterations, options.tolerance});

  const System<S> system = [&] {
    auto prepared = prepare(a, preparation_for(y.cols(), a.cols()));
    if constexpr (std::same_as<S, ScalarOf<A>>) {
      return prepared;
    } else {
      return complexify(prepared);
    }
  }();
  Strategy<S> strategy(system, options);

  RecoveryOf<A, Y> result;
  result.estimate.resize(a.cols(), y.cols());
  result.input.resizeLike(result.estimate);
  result.variance.resizeLike(result.estimate);
  result.nonzero_probability.resizeLike(result.estimate);
  Index k = 0;
  for (const Answer<S>& answer : solve(strategy, measured)) {
    result.estimate.col(k) = answer.posterior.mean;
    result.input.col(k) = answer.input;
    result.variance.col(k) = answer.posterior.variance;
    result.nonzero_probability.col(k++) = answer.posterior.nonzero_probability;
    result.columns.push_back(answer.report);
    result.models.push_back(answer.model);
  }
  static_cast<Report&>(result) = summarise(result.columns);
  static_cast<Model&>(result) = result.models.front();
  return result;
}

}  // namespace detail

/// Recovers x from y = A x + noise, for each column of y, with nothing else known: it learns the
/// prior and the noise. `a` is a dense or sparse matrix, an operator or a prepared system.
template <Measurement A, Dense Y>
detail::RecoveryOf<A, Y> recover(const A& a, const Y& y, const RecoverOptions& options = {}) {
  using S = detail::SolveScalar<A, Y>;
  return detail::recover_by<A, Y, S>(a, y, options,
                                     [](detail::Strategy<S>& strategy, ConstMatrixRef<S> measured) {
                                       return strategy.blind(measured);
                                     });
}

/// The same, with a prior of its own learned for each group of entries.
template <Measurement A, Dense Y>
detail::RecoveryOf<A, Y> recover(const A& a, const Y& y, const std::same_as<Groups> auto& groups,
                                 const RecoverOptions& options = {}) {
  using S = detail::SolveScalar<A, Y>;
  detail::require_size("the sum of the groups' sizes",
                       Grouped(groups, GaussianMixture::sparse(1)).size(), a.cols());
  return detail::recover_by<A, Y, S>(a, y, options, [&](auto& strategy, const auto& measured) {
    return strategy.blind(measured, groups);
  });
}

/// The same with a given denoiser.
template <Measurement A, Dense Y, Denoiser<detail::SolveScalar<A, Y>> D>
detail::RecoveryOf<A, Y> recover(const A& a, const Y& y, const D& denoiser,
                                 const RecoverOptions& options = {}) {
  using S = detail::SolveScalar<A, Y>;
  return detail::recover_by<A, Y, S>(
      a, y, options, [&](detail::Strategy<S>& strategy, ConstMatrixRef<S> measured) {
        return strategy.stated(measured, denoiser);
      });
}

}  // namespace oamp
