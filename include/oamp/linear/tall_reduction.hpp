#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include <oamp/linear/gram_reduction.hpp>

namespace oamp::detail {

/// A = Q R for a tall matrix. Recursive, so that nearly all the work is in threaded matrix
/// products.
template <Number S>
class HouseholderQr {
 public:
  explicit HouseholderQr(Matrix<S> a)
      : vectors_(std::move(a)),
        r_(allocate<S>(vectors_.cols(), vectors_.cols())),
        tau_(vectors_.cols()),
        scratch_(2 * Reflectors<S>::group, vectors_.cols()) {
    r_.setZero();
    factorise(0, vectors_.cols());
  }

  Matrix<S> take_r() { return std::move(r_); }
  Reflectors<S> take_q() { return {std::move(vectors_), tau_, 0}; }

 private:
  void factorise(Index begin, Index end) {
    while (begin < end) {
      const Index height = vectors_.rows() - begin;
      const Index width = std::clamp<Index>((end - begin) / 2, 1, Reflectors<S>::group);
      if (width > 1) {
        factorise(begin, begin + width);
      } else {
        const Reflection<S> reflection = make_reflection<S>(vectors_.col(begin).tail(height));
        tau_(begin) = reflection.tau;
        r_(begin, begin) = reflection.beta;
        r_.col(begin).head(begin) = vectors_.col(begin).head(begin);
        vectors_.col(begin).head(begin).setZero();
      }
      const auto v = vectors_.block(begin, begin, height, width);
      const Index next = begin + width;
      if (next < end) {
        reflect_block<S>(v, block_factor<S>(v, tau_.segment(begin, width)), Form::adjoint,
                         vectors_.block(begin, next, height, end - next), scratch_);
      }
      begin = next;
    }
  }

  Matrix<S> vectors_;
  Matrix<S> r_;
  Vector<S> tau_;
  Matrix<S> scratch_;
};

/// Replaces a tall A by a square R with A = Q R, and y by Q^H y, which loses nothing about x.
template <Number S>
class TallReduction {
 public:
  struct Scratch {
    Matrix<S> rows;
    Matrix<S> work;
  };

  explicit TallReduction(const DenseStorage<S>& a) : a_(a) {
    // The Gram matrix of a very tall A costs a tenth of its reflections, and no copy of A.
    if (a.rows() >= 3 * a.cols() && reduce_by_gram()) return;
    HouseholderQr<S> qr(a.template columns<S>(0, a.cols(), 1 / a.unit()));
    q_ = qr.take_q();
    Matrix<S> r = qr.take_r();
    r *= static_cast<RealOf<S>>(a.unit());
    r_.emplace(DenseStorage<S>::own(std::move(r)));
  }

  [[nodiscard]] const DenseStorage<S>& r() const { return *r_; }

  /// See `GramSolver::compress`.
  void compress(ConstMatrixRef<S> y, MatrixRef<S> out, VectorRef<double> outside,
                Scratch& scratch) const {
    const Index size = a_.cols();
    scratch.rows = y;
    if (q_) {
      q_->apply(Form::adjoint, scratch.rows, scratch.work);
      out = scratch.rows.topRows(size);
      scratch.rows.topRows(size).setZero();
    } else {
      // Least squares twice. The second pass, on the residual, removes the error of the first.
      scratch.work.resize(2 * size, y.cols());
      const MatrixRef<S> x = scratch.work.topRows(size);
      const MatrixRef<S> projected = scratch.work.bottomRows(size);
      const bool flipped = a_.transposed();
      for (const Update update : {Update::assign, Update::add}) {
        multiply<S>(x, Update::assign, flipped ? Form::conjugate : Form::adjoint, a_.stored(),
                    scratch.rows);
        multiply<S>(projected, Update::assign, Form::adjoint, inverse_, x);
        multiply<S>(x, Update::assign, Form::plain, inverse_, projected);
        multiply<S>(out, update, Form::plain, r_->stored(), x);
        multiply<S>(scratch.rows, Update::subtract, flipped ? Form::transpose : Form::plain,
                    a_.stored(), x);
      }
    }
    for (Index k = 0; k < y.cols(); ++k) outside(k) = energy<S>(scratch.rows.col(k));
  }

 private:
  /// With A^H A = V T V^H and T = B^T B for a bidiagonal B, R is B V^H. False if A is too
  /// ill-conditioned for that.
  bool reduce_by_gram() {
    using Real = RealOf<S>;
    // This reduces the conjugate of A^H A, so V is the conjugate of its Q.
    const auto gram = GramReduction<S>::of(a_.transpose());
    if (!(gram->smallest() > 4 * std::sqrt(epsilon<S>) * gram->largest())) return false;
    const Index size = a_.cols();
    Matrix<S> scratch;
    inverse_.setIdentity(size, size);
    gram->q().apply(Form::plain, inverse_, scratch);
    Matrix<S> r(size, size);
    double above = 0;
    for (Index j = 0; j < size; ++j) {
      const double pivot = std::sqrt(gram->t().diagonal(j) - square(above));
      const double next = gram->t().beside(j) / pivot;
      for (Index i = 0; i < size; ++i) {
        const S entry = inverse_(i, j);
        r(j, i) = Real(pivot) * entry + Real(next) * inverse_(i, std::min(j + 1, size - 1));
        inverse_(i, j) =
            (Eigen::numext::conj(entry) - Real(above) * inverse_(i, std::max<Index>(j - 1, 0))) /
            Real(pivot);
      }
      above = next;
    }
    r_.emplace(DenseStorage<S>::own(std::move(r)));
    return true;
  }

  DenseStorage<S> a_;
  std::optional<DenseStorage<S>> r_;
  std::optional<Reflectors<S>> q_;
  Matrix<S> inverse_;  // of R, if there is no `q_`
};

}  // namespace oamp::detail
