#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <oamp/operators/sampling.hpp>

namespace oamp {

/// Multiplies each entry by its own factor.
template <Number S = double>
class Diagonal {
 public:
  using Scalar = S;

  explicit Diagonal(Vector<S> factors)
      : factors_(std::make_shared<const Vector<S>>(std::move(factors))) {
    detail::require_count("the number of factors", factors_->size());
    detail::require_finite<S>("factors", *factors_);
  }

  [[nodiscard]] Index rows() const { return factors_->size(); }
  [[nodiscard]] Index cols() const { return factors_->size(); }
  [[nodiscard]] const Vector<S>& factors() const { return *factors_; }

  /// y = A x.
  void apply(ConstVectorRef<S> x, VectorRef<S> y) const {
    detail::require_product_sizes(*this, x.size(), y.size());
    y = factors_->cwiseProduct(x);
  }

  /// x = A^H y.
  void apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x) const {
    detail::require_product_sizes(*this, x.size(), y.size());
    x = factors_->conjugate().cwiseProduct(y);
  }

 private:
  std::shared_ptr<const Vector<S>> factors_;
};

/// Flips the sign of each entry with probability 1/2. It is orthogonal.
template <Number S = double>
class RandomSigns : public Diagonal<S> {
 public:
  RandomSigns(Index size, std::uint64_t seed) : Diagonal<S>(draw(size, seed)) {}

  /// See `TightFrame`.
  static double frame_bound() { return 1; }

 private:
  static Vector<S> draw(Index size, std::uint64_t seed) {
    Random random(seed, detail::sensing_stream + 1);
    return random_signs(size, random).cast<RealOf<S>>();
  }
};

}  // namespace oamp
