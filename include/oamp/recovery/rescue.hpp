#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/learning/support_sampler.hpp>
#include <oamp/recovery/attempt.hpp>

namespace oamp::detail {

/// The linear MMSE estimate, tuned by maximum likelihood, and its model.
template <Number S>
std::pair<Answer<S>, GaussianFit> linear_answer(const System<S>& system, ConstVectorRef<S> y) {
  using Reals = Vector<RealOf<S>>;
  LinearFit<S> linear(system, y);
  const GaussianFit fit = linear.fit(0, 1.5, 16);
  const Vector<S> x = linear.estimate(fit.noise_variance / fit.signal_variance, false);
  Answer<S> answer{
      {Status::converged, 1, fit.mse, fit.mse, fit.noise_variance},
      {Method::linear, SignalLaw({{1, 0, fit.signal_variance}})},
      {x, Reals::Constant(x.size(), static_cast<RealOf<S>>(fit.mse)), Reals::Ones(x.size())},
      x};
  answer.admit_error(fit.plausible_mse / 4);
  return {std::move(answer), fit};
}

/// For coherent matrices: samples the support from two starts, and answers with the chains, or with
/// the linear estimate if that explains y better.
template <Number S>
class Rescue {
  using Wide = WithPrecision<S, double>;
  using Chain = ChainSummary<Wide>;

 public:
  /// The N x N Gram matrix must fit in memory, and so must A.
  static bool affordable(const System<S>& system) {
    return system.cols() <= 8192 && system.rows() * system.cols() <= Index{1} << 26U;
  }

  explicit Rescue(const System<S>& system) : system_(system) {
    Operator<S> op = system.op();
    matrix_ = materialise(op).template columns<Wide>(0, op.cols(), 1);
    equations_.gram.resize(op.cols(), op.cols());
    multiply<Wide>(equations_.gram, Update::assign, Form::adjoint, matrix_, matrix_);
    equations_.rows = op.rows();
  }

  /// `earlier` is OAMP's answer, from which one chain starts.
  Answer<S> solve(ConstVectorRef<S> y, const Answer<S>& earlier,
                  std::optional<double> fixed_noise) {
    const Vector<Wide> wide = y.template cast<Wide>();
    equations_.correlation.resize(matrix_.cols());
    multiply<Wide>(equations_.correlation, Update::assign, Form::adjoint, matrix_, wide);
    equations_.energy = wide.squaredNorm();

    std::vector<Chain> chains = sample(equations_, earlier, fixed_noise);
    // Columns in different units may have coefficients in the opposite ones. The evidence decides.
    const Vector<double> norms = equations_.gram.diagonal().real().cwiseSqrt();
    const Vector<double> units = (norms.array() > 0).select(norms.mean() / norms.array(), 1.0);
    if (units.maxCoeff() > 10 * units.minCoeff()) {
      std::vector<Chain> others = sample_in_units(units, earlier, fixed_noise);
      if (others.front().log_evidence > chains.front().log_evidence + 3) chains = std::move(others);
    }

    auto [linear, fit] = linear_answer(system_, y);
    Answer<S> answer =
        chains.front().log_evidence > fit.log_evidence ? combine(chains) : std::move(linear);
    if (answer.found_nothing()) answer.admit_error(fit.plausible_mse / 4);
    if (!chains.front().complete) answer.report.status = Status::unreliable;
    answer.report.iterations = earlier.report.iterations;
    return answer;
  }

 private:
  /// One chain from OAMP's support and one from nothing; the likelier comes first.
  static std::vector<Chain> sample(const NormalEquations<Wide>& equations, const Answer<S>& earlier,
                                   std::optional<double> fixed_noise) {
    std::vector<Index> support;
    for (Index j = 0; j < equations.gram.rows(); ++j) {
      const bool clear =
          Eigen::numext::abs2(earlier.posterior.mean(j)) > 9 * earlier.posterior.variance(j);
      if (clear && earlier.report.status != Status::diverged) support.push_back(j);
    }
    const double power = equations.energy / static_cast<double>(equations.rows);
    const double noise =
        support.empty() ? power : std::min(10 * earlier.report.noise_variance, power);
    std::vector<Chain> chains(2);
    for_each_block(2, 1, workers_for(equations.gram.size(), 1024) > 1 ? 2 : 1, [&](Block chain) {
      SupportSampler<Wide> sampler(equations, fixed_noise,
                                   Random(0, static_cast<std::uint64_t>(chain.offset)));
      chains[static_cast<std::size_t>(chain.offset)] =
          chain.offset == 0 ? sampler.run(support, noise) : sampler.run({}, power);
    });
    if (!(chains[0].log_evidence >= chains[1].log_evidence)) std::swap(chains[0], chains[1]);
    return chains;
  }

  /// The same for x = units * (entries with one common prior).
  std::vector<Chain> sample_in_units(const Vector<double>& units, const Answer<S>& earlier,
                                     std::optional<double> fixed_noise) const {
    NormalEquations<Wide> scaled = equations_;
    const auto rescale = [&](auto&& vector) {
      for (Index j = 0; j < units.size(); ++j) vector(j) *= units(j);
    };
    rescale(scaled.correlation);
    for (Index j = 0; j < units.size(); ++j) rescale(scaled.gram.col(j) *= units(j));
    std::vector<Chain> chains = sample(scaled, earlier, fixed_noise);
    for (Chain& chain : chains) {
      rescale(chain.posterior.mean);
      chain.posterior.variance.array() *= units.array().square();
      for (Vector<Wide>& draw : chain.draws) rescale(draw);
    }
    return chains;
  }

  /// Pools the chains, unless the second is stuck somewhere far less likely.
  Answer<S> combine(std::vector<Chain>& chains) const {
    const bool pooled = chains[1].log_evidence > chains[0].log_evidence - 5;
    const Posterior<Wide>& first = chains[0].posterior;
    const Posterior<Wide>& second = chains[pooled ? 1 : 0].posterior;
    const Vector<Wide> mean = (first.mean + second.mean) / 2;
    const Vector<double> variance =
        (first.variance + second.variance) / 2 + (first.mean - mean).cwiseAbs2();
    const Vector<double> probability = (first.nonzero_probability + second.nonzero_probability) / 2;

    // A posterior mean square is no guide to the error if it comes from rare, distant supports.
    std::size_t draws = 0;
    std::size_t distant = 0;
    for (std::size_t c = 0; c < (pooled ? 2U : 1U); ++c) {
      draws += chains[c].draws.size();
      for (const Vector<Wide>& draw : chains[c].draws) {
        distant += (draw - mean).squaredNorm() < 8 * variance.sum() ? 0U : 1U;
      }
    }
    // Only with many more rows than columns does a chain see every support that matters. Otherwise
    // one distant draw hints at others that it never reached.
    const bool steady = distant <= (system_.rows() >= 2 * system_.cols() ? draws / 100 : 0);

    const Chain& best = chains[0];

    return {{steady && pooled ? Status::converged : Status::unreliable, 0, variance.mean(),
             variance.mean(), best.noise_variance},
            {Method::support_sampling,
             BernoulliGaussian(best.sparsity, best.sparsity * best.active_variance).law()},
            {mean.template cast<S>(), variance.cast<RealOf<S>>(), probability.cast<RealOf<S>>()},
            mean.template cast<S>()};
  }

  const System<S>& system_;
  Matrix<Wide> matrix_;
  NormalEquations<Wide> equations_;
};

}  // namespace oamp::detail
