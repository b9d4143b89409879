#include "recovery/method.hpp"

#include <algorithm>
#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/recover.hpp>
#include <oamp/solvers/amp.hpp>

#include "cli/chosen_estimator.hpp"

namespace oamp::tools {
namespace {

/// `recover` is OAMP with the LMMSE estimator; any other choice needs a solver of its own.
bool uses_recover(const Method& method) {
  return method.algorithm == "oamp" && method.estimator == "lmmse";
}

bool uses_bernoulli_gaussian(const Method& method) {
  return method.prior.empty() || method.prior == "bernoulli-gaussian";
}

/// An operator or system for measurements of type S.
template <ToolNumber S, Measurement A>
auto in_field(A a) {
  if constexpr (std::same_as<S, ScalarOf<A>>) {
    return a;
  } else {
    return complexify(a);
  }
}

/// E|x|^2 from the energy of y that the noise leaves unexplained.
template <ToolNumber S, Measurement A>
double signal_power_in(const A& a, const Matrix<S>& y, const Method& method) {
  const double total = y.squaredNorm() / double(y.cols());
  const double noise = method.noise_variance.value_or(0) * double(y.rows());
  // Less than the spread of the noise's own energy cannot be told from none.
  const double least = noise / std::sqrt(double(y.size()));
  const double power = std::max(total - noise, least) / as_operator(a).squared_norm();
  return power > 0 && std::isfinite(power) ? power : 1;  // With y = 0 or A = 0, any will do.
}

template <ToolNumber S, Measurement A, Denoiser<S> D>
Result<Matrix<S>> solve_with(const A& a, const Matrix<S>& y, D denoiser, const Method& method) {
  if (uses_recover(method)) {
    return recover(a, y, denoiser, {.noise_variance = method.noise_variance});
  }
  const auto finish = [&](auto solver) {
    solver.reset(y, {.noise_variance = method.noise_variance.value_or(0)});
    return run(solver);
  };
  if (method.algorithm == "amp") return finish(Amp{in_field<S>(as_operator(a)), denoiser});
  return finish(Oamp{in_field<S>(prepare(a)), ChosenEstimator::named(method.estimator), denoiser});
}

/// The one place where the flags choose a model.
template <ToolNumber S, Measurement A>
Result<Matrix<S>> solve_model(const A& a, const Matrix<S>& y, const Method& method) {
  if (method.prior == "soft-threshold") return solve_with(a, y, SoftThreshold{}, method);
  if (method.prior == "bpsk") {
    return solve_with(a, y, Bpsk{method.signal_power.value_or(1)}, method);
  }
  const double power = method.signal_power ? *method.signal_power : signal_power_in(a, y, method);
  return solve_with(a, y, BernoulliGaussian{method.sparsity.value(), power}, method);
}

/// The one place where a file becomes an operator, with entries of type T.
template <ToolNumber T, ToolNumber S>
Result<Matrix<S>> solve_stored(MatrixData a, const Matrix<S>& y, const Method& method) {
  return solve_model(std::move(a).dense<T>(), y, method);
}

}  // namespace

std::vector<std::string> check_method(const Method& method) {
  if (method.sparsity) detail::require_fraction("--sparsity", *method.sparsity);
  if (method.signal_power) detail::require_positive("--signal-power", *method.signal_power);
  if (method.noise_variance) {
    detail::require_non_negative("--noise-variance", *method.noise_variance);
  }
  if (uses_bernoulli_gaussian(method) && !method.sparsity) {
    detail::reject("the bernoulli-gaussian prior needs --sparsity, the share of non-zero entries");
  }
  if (method.algorithm == "oamp" && !method.noise_variance) {
    detail::reject("this method needs --noise-variance; give 0 for exact data");
  }

  std::vector<std::string> unused;
  if (method.sparsity && !uses_bernoulli_gaussian(method)) unused.emplace_back("--sparsity");
  if (method.signal_power && method.prior == "soft-threshold") {
    unused.emplace_back("--signal-power");
  }
  if (method.algorithm == "amp" && method.estimator != "lmmse") unused.emplace_back("--estimator");
  return unused;
}

template <ToolNumber S>
Result<Matrix<S>> solve(MatrixData a, const Matrix<S>& y, const Method& method) {
  if (a.field() == Field::real) return solve_stored<double>(std::move(a), y, method);
  return solve_stored<S>(std::move(a), y, method);
}

template Result<Matrix<double>> solve<double>(MatrixData, const Matrix<double>&, const Method&);
template Result<Matrix<Complex>> solve<Complex>(MatrixData, const Matrix<Complex>&, const Method&);

}  // namespace oamp::tools
