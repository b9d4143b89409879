#include "recovery/method.hpp"

#include <algorithm>
#include <oamp/channels/logistic.hpp>
#include <oamp/channels/poisson.hpp>
#include <oamp/channels/sign.hpp>
#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/group_sparse.hpp>
#include <oamp/denoisers/non_negative.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/recover.hpp>
#include <oamp/solvers/amp.hpp>

#include "cli/chosen_estimator.hpp"

namespace oamp::tools {
namespace {

/// E|x|^2 from the energy of y that the noise leaves unexplained.
template <ToolNumber S>
double signal_power_in(Operator<S> a, const Matrix<S>& y, const Choices& choices) {
  const double total = y.squaredNorm() / double(y.cols());
  const double noise = choices.noise_variance.value_or(0) * double(y.rows());
  // Less than the spread of the noise's own energy cannot be told from none.
  const double least = noise / std::sqrt(double(y.size()));
  const double power = std::max(total - noise, least) / a.squared_norm();
  return power > 0 && std::isfinite(power) ? power : 1;  // With y = 0 or A = 0, any will do.
}

/// The prior that the flags state in full, if they do.
template <ToolNumber S>
std::optional<SignalLaw> stated_law(const Operator<S>& a, const Matrix<S>& y,
                                    const Choices& choices) {
  if (choices.prior == "bpsk") return Bpsk{choices.signal_power.value_or(1)}.law();
  if (!choices.sparsity || !(choices.prior.empty() || choices.prior == "bernoulli-gaussian"))
    return std::nullopt;
  const double power = choices.signal_power        ? *choices.signal_power
                       : choices.channel == "sign" ? 1
                                                   : signal_power_in(a, y, choices);
  return BernoulliGaussian{*choices.sparsity, power}.law();
}

/// `recover` through this channel, with the prior that the flags name.
template <ToolNumber S, Measurement A, Channel<S> C>
Recovery<Matrix<S>> with_prior(const A& a, const Operator<S>& op, const Matrix<S>& y,
                               const C& channel, const Choices& choices, RecoverOptions options) {
  if constexpr (std::same_as<C, Awgn>) {
    if (choices.prior == "soft-threshold") return recover(a, y, SoftThreshold{}, options);
    if (choices.prior == "l1") return recover(a, y, L1{choices.lambda}, options);
    if (choices.shared_support) return recover(a, y, SharedSupport{}, options);
    if (!choices.shape.empty()) return recover(a, y, Picture{parse_shape(choices.shape)}, options);
  }
  if (choices.prior == "non-negative") return recover(a, y, channel, NonNegative{}, options);
  if (choices.group_size) return recover(a, y, channel, GroupSparse{*choices.group_size}, options);
  const std::optional<SignalLaw> law = stated_law(op, y, choices);
  if (!law) return recover(a, y, channel, options);
  // The energy of such a y says nothing of that of x.
  if ((choices.channel == "logistic" || choices.channel == "poisson") && !choices.signal_power &&
      choices.prior != "bpsk")
    options.stated = StatedModel::refined;
  return recover(a, y, channel, GaussianMixture(*law), options);
}

/// Replaces the estimate by that of the plain iteration that the flags name, on the same model. Its
/// error is what the posterior expects of it.
template <ToolNumber S>
void iterate_plainly(const Operator<S>& op, const Matrix<S>& y, const Choices& choices,
                     Recovery<Matrix<S>>& result) {
  const auto finish = [&](auto solver) {
    solver.reset(y, {.noise_variance = result.noise_variance});
    return run(solver);
  };
  const auto with = [&](const auto& denoiser) {
    if (choices.algorithm == "amp") return finish(Amp{op, denoiser});
    return finish(Oamp{op, ChosenEstimator::named(choices.estimator), denoiser});
  };
  const Result<Matrix<S>> plain =
      choices.prior == "soft-threshold"
          ? with(SoftThreshold{})
          : with(GaussianMixture(result.law.value_or(BernoulliGaussian{1}.law())));
  const Matrix<double> distance = (plain.estimate - result.estimate).cwiseAbs2();
  result.variance += distance;
  result.estimate = plain.estimate;
  for (std::size_t k = 0; k < plain.columns.size(); ++k) {
    Report& report = result.columns[k];
    report.mse += distance.col(Index(k)).mean();
    report.iterations = plain.columns[k].iterations;
    if (plain.columns[k].status <= report.status) continue;
    report.status = plain.columns[k].status;
    result.reason = result.models[k].reason =
        report.status == Status::iteration_limit ? Reason::still_moving : Reason::coherent_columns;
  }
  static_cast<Report&>(result) = detail::summarise(result.columns);
}

/// The one place where the flags choose a channel. `op` is `a` for numbers of type S.
template <ToolNumber S, Measurement A>
Recovery<Matrix<S>> with_channel(const A& a, const Operator<S>& op, const Matrix<S>& y,
                                 const Choices& choices, const RecoverOptions& options) {
  if (choices.channel == "sign") return with_prior(a, op, y, Sign{}, choices, options);
  if (choices.channel == "magnitude") return with_prior(a, op, y, Magnitude{}, choices, options);
  if constexpr (!is_complex<S>) {
    if (choices.channel == "logistic") return with_prior(a, op, y, Logistic{}, choices, options);
    if (choices.channel == "poisson") return with_prior(a, op, y, Poisson{}, choices, options);
  }
  if (choices.channel != "linear")
    detail::reject("--channel ", choices.channel, " needs real data");
  Recovery<Matrix<S>> result = with_prior(a, op, y, Awgn{}, choices, options);
  if (choices.plain_iteration()) iterate_plainly(op, y, choices, result);
  return result;
}

/// The one place where a file becomes an operator, with entries of type T.
template <ToolNumber T, ToolNumber S>
Recovery<Matrix<S>> solve_stored(MatrixData data, const Matrix<S>& y, const Choices& choices,
                                 const RecoverOptions& options) {
  const Operator<T> a = data.is_sparse() ? as_operator(std::move(data).sparse<T>())
                                         : as_operator(std::move(data).dense<T>());
  if constexpr (std::same_as<S, T>) {
    return with_channel(a, a, y, choices, options);
  } else {
    return with_channel(a, complexify(a), y, choices, options);
  }
}

}  // namespace

template <ToolNumber S>
Recovery<Matrix<S>> solve(MatrixData a, const Matrix<S>& y, const Choices& choices,
                          RecoverOptions options) {
  options.noise_variance = choices.noise_variance;
  if (choices.channel == "sign") options.signal_power = choices.signal_power;
  if (choices.field == "real") options.field = Field::real;
  if (choices.intercept || choices.no_intercept) options.intercept = choices.intercept;
  options.outliers = !choices.no_outliers;
  if (choices.plain_iteration()) {
    if (choices.intercept || options.covariates || options.weights) {
      detail::reject(
          "--algorithm and --estimator do not go with --intercept, --covariates or --weights");
    }
    options.intercept = options.outliers = false;
  }
  if (a.field() == Field::real) return solve_stored<double>(std::move(a), y, choices, options);
  return solve_stored<S>(std::move(a), y, choices, options);
}

Matrix<Complex> visible_truth(Matrix<Complex> truth, const Matrix<Complex>& estimate,
                              const Choices& choices) {
  for (Index k = 0; k < truth.cols(); ++k) {
    if (choices.channel == "magnitude") {
      truth.col(k) *= std::polar(1.0, std::arg(truth.col(k).dot(estimate.col(k))));
    } else if (choices.channel == "sign") {
      truth.col(k).normalize();
      truth.col(k) *= std::sqrt(double(truth.rows()) * choices.signal_power.value_or(1));
    }
  }
  return truth;
}

template Recovery<Matrix<double>> solve(MatrixData, const Matrix<double>&, const Choices&,
                                        RecoverOptions);
template Recovery<Matrix<Complex>> solve(MatrixData, const Matrix<Complex>&, const Choices&,
                                         RecoverOptions);

}  // namespace oamp::tools
