#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <oamp/linear/decorrelation.hpp>
#include <oamp/linear/system.hpp>
#include <oamp/solvers/signal_stage.hpp>

namespace oamp::detail {

/// The measurement side of OAMP: it keeps the residual z = y - A s in the rows where the Gram
/// matrix is easy, filters it to u, and chooses between the full and the single-precision matrix.
template <Number S>
class LinearStage {
 public:
  /// A de-correlated shifted solve of the present residual.
  struct Solve {
    double shift = -1;
    Decorrelation filter;
    SolveEnergies energies;
  };

  explicit LinearStage(const System<S>& system)
      : parts_(system.factorisation()), rows_(system.rows()), cols_(system.cols()) {}

  /// Takes new measurements. `filters` says that `filter` will be called.
  void load(ConstMatrixRef<S> y, int workers, bool filters) {
    require_same_y(parts_.working, y);
    require_measurements<S>(y, rows_);
    const Index count = y.cols();
    const Index height = parts_.working.rows();
    for (Matrix<S>* values : {&y_, &residual_, &filtered_}) ensure_size(*values, height, count);
    ensure_size(images_, height, 2);
    outside_.resize(count);
    power_.resize(count);
    solves_.assign(static_cast<std::size_t>(count), Solve{});
    workers_ = parts_.gram->reserve(count, count > 1 ? workers : 1, filters);
    parts_.gram->compress(y, y_, outside_);
    for (Index k = 0; k < count; ++k) power_(k) = energy<S>(y.col(k)) / static_cast<double>(rows_);
    residual_ = y_;
    parts_.gram->rotate(residual_);
    if (parts_.coarse_is_rotated) rotated_y_ = residual_;
    coarse_ = false;
  }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] const Spectrum& spectrum() const { return parts_.gram->spectrum(); }
  /// How many threads may work on different columns at once.
  [[nodiscard]] int workers() const { return workers_; }
  /// The mean of |y|^2.
  [[nodiscard]] double power(Index k) const { return power_(k); }

  /// Whether the last products were in single precision.
  [[nodiscard]] bool coarse() const { return coarse_; }
  void allow_coarse(bool allowed) { coarse_ = allowed && parts_.coarse.has_value(); }

  /// z = y - A s, by a product of its own.
  void measure(const std::vector<Index>& columns, const Matrix<S>& s) {
    on_columns<S>(columns, s, residual_,
                  [&](ConstMatrixRef<S> in, MatrixRef<S> out) { op().apply(in, out); });
    for (const Index k : columns) {
      for_each_share(residual_.rows(), [&](Block block) {
        auto part = reals(&residual_(block.offset, k), block.size);
        part = reals(&target().coeffRef(block.offset, k), block.size) - part;
      });
      forget_solve(k);
    }
    if (!rotated()) parts_.gram->rotate(residual_);
  }

  /// z = y - A s for the damped message, from the images that the pass left.
  void measure_from_images(const MessageWeights& weights, double damping) {
    using Real = RealOf<S>;
    auto fresh = images_.col(0);
    fresh = target().col(0) - static_cast<Real>(weights.of_estimate) * fresh -
            static_cast<Real>(weights.of_input) * images_.col(1);
    if (!rotated()) parts_.gram->rotate(fresh);
    residual_.col(0) =
        static_cast<Real>(damping) * fresh + static_cast<Real>(1 - damping) * residual_.col(0);
    forget_solve(0);
  }

  /// u = the de-correlated (G + shift)^-1 z. A repeated call costs nothing.
  const Solve& solve(double shift, Slot slot) {
    shift = std::clamp(shift, parts_.gram->least_shift(), largest_shift(spectrum()));
    Solve& last = solves_[static_cast<std::size_t>(slot.column)];
    // With one eigenvalue, every shift gives the same de-correlated filter.
    const bool uniform = spectrum().eigenvalues().size() == 1 && parts_.gram->least_shift() == 0;
    if (last.shift == shift) return last;
    const Decorrelation filter = decorrelate_shifted(spectrum(), shift);
    if (uniform && last.shift >= 0) {
      const double rescale = square(last.filter.gain / filter.gain);
      last.energies = {last.energies.plain * rescale, last.energies.weighted * rescale};
    } else {
      last.energies = parts_.gram->solve(shift, filter.gain, residual_.col(slot.column),
                                         filtered_.col(slot.column), slot);
    }
    last.shift = shift;
    last.filter = filter;
    return last;
  }

  /// u = response(G) z.
  void filter(FunctionRef<double(double)> response, Slot slot) {
    parts_.gram->filter(response, residual_.col(slot.column), filtered_.col(slot.column), slot);
    forget_solve(slot.column);
  }

  /// The noise variance, for each measurement, that the inexact Gram matrix adds to a solve.
  [[nodiscard]] double solve_noise(const Solve& solve) const {
    return square(parts_.gram->gram_error()) * solve.energies.plain /
           static_cast<double>(y_.rows());
  }

  /// Equation (30). It can be negative.
  [[nodiscard]] double residual_variance(Index k, double noise_variance) const {
    const double excess =
        energy<S>(residual_.col(k)) + outside_(k) - static_cast<double>(rows_) * noise_variance;
    return excess / (static_cast<double>(cols_) * spectrum().mean());
  }

  /// The v^2 that explains the energy of r - s for this solve. At shift = noise / v^2 it is a
  /// scoring step towards the maximum-likelihood estimate. It can be negative.
  [[nodiscard]] double whitened_variance(const Solve& solve, double noise_variance) const {
    const double step =
        square(solve.filter.gain) * solve.energies.weighted / static_cast<double>(cols_);
    return (step - solve.filter.noise_gain * noise_variance) / (1 + solve.filter.interference);
  }

  /// z^H (G + shift)^-1 z over all M measurements. Its mean is M v^2, if shift = noise / v^2.
  [[nodiscard]] double whitened_energy(const Solve& solve, Index k) const {
    return solve.energies.weighted + solve.shift * solve.energies.plain + outside_(k) / solve.shift;
  }

  /// The energy of the noise that this solve infers, over the measurements that it leaves to noise.
  [[nodiscard]] double inferred_noise(const Solve& solve, Index k) const {
    return (square(solve.shift) * solve.energies.plain + outside_(k)) /
           spectrum().spare_rows(solve.shift);
  }

  /// out = A^H u.
  void back_project(MatrixRef<S> out) {
    if (!rotated()) parts_.gram->unrotate(filtered_);
    for (Solve& solve : solves_) solve.shift = -1;
    op().apply_adjoint(filtered_, out);
  }

  /// Runs the signal stage on u. True if `measure_from_images` can follow.
  bool pass(SignalStage<S>& signal, typename SignalStage<S>::Denoise denoise) {
    if (!rotated()) parts_.gram->unrotate(filtered_);
    for (const Index k : signal.active()) forget_solve(k);
    return signal.pass(op(), filtered_, images_, denoise);
  }

 private:
  [[nodiscard]] bool rotated() const { return coarse_ && parts_.coarse_is_rotated; }
  [[nodiscard]] const Matrix<S>& target() const { return rotated() ? rotated_y_ : y_; }
  Operator<S>& op() { return coarse_ ? *parts_.coarse : parts_.working; }
  void forget_solve(Index k) { solves_[static_cast<std::size_t>(k)].shift = -1; }

  Factorisation<S> parts_;
  Index rows_;
  Index cols_;
  int workers_ = 1;
  bool coarse_ = false;
  Matrix<S> y_;
  Matrix<S> rotated_y_;
  Matrix<S> residual_;  // z
  Matrix<S> filtered_;  // u
  Matrix<S> images_;    // A estimate and A r
  Vector<double> outside_;
  Vector<double> power_;
  std::vector<Solve> solves_;
};

}  // namespace oamp::detail
