#pragma once

#include <memory>
#include <utility>

#include <oamp/linear/dense_gram.hpp>
#include <oamp/linear/system.hpp>
#include <oamp/operators/dense.hpp>

namespace oamp::detail {

/// Builds the `Factorisation` of a dense matrix. A tall matrix is first made square.
template <Number S>
class DenseFactoriser {
  using Single = WithPrecision<S, float>;
  using Double = WithPrecision<S, double>;

 public:
  DenseFactoriser(const DenseStorage<S>& a, const PrepareOptions& options)
      : a_(a),
        options_(options),
        tall_(a.rows() > a.cols() ? std::make_shared<const TallReduction<S>>(a) : nullptr),
        working_(tall_ ? tall_->r() : a) {}

  Factorisation<S> factorise() {
    // An error in the Gram matrix only perturbs the filter, never the residual that it is applied
    // to. Single precision is enough while that error is small beside the least eigenvalue.
    if (options_.mixed_precision && working_.large()) {
      constexpr double worst_condition = 2e4;
      const auto reduction = GramReduction<Single>::of(working_);
      if (reduction->smallest() * worst_condition > reduction->largest()) return mixed(reduction);
    }
    return uniform(GramReduction<Double>::of(working_));
  }

 private:
  Factorisation<S> mixed(const std::shared_ptr<const GramReduction<Single>>& reduction) {
    if constexpr (std::same_as<S, Single>) {
      return uniform(reduction);
    } else {
      Operator<S> working = dense_operator(working_);
      auto coarse = options_.many_solves ? rotated<Single>(reduction->q()) : working.coarse();
      return {std::move(working), gram(reduction, false), std::move(coarse), options_.many_solves};
    }
  }

  template <Number Work>
  Factorisation<S> uniform(const std::shared_ptr<const GramReduction<Work>>& reduction) {
    if (options_.many_solves) return {rotated<S>(reduction->q()), gram(reduction, true)};
    // A sweep needs contiguous columns.
    return {dense_operator(working_.column_major()), gram(reduction, false)};
  }

  template <Number Work>
  Cloned<GramSolver<S>> gram(std::shared_ptr<const GramReduction<Work>> reduction, bool rotated) {
    return Cloned<GramSolver<S>>(std::make_unique<DenseGram<S, Work>>(
        std::move(reduction), tall_, rotated, a_.rows(), a_.cols()));
  }

  /// Q^H A, which saves two products with Q in every iteration.
  template <Number Stored, Number Work>
  Operator<S> rotated(const Reflectors<Work>& q) {
    constexpr Index panel = 512;
    const double unit = working_.unit();
    const double kept_unit = std::same_as<Stored, S> ? unit : 1;
    Matrix<Stored> product = allocate<Stored>(working_.rows(), working_.cols());
    Matrix<Work> columns = allocate<Work>(product.rows(), std::min(panel, product.cols()));
    Matrix<Work> scratch;
    for (Index first = 0; first < product.cols(); first += panel) {
      const MatrixRef<Work> part = columns.leftCols(std::min(panel, product.cols() - first));
      working_.template copy_columns<Work>(first, 1 / unit, part);
      q.apply(Form::adjoint, part, scratch);
      Stored* out = product.col(first).data();
      for (Index i = 0; i < part.size(); ++i) {
        out[i] = static_cast<Stored>(columns(i) * static_cast<RealOf<Work>>(kept_unit));
      }
    }
    return Operator<S>(std::make_unique<DenseOperator<S, Stored>>(
        DenseStorage<Stored>::own(std::move(product)), unit / kept_unit));
  }

  DenseStorage<S> a_;
  PrepareOptions options_;
  std::shared_ptr<const TallReduction<S>> tall_;
  DenseStorage<S> working_;
};

template <Number S>
System<S> dense_system(const DenseStorage<S>& a, const PrepareOptions& options) {
  return {dense_operator(a), DenseFactoriser<S>(a, options).factorise()};
}

}  // namespace oamp::detail
