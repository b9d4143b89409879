#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <oamp/core/result.hpp>
#include <oamp/core/run.hpp>
#include <oamp/core/signal_law.hpp>

namespace oamp {

/// What `recover` does with a prior or a noise variance that it is given.
enum class StatedModel {
  checked,  ///< Uses it; if the data contradict it, learns a better one.
  fixed,    ///< Uses it as given; if the data contradict it, the status is `unreliable`.
  refined,  ///< Starts from it, and learns.
};

/// An optional matrix or vector, given by its address: `.weights = &w`. It is copied.
class KnownValues {
 public:
  KnownValues(std::nullptr_t = nullptr) {}
  template <Dense Values>
  KnownValues(const Values* values) {
    if (values != nullptr) values_ = std::make_shared<Stored>(values->template cast<Entry>());
  }

  explicit operator bool() const { return values_ != nullptr; }

  /// The values, once they are checked to be finite, to fit in an `S`, and to have `rows` rows.
  template <Number S>
  [[nodiscard]] Matrix<S> checked(const char* name, Index rows) const {
    if (values_ == nullptr) return Matrix<S>(rows, 0);
    if (values_->rows() != rows) {
      detail::reject(name, " must have ", rows, " rows, but is ", values_->rows(), " x ",
                     values_->cols());
    }
    if (!is_complex<S> && !values_->imag().isZero(0)) detail::reject(name, " must be real");
    Matrix<S> values = values_->unaryExpr([](Entry entry) { return detail::in_field<S>(entry); });
    detail::require_finite<S>(name, values);
    return values;
  }

 private:
  using Entry = std::complex<double>;
  using Stored = Matrix<Entry>;
  std::shared_ptr<const Stored> values_;
};

/// What `recover` may be told. Everything has a safe default.
struct RecoverOptions {
  /// E|n|^2 of one measurement; zero means exact data. Learned if it is not given.
  std::optional<double> noise_variance = std::nullopt;
  /// For each run of an iteration; see `RunOptions`. By default 300 for linear data, and 2000 for
  /// other channels.
  std::optional<int> max_iterations = std::nullopt;
  /// While a prior is learned, ten times this is enough.
  double tolerance = RunOptions{}.tolerance;
  /// See `SolverOptions`. Chosen from the matrix if it is not given.
  std::optional<double> damping = std::nullopt;
  StatedModel stated = StatedModel::checked;  ///< What a given prior or noise variance counts for.
  /// Called after each step of an iteration on y, for example to show progress.
  std::function<void(const Progress&)> on_step = nullptr;

  /// Whether a constant is added to A x. If not given, only where linear data call for one.
  std::optional<bool> intercept = std::nullopt;
  KnownValues covariates = nullptr;  ///< Columns beside A, whose effects are never shrunk.
  KnownValues weights = nullptr;     ///< The relative precision of each row; 0 leaves it out.
  bool outliers = true;              ///< Whether to look for gross errors in linear data.
  /// `Field::real` if x is real although A or y is complex.
  std::optional<Field> field = std::nullopt;

  /// For signs, which do not show it: E|x|^2. By default that of the prior, or 1.
  std::optional<double> signal_power = std::nullopt;
  KnownValues start = nullptr;  ///< For magnitudes: a guess at x, which is tried first.
  /// For magnitudes: stops once the MSE is below this share of E|x|^2.
  double target_nmse = 1e-10;
  int max_attempts = 5;    ///< For magnitudes: starts that are tried while they do not fit.
  std::uint64_t seed = 0;  ///< Of those starts.

  /// See `PrepareOptions`. A prepared system brings its own.
  std::optional<double> memory_limit = std::nullopt;
};

/// How an estimate was made.
enum class Method {
  oamp,              ///< Orthogonal AMP with the LMMSE estimator.
  support_sampling,  ///< Gibbs sampling with one variance for each entry, for coherent columns.
  linear,            ///< The linear MMSE estimate, where no sparse model explains y better.
  generalised_oamp,  ///< OAMP through a channel.
  phase_retrieval,   ///< GAMP or generalised OAMP, from the best of several starts.
  convex,            ///< The convex form, for `L1` and `Picture`.
};

/// The enumerator's name.
constexpr std::string_view to_string(Method method) {
  constexpr std::array names{
      "oamp", "support_sampling", "linear", "generalised_oamp", "phase_retrieval", "convex"};
  return names.at(static_cast<std::size_t>(method));
}

/// Why an answer is not `converged`.
enum class Reason {
  none,
  still_moving,
  contradicted_model,
  coherent_columns,
  poor_fit,
  not_unique,
  too_few_rows,
  nothing_measured,
};

/// The enumerator's name.
constexpr std::string_view to_string(Reason reason) {
  constexpr std::array names{"none",     "still_moving", "contradicted_model", "coherent_columns",
                             "poor_fit", "not_unique",   "too_few_rows",       "nothing_measured"};
  return names.at(static_cast<std::size_t>(reason));
}

/// What went wrong and what to do about it, as a sentence.
constexpr std::string_view advice(Reason reason) {
  constexpr std::array sentences{
      "The answer and its error can be trusted.",
      "The estimate was still moving: allow more iterations.",
      "The data contradict the stated prior or noise variance: leave it to be learned.",
      "Columns of A are too alike for this method to know its error: merge or drop such columns, "
      "or add rows that tell them apart.",
      "No x was found that fits y: check the channel and the intercept, state the noise if it is "
      "strong, say so if x "
      "is complex, or add rows.",
      "Another x fits y as well: add rows that tell them apart, or state a prior.",
      "There are too few rows to single out one x: add rows, or state a prior.",
      "A is zero, so y says nothing about x: check the matrix."};
  return sentences.at(static_cast<std::size_t>(reason));
}

/// The model behind the estimate of one right-hand side. Its noise variance is in the `Report`.
struct Model {
  Method method = Method::oamp;
  /// The prior, stated or learned, if it is a Gaussian mixture.
  std::optional<SignalLaw> law = std::nullopt;
  /// Whether the data contradicted the stated prior or noise variance.
  bool contradicted = false;
  Reason reason = Reason::none;      ///< Why the status is not `converged`.
  bool has_intercept = false;        ///< Whether a constant was fitted, asked for or not.
  std::vector<Index> outliers = {};  ///< The rows that were left out as gross errors.
  /// How many entries of x the matrix does not see. They hold the prior's mean and variance, and
  /// are left out of `mse`.
  Index unseen = 0;
};

/// The answer of `recover`. The inherited `Model` is that of the first right-hand side, with the
/// `reason` of the worst.
template <Dense Values>
struct [[nodiscard]] Recovery : Result<Values>, Model {
  /// Real numbers in the shape of the estimate.
  using Reals = Eigen::Matrix<RealOf<ScalarOf<Values>>, Eigen::Dynamic, Values::ColsAtCompileTime>;

  /// The posterior variance of each entry. Without a prior, each is the estimated MSE.
  Reals variance;
  /// The probability that each entry is far enough from zero for y to show it. Without a prior,
  /// whether its estimate is not zero.
  Reals nonzero_probability;
  std::vector<Model> models;  ///< One for each right-hand side.

  ScalarOf<Values> intercept = 0;       ///< Of the first right-hand side; zero if none was fitted.
  Vector<ScalarOf<Values>> intercepts;  ///< One for each right-hand side.
  Values effects;                       ///< One row for each covariate.
};

}  // namespace oamp
