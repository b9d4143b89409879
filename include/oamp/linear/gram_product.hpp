#pragma once

#include <utility>

#include <oamp/operators/operator.hpp>

namespace oamp::detail {

/// Re(a^H b), for vectors of about unit size.
template <Number S>
double real_dot(ConstVectorRef<S> a, ConstVectorRef<S> b) {
  return (reals(a.data(), a.size()) * reals(b.data(), b.size())).sum();
}

/// Products with A A^H, which read A once if the operator can `sweep`, or with A^H A.
template <Number S>
class GramProduct {
 public:
  explicit GramProduct(Operator<S> op)
      : op_(std::move(op)), zeros_(Vector<S>::Zero(op_.cols())), between_(op_.cols()) {}

  [[nodiscard]] Index rows() const { return op_.rows(); }
  [[nodiscard]] Index cols() const { return op_.cols(); }

  /// out = A A^H in.
  void outer(ConstVectorRef<S> in, VectorRef<S> out) {
    adjoint_then_apply<S>(op_, in, zeros_, between_, out);
  }

  /// out = the smaller of the two Gram matrices times `in`. `room` has M entries.
  void smaller(ConstVectorRef<S> in, VectorRef<S> out, VectorRef<S> room) {
    if (rows() <= cols()) return outer(in, out);
    op_.apply(in, room);
    op_.apply_adjoint(room, out);
  }

 private:
  Operator<S> op_;
  Vector<S> zeros_;
  Vector<S> between_;
};

}  // namespace oamp::detail
