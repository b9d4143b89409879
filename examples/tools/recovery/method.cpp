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
template <ToolNumber S>
double signal_power_in(Operator<S> a, const Matrix<S>& y, const Method& method) {
  const double total = y.squaredNorm() / double(y.cols());
  const double noise = method.noise_variance.value_or(0) * double(y.rows());
  // Less than the spread of the noise's own energy cannot be told from none.
  const double least = noise / std::sqrt(double(y.size()));
  const double power = std::max(total - noise, least) / a.squared_norm();
  return power > 0 && std::isfinite(power) ? power : 1;  // With y = 0 or A = 0, any will do.
}

/// The prior that the flags state in full, if they do.
template <ToolNumber S>
std::optional<SignalLaw> stated_law(const Operator<S>& a, const Matrix<S>& y,
                                    const Method& method) {
  if (method.prior == "bpsk") return Bpsk{method.signal_power.value_or(1)}.law();
  if (!uses_bernoulli_gaussian(method) || !method.sparsity) return std::nullopt;
  const double power = method.signal_power ? *method.signal_power : signal_power_in(a, y, method);
  return BernoulliGaussian{*method.sparsity, power}.law();
}

/// `recover` with whatever the flags state.
template <ToolNumber S>
Recovery<Matrix<S>> recover_stated(const System<S>& system, const Matrix<S>& y,
                                   const std::optional<SignalLaw>& law, const Method& method) {
  const RecoverOptions options{.noise_variance = method.noise_variance};
  if (method.prior == "soft-threshold") return recover(system, y, SoftThreshold{}, options);
  if (law) return recover(system, y, GaussianMixture(*law), options);
  return recover(system, y, options);
}

/// Runs a plain solver, which `make` builds from a denoiser.
template <ToolNumber S, std::invocable<SoftThreshold> Make>
Solution<S> iterate(Make make, const Matrix<S>& y, const std::optional<SignalLaw>& law,
                    double noise_variance) {
  const auto finish = [&](auto solver) -> Solution<S> {
    solver.reset(y, {.noise_variance = noise_variance});
    return {run(solver)};
  };
  return law ? finish(make(GaussianMixture(*law))) : finish(make(SoftThreshold{}));
}

/// A plain solver cannot tell when it misjudges its error, but a second opinion can.
template <ToolNumber S>
void cross_check(Result<Matrix<S>>& result, const Recovery<Matrix<S>>& second) {
  for (Index k = 0; k < result.estimate.cols(); ++k) {
    Report& report = result.columns[std::size_t(k)];
    const Report& other = second.columns[std::size_t(k)];
    const double distance = (result.estimate.col(k) - second.estimate.col(k)).squaredNorm() /
                            double(result.estimate.rows());
    const bool agrees =
        distance + other.mse <= 5 * report.mse + detail::rounding_noise<S> * 1e3 *
                                                     second.estimate.col(k).cwiseAbs2().mean();
    if (!agrees || !other.trustworthy())
      report.status = std::max(report.status, Status::unreliable);
  }
  static_cast<Report&>(result) = detail::summarise(result.columns);
}

/// The one place where the flags choose a solver.
template <ToolNumber S, Measurement A>
Solution<S> solve_model(const A& a, const Matrix<S>& y, const Method& method) {
  const Operator<S> op = in_field<S>(as_operator(a));
  std::optional<SignalLaw> law = stated_law(op, y, method);
  const bool thresholding = method.prior == "soft-threshold";
  const auto amp = [&](auto denoiser) { return Amp{op, denoiser}; };
  if (method.algorithm == "amp" && (law || thresholding)) {
    return iterate<S>(amp, y, law, method.noise_variance.value_or(0));  // with no factorisation
  }

  const System<S> system = in_field<S>(prepare(a, {.many_solves = 64 * y.cols() > a.cols()}));
  const Recovery<Matrix<S>> recovered = recover_stated(system, y, law, method);
  const bool contradicted = std::any_of(recovered.models.begin(), recovered.models.end(),
                                        [](const Model& model) { return model.contradicted; });
  if (uses_recover(method))
    return {recovered, std::string(to_string(recovered.method)), contradicted};

  if (!law && !thresholding) law = recovered.law.value_or(BernoulliGaussian{1}.law());
  const auto oamp = [&](auto denoiser) {
    return Oamp{system, ChosenEstimator::named(method.estimator), denoiser};
  };
  const double noise_variance = method.noise_variance.value_or(recovered.noise_variance);
  Solution<S> solution = method.algorithm == "amp" ? iterate<S>(amp, y, law, noise_variance)
                                                   : iterate<S>(oamp, y, law, noise_variance);
  cross_check(solution.result, recovered);
  return solution;
}

/// The one place where a file becomes an operator, with entries of type T.
template <ToolNumber T, ToolNumber S>
Solution<S> solve_stored(MatrixData a, const Matrix<S>& y, const Method& method) {
  if (!a.is_sparse()) return solve_model(std::move(a).dense<T>(), y, method);
  // A short file can declare any size, and the solver keeps some tens of vectors of it.
  const double need = detail::matrix_bytes<S>(a.cols(), 32 + 8 * y.cols());
  if (need > detail::memory_limit({})) {
    detail::reject(a.cols(), " unknowns need ", std::ceil(need / 1e9),
                   " GB, over half of the memory");
  }
  return solve_model(std::move(a).sparse<T>(), y, method);
}

}  // namespace

std::vector<std::string> check_method(const Method& method) {
  if (method.sparsity) detail::require_fraction("--sparsity", *method.sparsity);
  if (method.signal_power) detail::require_positive("--signal-power", *method.signal_power);
  if (method.noise_variance) {
    detail::require_non_negative("--noise-variance", *method.noise_variance);
  }

  std::vector<std::string> unused;
  if (method.sparsity && !uses_bernoulli_gaussian(method)) unused.emplace_back("--sparsity");
  if (method.signal_power && method.prior != "bpsk" &&
      !(method.sparsity && uses_bernoulli_gaussian(method))) {
    unused.emplace_back("--signal-power");
  }
  if (method.algorithm == "amp" && method.estimator != "lmmse") unused.emplace_back("--estimator");
  return unused;
}

template <ToolNumber S>
Solution<S> solve(MatrixData a, const Matrix<S>& y, const Method& method) {
  if (a.field() == Field::real) return solve_stored<double>(std::move(a), y, method);
  return solve_stored<S>(std::move(a), y, method);
}

template Solution<double> solve<double>(MatrixData, const Matrix<double>&, const Method&);
template Solution<Complex> solve<Complex>(MatrixData, const Matrix<Complex>&, const Method&);

}  // namespace oamp::tools
