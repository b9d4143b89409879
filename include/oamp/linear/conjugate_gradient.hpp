#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include <oamp/linear/gram_solver.hpp>
#include <oamp/linear/lanczos.hpp>

namespace oamp::detail {

/// The Gram solver that needs only products: conjugate gradients on (G + shift) w = z, started
/// from the same right-hand side's last solution.
///
/// An inexact w leaves an error in r that is correlated with that of s, and so breaks the
/// de-correlation (14). Each solve therefore goes on until that error is a small share of tau^2.
template <Number S>
class ConjugateGradient final : public GramSolver<S> {
  using Real = RealOf<S>;

 public:
  /// `error` is the norm of the error in the Gram matrix that `gram` multiplies by.
  ConjugateGradient(GramProduct<S> gram, SpectrumEstimate estimate, double error)
      : gram_(std::move(gram)),
        estimate_(std::make_shared<const SpectrumEstimate>(std::move(estimate))),
        error_(error) {}

  [[nodiscard]] std::unique_ptr<GramSolver<S>> clone() const override {
    return std::make_unique<ConjugateGradient>(*this);
  }
  [[nodiscard]] const Spectrum& spectrum() const override { return estimate_->spectrum; }
  [[nodiscard]] bool matrix_free() const override { return true; }
  [[nodiscard]] double least_shift() const override { return estimate_->least_shift; }
  [[nodiscard]] double gram_error() const override { return error_; }

  int reserve(Index columns, int /*workers*/, bool filters) override {
    if (filters) refuse_filter();
    solutions_.setZero(gram_.rows(), columns);
    images_.setZero(gram_.rows(), columns);
    histories_.assign(static_cast<std::size_t>(columns), {});
    for (Vector<S>* values : {&residual_, &direction_, &product_}) values->resize(gram_.rows());
    return 1;  // the products are threaded themselves
  }

  void compress(ConstMatrixRef<S> y, MatrixRef<S> out, VectorRef<double> outside) override {
    out = y;
    outside.setZero();
  }

  SolveEnergies solve(double shift, double gain, ConstVectorRef<S> z, VectorRef<S> u,
                      Slot slot) override {
    const double size = std::sqrt(energy<S>(z));
    if (!(size > 0 && size < infinity)) {
      u = z;
      return {size, size};
    }
    // The work is done on z / size and (G + shift) / unit, which are of order one in any units.
    const double unit = mean() + shift;
    const Shifted matrix{static_cast<Real>(mean() / unit), static_cast<Real>(shift / unit)};
    auto w = solutions_.col(slot.column);
    auto image = images_.col(slot.column);
    History& history = histories_[static_cast<std::size_t>(slot.column)];
    if (history.age > refresh_age) {
      multiply(w, image);
      history.age = 0;
    }
    residual_ = z / static_cast<Real>(size);
    warm_start(matrix, w, image);
    // tau^2 is the share 1 - 1 / gain of the energy of r - s, for the LMMSE shift.
    const double share = std::max(1 - 1 / gain, square(100 * epsilon<S>));
    iterate(matrix, (estimate_->smallest + shift) / unit, accuracy * share, w, image, history);

    const double scale = size / unit;
    u = static_cast<Real>(gain * scale) * w;
    return {square(scale) * energy<S>(w), square(scale) * mean() * real_dot<S>(w, image)};
  }

  void filter(FunctionRef<double(double)> /*response*/, ConstVectorRef<S> /*z*/, VectorRef<S> /*u*/,
              Slot /*slot*/) override {
    refuse_filter();
  }

 private:
  /// The most of tau^2 that the error of a solve may be.
  static constexpr double accuracy = 0.01;
  /// The error must also be small beside the recent moves of the solution, or the outer iteration
  /// would jitter at the level of `accuracy` and never settle.
  static constexpr double share_of_move = 0.02;
  /// Steps after which G w is computed afresh, before rounding can build up in its recurrence.
  static constexpr Index refresh_age = 64;

  /// What the earlier solves of one right-hand side leave to the next.
  struct History {
    Index age = 0;
    double move = 0;  ///< The largest recent change of w, squared in the energy norm, and fading.
  };

  /// of_gram G / mean + of_identity I.
  struct Shifted {
    Real of_gram;
    Real of_identity;
  };

  [[nodiscard]] double mean() const {
    return spectrum().mean() * ratio(gram_.cols(), std::min(gram_.rows(), gram_.cols()));
  }

  void multiply(ConstVectorRef<S> in, VectorRef<S> out) {
    gram_.outer(in, out);
    out /= static_cast<Real>(mean());
  }

  /// Takes the best multiple of the last solution, whose image is known.
  void warm_start(Shifted matrix, VectorRef<S> w, VectorRef<S> image) {
    product_ = matrix.of_gram * image + matrix.of_identity * w;
    const double curvature = real_dot<S>(w, product_);
    const auto factor =
        static_cast<Real>(curvature > 0 ? real_dot<S>(w, residual_) / curvature : 0);
    w *= factor;
    image *= factor;
    residual_ -= factor * product_;
  }

  /// `smallest` is the matrix's least eigenvalue.
  void iterate(Shifted matrix, double smallest, double tolerance, VectorRef<S> w,
               VectorRef<S> image, History& history) {
    double remaining = energy<S>(residual_);
    double move = 0;
    history.move /= 2;
    // The least residual energy of any mix of the steps so far. Over the least eigenvalue it
    // bounds the error's energy norm (Meurant and Tichy), and so that of A^H times the error.
    double least = remaining;
    direction_ = residual_;
    const Index most_steps = 50 + 20 * estimate_->steps;
    for (Index steps = 0; steps < most_steps && least > square(4 * epsilon<S>); ++steps) {
      const double useful = double(matrix.of_gram) * real_dot<S>(w, image);
      const double allowed = std::min(tolerance * useful, share_of_move * history.move);
      if (least * matrix.of_gram <= smallest * allowed) break;
      multiply(direction_, product_);
      const double curvature = double(matrix.of_gram) * real_dot<S>(direction_, product_) +
                               double(matrix.of_identity) * energy<S>(direction_);
      if (!(curvature > 0)) break;
      const auto step = static_cast<Real>(remaining / curvature);
      move += square(remaining) / curvature;
      history.move = std::max(history.move, move);
      ++history.age;
      w += step * direction_;
      image += step * product_;
      residual_ -= (step * matrix.of_gram) * product_ + (step * matrix.of_identity) * direction_;
      const double last = std::exchange(remaining, energy<S>(residual_));
      direction_ = residual_ + static_cast<Real>(remaining / last) * direction_;
      least *= remaining / (least + remaining);
    }
  }

  GramProduct<S> gram_;
  std::shared_ptr<const SpectrumEstimate> estimate_;
  double error_;
  Matrix<S> solutions_;  // w, for each right-hand side
  Matrix<S> images_;     // G w / mean
  std::vector<History> histories_;
  Vector<S> residual_;
  Vector<S> direction_;
  Vector<S> product_;
};

}  // namespace oamp::detail
