#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <oamp/channels/awgn.hpp>
#include <oamp/linear/complexify.hpp>
#include <oamp/recovery/convex_route.hpp>
#include <oamp/recovery/group_mixtures.hpp>
#include <oamp/recovery/joint_route.hpp>
#include <oamp/recovery/phase_route.hpp>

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

/// What may stand in the place of the prior.
template <class P, class S>
concept SignalModel = Denoiser<P, S> || JointPrior<P, S> || Penalty<P> || std::same_as<P, Groups> ||
    std::same_as<P, UnknownPrior>;

/// Rotating the matrix pays once there is one right-hand side for every 64 columns.
inline PrepareOptions preparation_for(Index right_hand_sides, Index cols) {
  return {.many_solves = 64 * right_hand_sides > cols, .right_hand_sides = right_hand_sides};
}

/// The design of `a`, which it borrows, for numbers of type `S`.
template <Number S, Measurement A>
std::shared_ptr<const Design<S>> design_for(const A& a, const PrepareOptions& options) {
  using Own = ScalarOf<A>;
  if constexpr (std::same_as<A, System<S>>) {
    return design_of(a, options);
  } else {
    Operator<Own> op = as_operator(a);
    if (LinearOperator<A> && !ReorderableOperator<A> && !stored(op)) examine(op);
    std::function<System<Own>()> make = [op, options] { return prepare_operator(op, options); };
    if constexpr (LinearOperator<A> && !std::same_as<A, Operator<Own>>)
      make = [&a, options] { return prepare(a, options); };
    if constexpr (std::same_as<S, Own>) {
      return std::make_shared<const Design<S>>(op, make, options);
    } else {
      return std::make_shared<const Design<S>>(
          complexify(op), [make] { return complexify(make()); }, options);
    }
  }
}

template <Dense Values, Number S = ScalarOf<Values>>
Recovery<Values> gathered(const std::vector<Answer<S>>& answers) {
  Recovery<Values> result;
  result.estimate.resize(answers.front().mean.size(), std::ssize(answers));
  result.input.resizeLike(result.estimate);
  result.variance.resizeLike(result.estimate);
  result.nonzero_probability.resizeLike(result.estimate);
  result.effects.resize(answers.front().effects.size(), std::ssize(answers));
  result.intercepts.resize(std::ssize(answers));
  const Answer<S>* worst = &answers.front();
  for (const Answer<S>& answer : answers) {
    const Index k = std::ssize(result.columns);
    result.estimate.col(k) = answer.mean;
    result.input.col(k) = answer.input;
    result.variance.col(k) = answer.variance.template cast<RealOf<S>>();
    result.nonzero_probability.col(k) = answer.probability.template cast<RealOf<S>>();
    result.effects.col(k) = answer.effects;
    result.intercepts(k) = answer.intercept;
    result.columns.push_back(answer.report);
    result.models.push_back(answer.model);
    if (answer.report.status > worst->report.status) worst = &answer;
  }
  static_cast<Report&>(result) = summarise(result.columns);
  static_cast<Model&>(result) = result.models.front();
  result.reason = worst->model.reason;
  result.intercept = result.intercepts(0);
  return result;
}

/// Gives the channel and the options the noise variance that either of them states.
template <std::copy_constructible C>
void share_noise(C& channel, RecoverOptions& options) {
  if constexpr (std::derived_from<C, InputNoise>) {
    if (channel.states_noise() && options.noise_variance)
      reject("noise_variance must be stated in the channel or in the options, but not in both");
    if (options.noise_variance) channel.set_noise_variance(*options.noise_variance);
    if (channel.states_noise()) options.noise_variance = channel.noise_variance();
  } else if (options.noise_variance) {
    reject("noise_variance must not be stated, since this channel has no Gaussian noise");
  }
}

/// Takes the route that suits the channel.
template <Number S, Channel<S> C, SignalModel<S> P>
std::vector<Answer<S>> route(const Given<S>& given, ConstMatrixRef<S> y, const C& channel,
                             const P& prior, const RecoverOptions& options) {
  if constexpr (std::same_as<P, Groups>) {
    const GroupMixtures mixtures(prior);
    require_size("the sum of the groups' sizes", mixtures.size(), given.design->whole().cols());
    return route<S>(given, y, channel, mixtures, options);
  } else if constexpr (Penalty<P> || JointPrior<P, S>) {
    static_assert(std::same_as<C, Awgn>, "L1, Picture and SharedSupport take only linear data");
    if constexpr (Penalty<P>) {
      return solve_convex<S>(given, y, prior, options);
    } else {
      return solve_jointly<S>(given, y, prior, options);
    }
  } else if constexpr (!Bayesian<P> && !std::same_as<P, UnknownPrior> && !std::same_as<C, Awgn>) {
    static_assert(Bayesian<P>, "through a channel, the denoiser must be a posterior mean");
    return {};
  } else if constexpr (std::same_as<C, Magnitude> && PlainLaw<P, S> && !std::same_as<P, Gaussian>) {
    return solve_magnitudes<S>(given, y, GaussianMixture(prior.law()), options);
  } else if constexpr (std::same_as<C, Magnitude>) {
    return solve_magnitudes<S>(given, y, prior, options);
  } else if constexpr (!std::same_as<C, Awgn>) {
    static_assert(!PhaseBlind<C>, "of the channels that hide the phase, recover takes Magnitude");
    return solve_channel<S>(given, y, channel, prior, options);
  } else if constexpr (std::same_as<P, UnknownPrior>) {
    return solve_linear<S>(given, y, nullptr, options);
  } else {
    const StatedPrior<S> stated = stated_prior<S>(prior, options);
    return solve_linear<S>(given, y, &stated, options);
  }
}

}  // namespace detail

/// Recovers x from y = channel(A x) under a prior, for each column of y, and says whether to trust
/// the answer. `a` is a dense or sparse matrix, an operator or a prepared system. The prior is a
/// `Prior`, `Groups`, or for linear data any other `Denoiser`, `SharedSupport`, `L1` or `Picture`.
template <Measurement A, Dense Y, Channel<detail::SolveScalar<A, Y>> C,
          detail::SignalModel<detail::SolveScalar<A, Y>> P>
detail::RecoveryOf<A, Y> recover(const A& a, const Y& y, C channel, const P& prior,
                                 RecoverOptions options = {}) {
  using S = detail::SolveScalar<A, Y>;
  ConstMatrixRef<S> measured = y.template cast<S>();
  detail::require_same_y(a, measured);
  detail::require_same_on_ranks(a, "memory_limit", [&](detail::Fingerprint& print) {
    print.add(options.memory_limit.value_or(detail::infinity));
  });
  detail::require_measurements<S>(measured, a.rows());
  detail::require_valid(
      SolverOptions{options.noise_variance.value_or(0), options.damping.value_or(1)});
  detail::require_valid(RunOptions{options.max_iterations.value_or(1), options.tolerance});
  detail::require_positive("signal_power", options.signal_power.value_or(1));
  detail::share_noise(channel, options);
  if (!is_complex<S> && options.field == Field::complex)
    detail::reject("field is complex, so A or y must have a complex type: cast y to one");
  if constexpr (requires { requires P::real_valued; }) {
    if (options.field == Field::complex) detail::reject("field is complex, but the prior is real");
    options.field = Field::real;
  }
  if (!is_complex<S>) options.field.reset();

  PrepareOptions preparation = detail::preparation_for(y.cols(), a.cols());
  // Through a channel, each step solves anew, so a factorisation always pays.
  if (!std::same_as<C, Awgn>) preparation.right_hand_sides = 0;
  preparation.memory_limit = options.memory_limit;
  const detail::Given<S> given(detail::design_for<S>(a, preparation), options);
  return detail::gathered<decltype(detail::RecoveryOf<A, Y>::estimate)>(
      detail::route<S>(given, measured, channel, prior, options));
}

/// With a learned prior.
template <Measurement A, Dense Y, Channel<detail::SolveScalar<A, Y>> C>
detail::RecoveryOf<A, Y> recover(const A& a, const Y& y, const C& channel,
                                 const RecoverOptions& options = {}) {
  return recover(a, y, channel, detail::UnknownPrior{}, options);
}

/// For y = A x + white Gaussian noise.
template <Measurement A, Dense Y, detail::SignalModel<detail::SolveScalar<A, Y>> P>
detail::RecoveryOf<A, Y> recover(const A& a, const Y& y, const P& prior,
                                 const RecoverOptions& options = {}) {
  return recover(a, y, Awgn{}, prior, options);
}

/// For y = A x + white Gaussian noise, with nothing else known.
template <Measurement A, Dense Y>
detail::RecoveryOf<A, Y> recover(const A& a, const Y& y, const RecoverOptions& options = {}) {
  return recover(a, y, Awgn{}, detail::UnknownPrior{}, options);
}

}  // namespace oamp
