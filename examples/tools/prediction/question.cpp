#include "prediction/question.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/constellation.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/evolution/amp_evolution.hpp>
#include <oamp/evolution/oamp_evolution.hpp>
#include <oamp/evolution/thresholds.hpp>
#include <oamp/linear/prepare.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/signals.hpp>

#include "cli/chosen_estimator.hpp"
#include "files/matrix_file.hpp"

namespace oamp::tools::prediction {
namespace {

/// The matrices in question: one for each number of rows.
struct Design {
  std::function<Spectrum(Index)> spectrum;
  Index rows;
  Index most_rows;
};

/// With fewer rows, a file's matrix keeps its first ones.
template <ToolNumber S>
Design file_design(MatrixData data) {
  const auto a = std::make_shared<const Matrix<S>>(std::move(data).dense<S>());
  Index first_used = 0;
  while (first_used < a->rows() && a->row(first_used).isZero(0)) ++first_used;
  if (first_used == a->rows()) detail::reject("--matrix must not be all zeros");
  const auto spectrum = [a, first_used](Index rows) {
    return prepare(a->topRows(std::max(rows, first_used + 1)),
                   {.many_solves = false, .mixed_precision = false})
        .spectrum();
  };
  return {spectrum, a->rows(), a->rows()};
}

Design design_of(const Question& question) {
  if (question.matrix) {
    MatrixData data = read_matrix(*question.matrix, question.row_names);
    return data.field() == Field::real ? file_design<double>(std::move(data))
                                       : file_design<Complex>(std::move(data));
  }
  const Index cols = question.cols;
  const Index most_rows = std::max(1000 * cols, question.rows);
  if (question.ensemble == "iid") {
    return {[=](Index rows) { return Spectrum::marchenko_pastur(rows, cols); }, question.rows,
            most_rows};
  }
  if (question.ensemble == "partial-orthogonal") {
    return {[=](Index rows) { return Spectrum::partial_orthogonal(rows, cols); }, question.rows,
            cols};
  }
  return {[=, condition = question.condition.value_or(1)](Index rows) {
            return geometric_spectrum(condition, rows, cols);
          },
          question.rows, most_rows};
}

bool is_sparse(const Question& question) {
  return question.prior == "bernoulli-gaussian" || question.prior == "soft-threshold";
}

void check(const Question& question) {
  const bool geometric = question.ensemble == "geometric";
  if (question.ensemble.empty() && !question.matrix) detail::reject("give --ensemble or --matrix");
  if (geometric != question.condition.has_value()) {
    detail::reject("--ensemble geometric and --condition need each other");
  }
  // Only the geometric spectrum is held entry by entry.
  const Index most_cols = geometric ? 1'000'000 : 1'000'000'000'000;
  if (question.cols > most_cols) {
    detail::reject("--cols must be at most ", most_cols, " for this ensemble, but is ",
                   question.cols, "; only rows / cols matters at such sizes");
  }
  if (question.algorithm == "amp" && !question.matrix && question.ensemble != "iid") {
    detail::reject("AMP follows its state evolution only on IID matrices, but --ensemble is ",
                   question.ensemble, "; use --algorithm oamp");
  }
  if ((question.threshold || question.sparsity) && !is_sparse(question)) {
    detail::reject(question.threshold ? "--threshold" : "--sparsity",
                   " needs a sparse prior, but --prior is ", question.prior);
  }
  if (question.target_mse) detail::require_positive("--target-mse", *question.target_mse);
}

/// `unset(spectrum, sparsity)` makes the evolution, and `law(sparsity)` what it is reset with.
template <std::invocable<Spectrum, double> Unset>
Answer answer_with(const Question& question, const Unset& unset, FunctionRef<SignalLaw(double)> law,
                   std::optional<Field> field) {
  const Design design = design_of(question);
  const Spectrum spectrum = design.spectrum(design.rows);
  const double sparsity = question.sparsity.value_or(default_sparsity);
  const auto evolution_for = [&](const Spectrum& matrix, double share) {
    auto evolution = unset(matrix, share);
    evolution.reset(law(share), {noise_variance_at(question.snr_db, matrix), field});
    return evolution;
  };

  auto evolution = evolution_for(spectrum, sparsity);
  Answer answer{.rows = spectrum.rows(),
                .cols = spectrum.cols(),
                .noise_variance = noise_variance_at(question.snr_db, spectrum),
                .limit = limit(evolution),
                .fixed_points = fixed_points(evolution),
                // Half the SNR in decibels lies between the stalled and the noise-limited error.
                .threshold_mse = std::clamp(std::pow(10, -question.snr_db / 20), 1e-6, 0.5),
                .most_rows = design.most_rows};
  if (is_sparse(question)) answer.sparsity = sparsity;

  const int iterations = question.iterations.value_or(default_iterations);
  answer.steps = run(evolution, {.max_iterations = iterations, .tolerance = 0}).history;
  answer.steps.resize(static_cast<std::size_t>(iterations),
                      {detail::infinity, detail::infinity, detail::infinity});
  if (question.threshold) {
    answer.sparsity_threshold =
        threshold([&](double share) { return evolution_for(spectrum, share); }, 1e-7, 1,
                  {.target_nmse = answer.threshold_mse});
  }
  if (question.target_mse) {
    answer.rows_needed =
        fewest_rows([&](Index rows) { return evolution_for(design.spectrum(rows), sparsity); },
                    design.most_rows, {*question.target_mse, question.iterations});
  }
  return answer;
}

template <std::invocable<double> MakeDenoiser>
Answer answer_for(const Question& question, const MakeDenoiser& denoiser,
                  FunctionRef<SignalLaw(double)> law, std::optional<Field> field = std::nullopt) {
  const auto amp = [&](const Spectrum& spectrum, double sparsity) {
    return AmpEvolution(spectrum, denoiser(sparsity));
  };
  const auto oamp = [&](const Spectrum& spectrum, double sparsity) {
    return OampEvolution(spectrum, ChosenEstimator::named(question.estimator), denoiser(sparsity));
  };
  return question.algorithm == "amp" ? answer_with(question, amp, law, field)
                                     : answer_with(question, oamp, law, field);
}

}  // namespace

Answer predict(const Question& question) {
  check(question);
  const auto gaussians = [&](double sparsity) {
    return BernoulliGaussian(is_sparse(question) ? sparsity : 1);
  };
  const auto gaussian_law = [&](double sparsity) { return gaussians(sparsity).law(); };
  if (question.prior == "soft-threshold") {
    return answer_for(
        question, [](double) { return SoftThreshold(); }, gaussian_law);
  }
  if (question.prior == "bernoulli-gaussian" || question.prior == "gaussian") {
    return answer_for(question, gaussians, gaussian_law);
  }
  const bool bpsk = question.prior == "bpsk";
  const Constellation symbols = bpsk ? Constellation::bpsk()
                                : question.prior == "qpsk"
                                    ? Constellation::qpsk()
                                    : Constellation::qam(std::stoi(question.prior));
  return answer_for(
      question, [&](double) -> const Constellation& { return symbols; },
      [&](double) { return symbols.law(); }, bpsk ? std::nullopt : std::optional(Field::complex));
}

}  // namespace oamp::tools::prediction
