#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include <oamp/core/result.hpp>
#include <oamp/core/run.hpp>
#include <oamp/core/signal_law.hpp>

namespace oamp {

/// What `recover` does with a prior or a noise variance that it is given.
enum class StatedModel {
  checked,  ///< Uses it as given; if the data contradict it, learns a better one.
  fixed,    ///< Uses it as given; if the data contradict it, the status is `unreliable`.
  refined,  ///< Starts from it, and learns.
};

/// What `recover` may be told. Everything has a safe default.
struct RecoverOptions {
  /// E|n|^2 of one measurement; zero means exact data. Learned if it is not given.
  std::optional<double> noise_variance = std::nullopt;
  /// For each run of OAMP; see `RunOptions`. While a prior is learned, ten times the tolerance is
  /// enough.
  int max_iterations = RunOptions{}.max_iterations;
  double tolerance = RunOptions{}.tolerance;
  /// See `SolverOptions`. Chosen from the matrix if it is not given.
  std::optional<double> damping = std::nullopt;
  StatedModel stated = StatedModel::checked;  ///< What a given prior or noise variance counts for.
  /// Called after each step of OAMP on y, for example to show progress.
  std::function<void(const Progress&)> on_step = nullptr;
};

/// How an estimate was made.
enum class Method {
  oamp,              ///< Orthogonal AMP with the LMMSE estimator.
  support_sampling,  ///< Gibbs sampling with one variance for each entry, for coherent columns.
  linear,            ///< The linear MMSE estimate, where no sparse model explains y better.
};

/// The enumerator's name.
constexpr std::string_view to_string(Method method) {
  if (method == Method::oamp) return "oamp";
  return method == Method::linear ? "linear" : "support_sampling";
}

/// The model behind the estimate of one right-hand side. Its noise variance is in the `Report`.
struct Model {
  Method method = Method::oamp;
  /// The prior, stated or learned. A denoiser that is not a posterior mean has none.
  std::optional<SignalLaw> law = std::nullopt;
  /// Whether the data contradicted the stated prior or noise variance.
  bool contradicted = false;
};

/// The answer of `recover`. The inherited `Model` is that of the first right-hand side.
template <Dense Values>
struct [[nodiscard]] Recovery : Result<Values>, Model {
  /// Real numbers in the shape of the estimate.
  using Reals = Eigen::Matrix<RealOf<ScalarOf<Values>>, Eigen::Dynamic, Values::ColsAtCompileTime>;

  /// The posterior variance of each entry. Without a prior, each is the estimated MSE.
  Reals variance;
  /// The probability that each entry is not zero. Without a prior, whether its estimate is not.
  Reals nonzero_probability;
  std::vector<Model> models;  ///< One for each right-hand side.
};

}  // namespace oamp
