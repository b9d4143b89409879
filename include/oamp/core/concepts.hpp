#pragma once

#include <concepts>

#include <oamp/core/random.hpp>
#include <oamp/core/signal_law.hpp>
#include <oamp/core/types.hpp>

namespace oamp {

/// An M x N matrix given by its products, which write into the caller's storage:
///
///     struct Doubling {
///       using Scalar = double;
///       Index rows() const { return 8; }
///       Index cols() const { return 8; }
///       void apply(ConstVectorRef<double> x, VectorRef<double> y) const { y = 2 * x; }
///       void apply_adjoint(ConstVectorRef<double> y, VectorRef<double> x) const { x = 2 * y; }
///     };
///
/// Every iterator works on its own copy, so the products may be non-const and keep scratch.
template <class A>
concept LinearOperator = Number<typename A::Scalar> && std::copy_constructible<A> &&
    requires(A op, ConstVectorRef<typename A::Scalar> in, VectorRef<typename A::Scalar> out) {
  { op.rows() } -> std::convertible_to<Index>;
  { op.cols() } -> std::convertible_to<Index>;
  op.apply(in, out);
  op.apply_adjoint(in, out);
};

/// An operator with A A^H = `frame_bound()` I, whose linear stage needs no solve.
template <class A>
concept TightFrame = LinearOperator<A> && requires(const A op) {
  { op.frame_bound() } -> std::convertible_to<double>;
};

/// An operator that is faster with its rows in another order. Row i of `reordered()` is row
/// `row_order()[i]` of the operator itself. Solvers permute y once and never reorder again.
template <class A>
concept ReorderableOperator = LinearOperator<A> && requires(const A op) {
  { op.reordered() } -> LinearOperator;
  { op.row_order()[0] } -> std::convertible_to<Index>;
};

/// The f of a linear estimator A^H f(A A^H), before the de-correlation (14) scales it:
///
///     struct Ridge {
///       double response(double eigenvalue, double error_variance, double noise_variance) const {
///         return 1 / (eigenvalue + 0.1);
///       }
///     };
template <class E>
concept LinearEstimator = std::copy_constructible<E> && requires(const E estimator, double value) {
  { estimator.response(value, value, value) } -> std::convertible_to<double>;
};

/// An estimator whose response is proportional to 1 / (eigenvalue + shift). It runs on shifted
/// solves, where any other needs eigenvectors. An infinite shift is the matched filter.
template <class E>
concept ShiftedEstimator = LinearEstimator<E> && requires(const E estimator, double variance) {
  { estimator.shift(variance, variance) } -> std::convertible_to<double>;
};

/// Estimates x from r = x + noise of a given variance, and returns the sum over the entries of
/// d out / d r (for complex data the Wirtinger derivative, half the real divergence):
///
///     struct Shrink {
///       static constexpr bool separable = true;
///       double denoise(ConstVectorRef<double> r, double variance, VectorRef<double> out) const {
///         out = r / (1 + variance);
///         return double(r.size()) / (1 + variance);
///       }
///     };
template <class D, class S>
concept Denoiser = Number<S> && std::copy_constructible<D> &&
    requires(D denoiser, ConstVectorRef<S> r, double variance, VectorRef<S> out) {
  { denoiser.denoise(r, variance, out) } -> std::convertible_to<double>;
};

/// A denoiser that treats each entry alone. It is called on blocks, from several threads at once.
template <class D>
concept Separable = D::separable;

/// A separable denoiser that varies by entry, and so takes the position of the block in x.
template <class D, class S>
concept PositionalDenoiser = Separable<D> && Denoiser<D, S> &&
    requires(D denoiser, ConstVectorRef<S> r, double variance, VectorRef<S> out, Index offset) {
  { denoiser.denoise(r, variance, out, offset) } -> std::convertible_to<double>;
};

/// A denoiser that returns E[x | r] under its `law()`; variance times slope is then var[x | r].
template <class D>
concept PosteriorMean = requires(const D denoiser) {
  { denoiser.law() } -> std::convertible_to<SignalLaw>;
};

/// A denoiser that returns E[x | r] under a law that need not be a mixture. It knows the mean and
/// the variance of one entry.
template <class D>
concept Bayesian = PosteriorMean<D> || requires(const D denoiser) {
  { denoiser.mean() } -> std::convertible_to<std::complex<double>>;
  { denoiser.variance() } -> std::convertible_to<double>;
};

/// A posterior mean whose signals can be simulated, from its `law()` or by its own `draw`:
///
///     struct Binary {  // 0 or 1
///       static constexpr bool separable = true;
///       double mean() const { return 0.5; }
///       double variance() const { return 0.25; }
///       void draw(VectorRef<double> x, Random& random) const {
///         for (double& entry : x) entry = random.uniform() < 0.5;
///       }
///       double denoise(ConstVectorRef<double> r, double variance, VectorRef<double> out) const {
///         out = 1 / (1 + ((0.5 - r.array()) / variance).exp());
///         return (out.array() * (1 - out.array())).sum() / variance;
///       }
///     };
template <class D, class S>
concept Prior = Denoiser<D, S> && Bayesian<D> &&
    (PosteriorMean<D> ||
     requires(const D prior, VectorRef<S> x, Random& random) { prior.draw(x, random); });

/// A denoiser that can fit its own prior to r = x + noise of a given variance, one step a call.
template <class D, class S>
concept Learnable = Denoiser<D, S> && requires(D denoiser, ConstVectorRef<S> r, double variance) {
  denoiser.learn(r, variance);
};

/// A separable denoiser that commutes with a change of sign or phase, so that state evolution
/// need integrate only over |r|.
template <class D>
concept PhaseEquivariant = Separable<D> && D::phase_equivariant;

}  // namespace oamp
