#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include <oamp/core/concepts.hpp>
#include <oamp/core/errors.hpp>
#include <oamp/core/memory.hpp>
#include <oamp/core/norms.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/core/random.hpp>
#include <oamp/core/ranks.hpp>

namespace oamp {

/// One pass over the columns of A. For each block of columns in turn: input = base + A^H weights;
/// `kernel` fills that block of `estimate`; the block's share of A estimate is added to column 0
/// of `images`, and its share of A input to column 1 if there is one.
template <Number S>
struct Sweep {
  const S* weights;
  const S* base;
  S* input;
  const S* estimate;
  Eigen::Map<Matrix<S>> images;
  FunctionRef<void(Block)> kernel;
  int workers;  ///< The most threads that may call `kernel`.

  /// No block is longer than this.
  static constexpr Index max_block = 512;
};

namespace detail {

template <Number S>
class DenseStorage;

/// Takes the row, the column and the value of a stored entry.
template <Number S>
using EntryVisitor = FunctionRef<void(Index, Index, S)>;

/// What stands behind an `Operator`. Clones share the matrix and own their scratch.
template <Number S>
class OperatorModel {
 public:
  OperatorModel() = default;
  OperatorModel(const OperatorModel&) = default;
  OperatorModel& operator=(const OperatorModel&) = delete;
  virtual ~OperatorModel() = default;

  [[nodiscard]] virtual std::unique_ptr<OperatorModel> clone() const = 0;
  [[nodiscard]] virtual Index rows() const = 0;
  [[nodiscard]] virtual Index cols() const = 0;
  virtual void require_same_on_ranks(const char* /*name*/, Describe /*describe*/) const {}
  virtual void apply(ConstMatrixRef<S> x, MatrixRef<S> y) = 0;
  virtual void apply_adjoint(ConstMatrixRef<S> y, MatrixRef<S> x) = 0;
  virtual double squared_norm() {
    // Exact for a few rows; otherwise Hutchinson's estimate from random signs.
    constexpr Index most_probes = 32;
    const bool exact = rows() <= most_probes;
    const Index probes = std::min(rows(), most_probes);
    Random random(0);
    Vector<S> probe(rows());
    Vector<S> image(cols());
    double sum = 0;
    for (Index p = 0; p < probes; ++p) {
      for (Index i = 0; i < rows(); ++i) {
        probe(i) = static_cast<RealOf<S>>(exact ? static_cast<double>(i == p) : random.sign());
      }
      apply_adjoint(probe, image);
      sum += energy<S>(image);
    }
    return exact ? sum : sum / static_cast<double>(probes);
  }
  virtual bool sweep(const Sweep<S>& /*sweep*/) { return false; }
  [[nodiscard]] virtual std::unique_ptr<OperatorModel> coarse() const { return nullptr; }
  /// The matrix itself, if it is stored densely.
  [[nodiscard]] virtual const DenseStorage<S>* dense() const { return nullptr; }
  /// How many entries it has, if it is stored sparsely, and each of them.
  [[nodiscard]] virtual std::optional<Index> sparse_entries() const { return std::nullopt; }
  virtual void for_each_entry(EntryVisitor<S> /*visit*/) const {}
};

/// Any `LinearOperator` as a model.
template <LinearOperator A>
class WrappedOperator final : public OperatorModel<typename A::Scalar> {
  using S = typename A::Scalar;

 public:
  explicit WrappedOperator(A op) : op_(std::move(op)), rows_(op_.rows()), cols_(op_.cols()) {
    require_count("the operator's rows()", rows_);
    require_count("the operator's cols()", cols_);
  }

  [[nodiscard]] std::unique_ptr<OperatorModel<S>> clone() const override {
    return std::make_unique<WrappedOperator>(*this);
  }
  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] Index cols() const override { return cols_; }

  void require_same_on_ranks(const char* name, Describe describe) const override {
    detail::require_same_on_ranks(op_, name, describe);
  }

  void apply(ConstMatrixRef<S> x, MatrixRef<S> y) override {
    for (Index k = 0; k < x.cols(); ++k) {
      VectorRef<S> out = y.col(k);
      op_.apply(Eigen::Ref<const Vector<S>>(x.col(k)), out);
    }
  }

  void apply_adjoint(ConstMatrixRef<S> y, MatrixRef<S> x) override {
    for (Index k = 0; k < y.cols(); ++k) {
      VectorRef<S> out = x.col(k);
      op_.apply_adjoint(Eigen::Ref<const Vector<S>>(y.col(k)), out);
    }
  }

  double squared_norm() override {
    if constexpr (TightFrame<A>) {
      return op_.frame_bound() * static_cast<double>(rows_);
    } else {
      return OperatorModel<S>::squared_norm();
    }
  }

 private:
  A op_;
  Index rows_;
  Index cols_;
};

}  // namespace detail

/// Any matrix or operator behind one type, which is what the solvers hold. Products take any
/// number of columns. A copy shares the matrix and owns its scratch: use one for each thread.
template <Number S>
class Operator {
 public:
  using Scalar = S;

  /// Used by `as_operator`.
  explicit Operator(std::unique_ptr<detail::OperatorModel<S>> model) : model_(std::move(model)) {}

  [[nodiscard]] Index rows() const { return model_->rows(); }
  [[nodiscard]] Index cols() const { return model_->cols(); }

  /// See core/ranks.hpp.
  void require_same_on_ranks(const char* name, detail::Describe describe) const {
    model_->require_same_on_ranks(name, describe);
  }

  /// y = A x.
  void apply(ConstMatrixRef<S> x, MatrixRef<S> y) {
    require_shapes(x.rows(), y.rows(), x.cols(), y.cols());
    model_->apply(x, y);
  }

  /// x = A^H y.
  void apply_adjoint(ConstMatrixRef<S> y, MatrixRef<S> x) {
    require_shapes(x.rows(), y.rows(), x.cols(), y.cols());
    model_->apply_adjoint(y, x);
  }

  /// tr(A^H A). For an operator known only by its products, an estimate from seeded probes.
  double squared_norm() { return model_->squared_norm(); }

  /// Runs `pass` while reading A once, or returns false if this operator cannot.
  bool sweep(const Sweep<S>& pass) { return model_->sweep(pass); }

  /// A new single-precision copy, where its products would be faster.
  [[nodiscard]] std::optional<Operator> coarse() const {
    auto copy = model_->coarse();
    return copy ? std::optional<Operator>(Operator(std::move(copy))) : std::nullopt;
  }

  /// For `recover`, which reads a stored matrix directly.
  [[nodiscard]] const detail::OperatorModel<S>& model() const { return *model_; }

 private:
  void require_shapes(Index x_rows, Index y_rows, Index x_cols, Index y_cols) const {
    detail::require_size("the number of rows of x", x_rows, cols());
    detail::require_size("the number of rows of y", y_rows, rows());
    detail::require_size("the number of columns of y", y_cols, x_cols);
  }

  detail::Cloned<detail::OperatorModel<S>> model_;
};

namespace detail {

/// out = base + A^H weights, and image = A out, reading A once if it can `sweep`.
template <Number S>
void adjoint_then_apply(Operator<S>& op, ConstVectorRef<S> weights, ConstVectorRef<S> base,
                        VectorRef<S> out, VectorRef<S> image) {
  const auto keep = [](Block /*block*/) {};
  if (op.sweep({weights.data(), base.data(), out.data(), out.data(),
                Matrix<S>::Map(image.data(), image.size(), 1), keep, available_workers()})) {
    return;
  }
  op.apply_adjoint(weights, out);
  out += base;
  op.apply(out, image);
}

}  // namespace detail

/// The `Operator` for a `LinearOperator`, which it copies.
template <LinearOperator A>
Operator<typename A::Scalar> as_operator(A op) {
  if constexpr (std::same_as<A, Operator<typename A::Scalar>>) {
    return op;
  } else {
    return Operator<typename A::Scalar>(
        std::make_unique<detail::WrappedOperator<A>>(std::move(op)));
  }
}

}  // namespace oamp
