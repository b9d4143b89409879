#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <oamp/detection/lanes/algebra.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>

namespace oamp::detail::mimo {

/// Solves with G + shift I for many shifts. Householder reflections reduce the Gram matrix once to
/// G = Q T Q^H with T tridiagonal; after that a shift costs O(n) and a solve O(n^2).
template <std::floating_point Real>
class ShiftedSolver {
  using L = Lanes<Real>;
  using C = ComplexLanes<Real>;

 public:
  /// Sums over the eigenvalues e of G.
  struct Traces {
    L inverse;  ///< 1 / (e + shift)
    L fit;      ///< e / (e + shift)
  };

  /// Reduces the Gram matrix, unless it is the last one, and takes the matched filter's output.
  void prepare(const NormalEquations<Real>& equations) {
    if (version_ != equations.version()) {
      version_ = equations.version();
      reduced_ = equations.gram();
      below_.resize(size());
      inverse_pivots_.resize(size());
      work_.resize(size());
      for (std::size_t k = 0; k < reflections(); ++k) reduce_column(k);
      if (size() > 1) below_[size() - 2] = reduced_.column(size() - 2)[size() - 1];
    }
    matched_ = equations.matched();
    reflect<false>(matched_.data());
  }

  /// Factors T + shift I. The traces follow from the pivots d and their derivatives d' in the
  /// shift, as sums of d' / d and (d - shift d') / d; the recurrence for the latter never forms
  /// that difference, which would cancel when the shift is large.
  Traces factor(const L& shift) {
    Traces traces;
    L eliminated;  // |below|^2 over the previous pivot
    L slope;       // the previous d' / d
    for (std::size_t i = 0; i < size(); ++i) {
      const L rest = reduced_.diagonal(i) - eliminated;
      const L inverse = Real(1) / max(rest + shift, shift);
      const L growth = eliminated * slope;
      slope = (Real(1) + growth) * inverse;
      traces.inverse += slope;
      traces.fit.add_product(rest - shift * growth, inverse);
      inverse_pivots_[i] = inverse;
      eliminated = squared_magnitude(below_[i]) * inverse;
    }
    return traces;
  }

  /// log det(I + G / shift), for the shift last factored.
  [[nodiscard]] L log_determinant(const L& shift) const {
    L sum;
    for (const L& inverse_pivot : inverse_pivots_) sum -= log(shift * inverse_pivot);
    return sum;
  }

  /// Replaces s by (G + shift I)^-1 (H^H y - G s), for the shift last factored.
  [[gnu::flatten]] void correction(C* s) {
    const std::size_t n = size();
    C* forward = work_.data();
    reflect<false>(s);
    for (std::size_t i = 0; i < n; ++i) {
      C excess = plus_product(negated(matched_[i]), s[i], {reduced_.diagonal(i), Real(0)});
      if (i + 1 < n) excess = plus_product(excess, s[i + 1], conjugate(below_[i]));
      if (i > 0) {
        excess = plus_product(excess, s[i - 1], below_[i - 1]);
        excess = plus_product(excess, forward[i - 1], below_[i - 1]);
      }
      forward[i] = scaled(excess, -inverse_pivots_[i]);
    }
    s[n - 1] = forward[n - 1];
    for (std::size_t i = n - 1; i-- > 0;) {
      s[i] = plus_product(forward[i], s[i + 1], scaled(conjugate(below_[i]), -inverse_pivots_[i]));
    }
    reflect<true>(s);
  }

 private:
  [[nodiscard]] std::size_t size() const { return reduced_.size(); }
  [[nodiscard]] std::size_t reflections() const { return size() > 2 ? size() - 2 : 0; }

  /// Finds the reflection I - u u^H that clears column k below T, keeps u in that column, and
  /// applies it to both sides of the rest.
  [[gnu::flatten]] void reduce_column(std::size_t k) {
    const std::size_t n = size();
    C* u = reduced_.column(k);
    L energy;
    for (std::size_t i = k + 1; i < n; ++i) energy += squared_magnitude(u[i]);
    const L norm = sqrt(energy);
    const L head_energy = squared_magnitude(u[k + 1]);
    const L head = sqrt(head_energy);
    const C phase = {if_less(head_energy, negligible<Real>, Real(1), u[k + 1][0] / head),
                     if_less(head_energy, negligible<Real>, Real(0), u[k + 1][1] / head)};
    below_[k] = scaled(phase, -norm);
    u[k + 1] = scaled(phase, head + norm);
    const L gain = if_less(energy, negligible<Real>, Real(0), Real(1) / sqrt(energy + norm * head));
    for (std::size_t i = k + 1; i < n; ++i) u[i] = scaled(u[i], gain);

    // A += u w^H + w u^H, with w = (u^H A u / 2) u - A u.
    C* w = work_.data();
    reduced_.multiply(k + 1, u, w);
    InnerProduct<Real> quadratic;
    for (std::size_t i = k + 1; i < n; ++i) quadratic.add(u[i], w[i]);
    const L half = Real(0.5) * quadratic.value()[0];
    for (std::size_t i = k + 1; i < n; ++i) {
      w[i] = {half * u[i][0] - w[i][0], half * u[i][1] - w[i][1]};
    }
    for (std::size_t j = k + 1; j < n; ++j) {
      C* column = reduced_.column(j);
      const C u_j = conjugate(u[j]);
      const C w_j = conjugate(w[j]);
      for (std::size_t i = j; i < n; ++i) {
        store(column[i],
              plus_product(plus_product(held(column[i]), held(u[i]), w_j), held(w[i]), u_j));
      }
    }
  }

  /// x = Q^H x, or Q x if `Backwards`. Each pass applies one reflection and finds the inner
  /// product for the next, whose sums would otherwise wait for each other.
  template <bool Backwards>
  [[gnu::flatten]] void reflect(C* x) const {
    const std::size_t n = size();
    const std::size_t count = reflections();
    if (count == 0) return;
    std::size_t k = Backwards ? count - 1 : 0;
    const C* u = reduced_.column(k);
    InnerProduct<Real> product;
    for (std::size_t i = k + 1; i < n; ++i) product.add(u[i], x[i]);
    for (std::size_t done = 1; done < count; ++done) {
      const C factor = negated(std::exchange(product, {}).value());
      k = Backwards ? k - 1 : k + 1;
      const C* next = reduced_.column(k);
      // The longer of the two reflections has one more entry.
      if (Backwards) product.add(next[k + 1], x[k + 1]);
      if (!Backwards) x[k] = plus_product(x[k], u[k], factor);
      for (std::size_t i = Backwards ? k + 2 : k + 1; i < n; ++i) {
        const C entry = plus_product(held(x[i]), held(u[i]), factor);
        product.add(held(next[i]), entry);
        store(x[i], entry);
      }
      u = next;
    }
    const C factor = negated(product.value());
    for (std::size_t i = k + 1; i < n; ++i) x[i] = plus_product(x[i], u[i], factor);
  }

  std::uint64_t version_ = 0;
  /// The diagonal of T, with the reflections under it.
  HermitianLanes<Real> reduced_;
  /// T(i + 1, i).
  std::vector<C> below_;
  std::vector<C> matched_, work_;
  std::vector<L> inverse_pivots_;
};

}  // namespace oamp::detail::mimo
