#include "recovery/method.hpp"

#include <algorithm>
#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/recover.hpp>
#include <oamp/recover_from_signs.hpp>
#include <oamp/retrieve_phase.hpp>
#include <oamp/solvers/amp.hpp>

#include "cli/chosen_estimator.hpp"

namespace oamp::tools {
namespace {

/// `recover` is OAMP with the LMMSE estimator; any other choice needs a solver of its own.
bool uses_recover(const Choices& choices) {
  return choices.algorithm == "oamp" && choices.estimator == "lmmse";
}

bool uses_bernoulli_gaussian(const Choices& choices) {
  return choices.prior.empty() || choices.prior == "bernoulli-gaussian";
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
  if (!uses_bernoulli_gaussian(choices) || !choices.sparsity) return std::nullopt;
  const double power =
      choices.signal_power ? *choices.signal_power : signal_power_in(a, y, choices);
  return BernoulliGaussian{*choices.sparsity, power}.law();
}

/// `recover` with whatever the flags state.
template <ToolNumber S>
Recovery<Matrix<S>> recover_stated(const System<S>& system, const Matrix<S>& y,
                                   const std::optional<SignalLaw>& law, const Choices& choices) {
  const RecoverOptions options{.noise_variance = choices.noise_variance};
  if (choices.prior == "soft-threshold") return recover(system, y, SoftThreshold{}, options);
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

/// Phase retrieval for each column of y.
template <ToolNumber S, Measurement A>
Result<Matrix<S>> from_magnitudes(const A& a, const Matrix<S>& y, const Choices& choices) {
  if (!y.imag().isZero(0)) detail::reject("magnitudes must be real, but y is complex");
  Result<Matrix<S>> result;
  result.estimate.resize(a.cols(), y.cols());
  for (Index k = 0; k < y.cols(); ++k) {
    const Vector<double> magnitudes = y.col(k).real();
    const auto found =
        retrieve_phase(a, magnitudes, {.noise_variance = choices.noise_variance.value_or(0)});
    result.estimate.col(k) = found.estimate;
    result.columns.push_back(found);
  }
  static_cast<Report&>(result) = detail::summarise(result.columns);
  return result;
}

/// The one place where the flags choose a solver.
template <ToolNumber S, Measurement A>
Solution<S> solve_model(const A& a, const Matrix<S>& y, const Choices& choices) {
  const Operator<S> op = in_field<S>(as_operator(a));
  if (choices.channel == "sign") {
    const SignOptions options{.signal_power = choices.signal_power.value_or(1)};
    return {recover_from_signs(in_field<S>(prepare(a, {.many_solves = false})), y, options),
            "generalised_oamp"};
  }
  if (choices.channel == "magnitude")
    return {from_magnitudes<S>(op, y, choices), "phase_retrieval"};

  std::optional<SignalLaw> law = stated_law(op, y, choices);
  const bool thresholding = choices.prior == "soft-threshold";
  const System<S> system = in_field<S>(prepare(a, detail::preparation_for(y.cols(), a.cols())));
  const Recovery<Matrix<S>> recovered = recover_stated(system, y, law, choices);
  const bool contradicted = std::any_of(recovered.models.begin(), recovered.models.end(),
                                        [](const Model& model) { return model.contradicted; });
  if (uses_recover(choices))
    return {recovered, std::string(to_string(recovered.method)), contradicted};

  const auto amp = [&](auto denoiser) { return Amp{op, denoiser}; };
  if ((!law || contradicted) && !thresholding)
    law = recovered.law.value_or(BernoulliGaussian{1}.law());
  const auto oamp = [&](auto denoiser) {
    return Oamp{system, ChosenEstimator::named(choices.estimator), denoiser};
  };
  const double noise_variance = recovered.noise_variance;  // as stated, unless contradicted
  Solution<S> solution = choices.algorithm == "amp" ? iterate<S>(amp, y, law, noise_variance)
                                                    : iterate<S>(oamp, y, law, noise_variance);
  cross_check(solution.result, recovered);
  solution.contradicted = contradicted;
  return solution;
}

/// The one place where a file becomes an operator, with entries of type T.
template <ToolNumber T, ToolNumber S>
Solution<S> solve_stored(MatrixData a, const Matrix<S>& y, const Choices& choices) {
  if (!a.is_sparse()) return solve_model(std::move(a).dense<T>(), y, choices);
  return solve_model(std::move(a).sparse<T>(), y, choices);
}

}  // namespace

std::vector<std::string> check_choices(const Choices& choices) {
  if (choices.sparsity) detail::require_fraction("--sparsity", *choices.sparsity);
  if (choices.signal_power) detail::require_positive("--signal-power", *choices.signal_power);
  if (choices.noise_variance) {
    detail::require_non_negative("--noise-variance", *choices.noise_variance);
  }

  std::vector<std::string> unused;
  if (choices.channel != "linear") {
    const bool signs = choices.channel == "sign";
    if (!choices.prior.empty()) unused.emplace_back("--prior");
    if (choices.sparsity) unused.emplace_back("--sparsity");
    if (choices.signal_power && !signs) unused.emplace_back("--signal-power");
    if (choices.noise_variance && signs) unused.emplace_back("--noise-variance");
    if (choices.algorithm != "oamp") unused.emplace_back("--algorithm");
    if (choices.estimator != "lmmse") unused.emplace_back("--estimator");
    return unused;
  }
  if (choices.sparsity && !uses_bernoulli_gaussian(choices)) unused.emplace_back("--sparsity");
  if (choices.signal_power && choices.prior != "bpsk" &&
      !(choices.sparsity && uses_bernoulli_gaussian(choices))) {
    unused.emplace_back("--signal-power");
  }
  if (choices.algorithm == "amp" && choices.estimator != "lmmse")
    unused.emplace_back("--estimator");
  return unused;
}

template <ToolNumber S>
Solution<S> solve(MatrixData a, const Matrix<S>& y, const Choices& choices) {
  if (a.field() == Field::real) return solve_stored<double>(std::move(a), y, choices);
  return solve_stored<S>(std::move(a), y, choices);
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

template Solution<double> solve<double>(MatrixData, const Matrix<double>&, const Choices&);
template Solution<Complex> solve<Complex>(MatrixData, const Matrix<Complex>&, const Choices&);

}  // namespace oamp::tools
