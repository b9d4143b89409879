// Runs `recover` on a case, and sets each answer against the truth and the genie.
#pragma once

#include <Eigen/Cholesky>
#include <algorithm>
#include <cstdint>
#include <vector>

#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/recover.hpp>
#include <oamp/simulate/signals.hpp>

#include "cases.hpp"

namespace oamp::robustness {

/// One run. Errors are per entry, in units where x has power near one.
struct Trial {
  double mse;
  double reported;
  double genie;  ///< The error of the linear MMSE estimate on the true support.
  Status status;
  Method method;
  int iterations;

  [[nodiscard]] bool silently_wrong() const {
    return status == Status::converged && mse > 10 * reported;
  }
  [[nodiscard]] bool good() const { return mse < 4 * reported && mse < 10 * genie; }
};

inline double median(const std::vector<Trial>& trials, double Trial::*field) {
  std::vector<double> values;
  values.reserve(trials.size());
  for (const Trial& trial : trials) values.push_back(trial.*field);
  std::sort(values.begin(), values.end());
  return std::sqrt(values[values.size() / 2] * values[(values.size() - 1) / 2]);
}

/// The genie solves the ridge problem on the support by Cholesky, apart from the code under test.
template <Number S>
double genie_error(const Matrix<S>& a, const Vector<S>& x, const Vector<S>& y, double ridge) {
  std::vector<Index> support;
  for (Index j = 0; j < x.size(); ++j) {
    if (x(j) != S(0)) support.push_back(j);
  }
  if (support.empty()) return 0;
  const Matrix<S> columns = a(Eigen::seqN(0, a.rows()), support);
  Matrix<S> gram = product<S>(columns.adjoint(), columns);
  gram.diagonal().array() += ridge;
  const Vector<S> estimate = gram.ldlt().solve(Vector<S>(product<S>(columns.adjoint(), y)));
  return (estimate - x(support)).squaredNorm() / static_cast<double>(x.size());
}

template <Number S, Number Working>
Trial solve(const Case<S>& row, const System<Working>& system, const Vector<S>& x,
            const Vector<S>& y, double noise_variance) {
  RecoverOptions options = row.options;
  if (row.stated_noise)
    options.noise_variance = *row.stated_noise * noise_variance * detail::square(row.y_unit);
  const Vector<Working> measured = (row.y_unit * y).template cast<Working>();
  const auto result =
      row.stated_sparsity
          ? recover(system, measured, BernoulliGaussian(*row.stated_sparsity, row.stated_power),
                    options)
          : recover(system, measured, options);
  const double unit = row.y_unit / row.a_unit;
  const double error =
      (result.estimate.template cast<S>() - unit * x).squaredNorm() / static_cast<double>(x.size());
  const double power = unit == 0 ? 1 : unit * unit;
  // The true error is over all entries, so those that A does not see count in the reported one too.
  const double reported = result.unseen > 0 ? double(result.variance.mean()) : result.mse;
  return {error / power, reported / power, 0, result.status, result.method, result.iterations};
}

/// `signals` runs on one matrix, which `seed` draws.
template <Number S>
void run_trials(const Case<S>& row, std::uint64_t seed, int signals, std::vector<Trial>& trials) {
  std::uint64_t stream = 0;
  for (const char letter : row.name) stream = 31 * stream + static_cast<std::uint64_t>(letter);
  Random random(seed, stream);
  Matrix<S> a = random.normal<S>(row.rows, row.cols);
  if (row.matrix) row.matrix(a, random);
  a *= std::sqrt(static_cast<double>(row.cols) / a.squaredNorm());
  const double noise_variance = noise_variance_at(row.snr_db, row.rows, row.cols);

  const auto run_on = [&](const auto& system) {
    for (int done = 0; done < signals;) {
      Matrix<S> x = draw_signal<S>(BernoulliGaussian(row.sparsity).law(), row.cols, random);
      if (x.isZero(0)) continue;
      Matrix<S> noise = random.normal<S>(row.rows, 1);
      if (row.signal) row.signal(x, random);
      if (row.noise) row.noise(noise, random);
      const Vector<S> y = product<S>(a, x) + std::sqrt(noise_variance) * noise;
      trials.push_back(solve<S>(row, system, x, y, noise_variance));
      trials.back().genie = genie_error<S>(a, x, y, noise_variance * row.sparsity);
      ++done;
    }
  };
  if constexpr (!is_complex<S>) {
    if (row.single_precision) return run_on(prepare(a.template cast<float>()));
  }
  run_on(prepare(row.a_unit * a));
}

}  // namespace oamp::robustness
