#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include <oamp/denoisers/gaussian_mixture.hpp>
#include <oamp/recovery/candidate.hpp>
#include <oamp/recovery/survey.hpp>
#include <oamp/solvers/solver_base.hpp>

namespace oamp::detail {

/// A denoiser that treats all entries alike, so that its entries can be scaled and dropped.
template <class D, class S>
concept Scalable = Separable<D> && !PositionalDenoiser<D, S>;

/// How the unknowns of an iteration differ from those that a denoiser knows.
struct Adaptation {
  /// Unknown j is `scales(j)` times the denoiser's. Empty for none; only for a `Scalable` one.
  Vector<double> scales = {};
  bool real = false;  ///< The unknowns are complex, but their imaginary parts are known to be zero.
};

/// A denoiser, adapted to the unknowns of an iteration.
template <Number S, Denoiser<S> D>
class ScaledDenoiser {
  static constexpr bool mixture = std::same_as<D, GaussianMixture>;

 public:
  static constexpr bool separable = Separable<D>;
  static constexpr bool finite_alphabet = FiniteAlphabet<D>;
  static constexpr bool takes_real_parts = is_complex<S> && Denoiser<D, RealOf<S>>;

  ScaledDenoiser(D denoiser, std::shared_ptr<const Adaptation> adaptation)
      : denoiser_(std::move(denoiser)), how_(std::move(adaptation)) {
    if (is_complex<S> && how_->real && !takes_real_parts) {
      reject("field is real, but the denoiser takes only complex numbers");
    }
  }

  [[nodiscard]] const D& inner() const { return denoiser_; }
  [[nodiscard]] SignalLaw law() const requires PosteriorMean<D> { return denoiser_.law(); }
  [[nodiscard]] auto mean() const requires Bayesian<D> { return prior_of(denoiser_).mean; }
  [[nodiscard]] double variance() const requires Bayesian<D> {
    return prior_of(denoiser_).variance;
  }

  double denoise(ConstVectorRef<S> r, double variance, VectorRef<S> out, Index offset = 0) {
    if (!scaled() && !how_->real) return denoise_block<S>(denoiser_, r, variance, out, offset);
    return adapted(r, variance, offset, [&]<Number T>(const Vector<T>& in, EntryNoise noise) {
      Vector<T> estimate(in.size());
      const double slopes = denoise_entries<T>(in, noise, estimate, offset);
      for (Index i = 0; i < in.size(); ++i) out(i) = estimate(i) * RealOf<S>(scale(offset + i));
      return slopes * axes<T> / axes<S>;
    });
  }

  void learn(ConstVectorRef<S> r, double variance) requires Learnable<D, S> {
    if (!scaled() && !how_->real) return static_cast<void>(denoiser_.learn(r, variance));
    adapted(r, variance, 0, [&]<Number T>(Vector<T> in, EntryNoise noise) {
      if constexpr (mixture) {
        denoiser_.learn(in, noise);
      } else if constexpr (Learnable<D, T>) {
        // It takes one variance, so each entry's distance from its estimate is scaled to that one.
        const double usual = scaled() ? median_of({how_->scales.begin(), how_->scales.end()}) : 1;
        Vector<T> estimate = in;
        if (scaled()) denoise_entries<T>(in, noise, estimate, 0);
        for (Index i = 0; i < in.size(); ++i) {
          in(i) = estimate(i) + (in(i)-estimate(i)) * RealOf<S>(scale(i) / usual);
        }
        denoiser_.learn(in, noise.variance / square(usual));
      }
    });
  }

  /// The posterior of each entry, in the denoiser's units, from the iteration's last r and its
  /// estimate. For a mixture, `evidence` is minus the divergence from the prior. `stretch` is that
  /// of a generalised solver, and stays in the result.
  Candidate<S> describe(ConstVectorRef<S> r, ConstVectorRef<S> estimate, const Report& report,
                        bool learned, double stretch = 1) {
    if (stretch != 1) {
      Report shrunk = report;
      shrunk.mse /= square(stretch);
      shrunk.input_variance /= square(stretch);
      const auto factor = RealOf<S>(stretch);
      Candidate<S> found = describe(r / factor, estimate / factor, shrunk, learned);
      found.unscale(Vector<double>::Constant(r.size(), 1 / stretch));
      found.report.input_variance = report.input_variance;
      return found;
    }
    Candidate<S> found = Candidate<S>::constant(r.size(), 0, report.mse);
    found.report = report;
    found.mean = estimate;
    found.input = r;
    found.probability = (estimate.array() != S(0)).template cast<double>();
    if (scaled()) found.unscale(how_->scales);
    if constexpr (PosteriorMean<D>) found.model.law = denoiser_.law();
    if constexpr (Bayesian<D>) {
      if (report.iterations == 0 || report.status == Status::diverged) return found;
      adapted(r, report.input_variance, 0, [&]<Number T>(const Vector<T>& in, EntryNoise noise) {
        refine<T>(in, noise, learned ? threshold::resolved_ratio : 0, found);
      });
    }
    return found;
  }

 private:
  [[nodiscard]] bool scaled() const { return how_->scales.size() > 0; }
  [[nodiscard]] double scale(Index j) const { return scaled() ? how_->scales(j) : 1; }

  /// Calls `work` with r and its noise as the denoiser sees them.
  template <std::copy_constructible Work>
  auto adapted(Vector<S> r, double variance, Index offset, Work work) const {
    for (Index i = 0; scaled() && i < r.size(); ++i) r(i) /= RealOf<S>(scale(offset + i));
    const double* scales = scaled() ? &how_->scales(offset) : nullptr;
    if constexpr (takes_real_parts) {
      if (how_->real) return work(Vector<RealOf<S>>(r.real()), {variance / 2, scales});
    }
    return work(std::move(r), {variance, scales});
  }

  /// A mixture takes a variance for each entry; any other denoiser takes one entry at a time.
  template <Number T>
  double denoise_entries(ConstVectorRef<T> r, EntryNoise noise, VectorRef<T> out, Index offset) {
    if constexpr (mixture) return denoiser_.denoise(r, noise, out);
    if (!scaled()) return denoise_block<T>(denoiser_, r, noise.variance, out, offset);
    double slopes = 0;
    for (Index i = 0; i < r.size(); ++i) {
      slopes += denoise_block<T>(denoiser_, r.segment(i, 1), noise.at(i), out.segment(i, 1), i);
    }
    return slopes;
  }

  template <Number T>
  void refine(const Vector<T>& r, EntryNoise noise, double resolution, Candidate<S>& found) {
    const auto take = [&](const Posterior<T>& posterior, Index first) {
      const Index size = posterior.mean.size();
      found.probability.segment(first, size) =
          posterior.nonzero_probability.template cast<double>();
      // Variances can be too small for float, where the estimate is not.
      if (posterior.variance.maxCoeff() > 0)
        found.variance.segment(first, size) = posterior.variance.template cast<double>();
    };
    if constexpr (PosteriorMean<D> && Scalable<D, S>) {
      GaussianMixture law(denoiser_.law());
      const Posterior<T> posterior = law.posterior(r, noise, resolution);
      take(posterior, 0);
      found.evidence = mixture ? law.learn(r, noise) : 0;
      for (Index j = 0; mixture && j < r.size(); ++j) {
        const double distance = std::norm(r(j) - posterior.mean(j)) + found.variance(j);
        found.evidence += 0.5 * axes<T> * (distance / noise.at(j) + std::log(noise.at(j)));
      }
      // The members of a cluster share the error of its learned mean, which is that of one r.
      const auto& parts = law.components();
      const double share = double(std::count_if(parts.begin(), parts.end(),
                                                [&](const auto& part) {
                                                  return resolution > 0 && part.mean != 0.0;
                                                })) /
                           (found.probability.sum() + 1);
      for (Index j = 0; j < r.size() && share > 0; ++j) {
        found.variance(j) += share * found.probability(j) * noise.at(j);
      }
    } else if constexpr (requires { denoiser_.posterior(r, 1.0, resolution); }) {
      const Index length = scaled() ? 1 : r.size();
      for (Index j = 0; j < r.size(); j += length) {
        take(denoiser_.posterior(Vector<T>(r.segment(j, length)), noise.at(j), resolution), j);
      }
    } else {
      Vector<T> one(1);
      for (Index j = 0; j < r.size(); ++j) {
        if constexpr (Separable<D>) {
          found.variance(j) =
              noise.at(j) * denoise_block<T>(denoiser_, r.segment(j, 1), noise.at(j), one, j);
        }
        const double power = std::norm(found.mean(j));
        found.probability(j) = power > threshold::resolved_ratio * found.variance(j) ? 1 : 0;
      }
    }
    found.report.mse = found.variance.mean();
  }

  D denoiser_;
  std::shared_ptr<const Adaptation> how_;
};

/// A learned prior can shrink to nothing, and then claims no error at all. But r hides any signal
/// within the chance spread of its own power, which counts as far as the signal was not found.
template <Number S>
void count_hidden_power(Candidate<S>& found, double input_variance) {
  if (!(found.report.mse < infinity)) return;
  const double power = found.power();
  const double unfound = power > 0 ? found.report.mse / (found.report.mse + power) : 1;
  const double spread = input_variance * std::sqrt(ratio(2, axes<S> * found.mean.size()));
  found.variance.array() += square(unfound) * spread;
  found.report.mse = found.variance.mean();
}

/// A signal like the one that was found, for a simulated problem. It has its large entries where
/// the estimate has, but in another order, so that it does not share the solver's mistakes, such as
/// equal shares for equal columns.
template <Number S, Denoiser<S> D>
Vector<S> signal_like(const D& denoiser, const Vector<S>& estimate, Random& random) {
  Vector<S> x = estimate;
  if constexpr (Prior<D, S>) draw_from<S>(denoiser, x, random);
  if constexpr (Scalable<D, S>) {
    const auto by_size = [](const Vector<S>& values) {
      std::vector<Index> order = Selection::all(values.size()).kept;
      std::sort(order.begin(), order.end(),
                [&](Index i, Index j) { return std::norm(values(i)) > std::norm(values(j)); });
      return order;
    };
    const std::vector<Index> from = by_size(x);
    std::vector<Index> to = by_size(estimate);
    const Vector<S> drawn = x;
    const Index nonzeros = (drawn.array() != S(0)).count();
    for (Index i = 1; i < nonzeros; ++i) {
      std::swap(to[std::size_t(i)], to[std::size_t(random.below(i + 1))]);
    }
    for (std::size_t i = 0; i < to.size(); ++i) x(to[i]) = drawn(from[i]);
  }
  return x;
}

}  // namespace oamp::detail
