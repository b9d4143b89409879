#pragma once

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include <oamp/linear/gram_product.hpp>
#include <oamp/linear/system.hpp>
#include <oamp/solvers/signal_stage.hpp>

namespace oamp::detail {

/// A divergence-free message s, and its error variance.
template <Number S>
struct StartingMessage {
  Vector<S> values;
  double variance = 0;
};

/// Memory AMP (Liu, Huang and Kurkoski, 2022), as a start for OAMP on the matrix-free route. It has
/// OAMP's fixed point, but takes one pass over A for each step: a recursion in
/// B = I - A A^H / centre stands for the solve, and all the earlier messages de-correlate it.
template <Number S>
class MemoryStart {
  using Real = RealOf<S>;
  using Weights = Eigen::VectorXd;

 public:
  /// It needs more steps as the condition number grows, and keeps the vectors of all of them.
  static bool suits(const System<S>& system) {
    const Vector<double>& values = system.spectrum().eigenvalues();
    return system.matrix_free() && system.cols() <= Index{1} << 15U &&
           system.rows() <= system.cols() && values.maxCoeff() < 50 * values.minCoeff();
  }

  MemoryStart(const System<S>& system, ConstVectorRef<S> y, double noise_variance)
      : op_(system.factorisation().coarse.value_or(system.op())),
        y_(y),
        power_(energy<S>(y) * ratio(1, y.size())),
        gain_(system.spectrum().mean()),
        noise_(noise_variance / gain_) {
    const auto values = system.spectrum().eigenvalues().array() / gain_;
    centre_ = (values.minCoeff() + values.maxCoeff()) / 2;
    Eigen::ArrayXd terms = system.spectrum().weights().array() * values;
    for (double& moment : moments_) {
      moment = terms.sum();
      terms *= 1 - values / centre_;
    }
  }

  /// Steps from s = 0 until the error stops falling. `denoise` must be a separable posterior mean.
  /// Empty if no step helps.
  std::optional<StartingMessage<S>> run(typename SignalStage<S>::Denoise denoise) {
    SignalStage<S> signal(true, false);
    signal.reset(op_.cols(), 1, {});
    Matrix<S> filtered = Matrix<S>::Zero(op_.rows(), 1);  // the recursion, as weights for A^H
    Matrix<S> images(op_.rows(), 2);
    Vector<S> gram_image = Vector<S>::Zero(op_.rows());  // A A^H filtered
    messages_.col(0).setZero();
    residuals_.col(0) = y_;
    measure_covariances(0);

    std::optional<StartingMessage<S>> best;
    double normaliser = 0;
    for (Index t = 0; t + 1 < most_steps && covariance_(t, t) > 0; ++t) {
      const double relaxation = centre_ / (centre_ + noise_ / covariance_(t, t));
      const auto [of_messages, input_variance] = weigh(t, relaxation);
      const double last = std::exchange(normaliser, of_messages.sum());
      // Single precision, or the rounding of S, is left to OAMP.
      if (!(input_variance < infinity &&
            tolerates_single_precision(power_ / gain_, input_variance)))
        break;
      filtered.col(0) = Real(relaxation * last / normaliser) *
                            (filtered.col(0) - gram_image / Real(centre_ * gain_)) +
                        Real(history_(t) / (normaliser * gain_)) * residuals_.col(t);
      combine(messages_, 0, of_messages / normaliser, signal.message());
      signal.column(0).report.input_variance = input_variance;
      if (!signal.pass(op_, filtered, images, denoise)) {
        op_.apply(signal.estimate(), images.col(0));
        op_.apply(signal.input(), images.col(1));
      }
      // A r, less the image of the messages in it.
      combine(residuals_, 0, of_messages / normaliser, gram_image);
      gram_image += images.col(1) - y_;

      const double slope = std::clamp(signal.column(0).means.slope, 0.0, 0.99);
      const auto of_estimate = Real(extrinsic_mean(1.0, 0.0, slope));
      const auto of_input = Real(extrinsic_mean(0.0, 1.0, slope));
      messages_.col(t + 1) =
          of_estimate * signal.estimate().col(0) + of_input * signal.input().col(0);
      residuals_.col(t + 1) = y_ - of_estimate * images.col(0) - of_input * images.col(1);
      if (!damp(t + 1) || !(covariance_(t + 1, t + 1) < 0.995 * covariance_(t, t))) break;
      best = {messages_.col(t + 1), extrinsic_variance(input_variance, slope)};
    }
    return best;
  }

 private:
  static constexpr Index most_steps = 64;

  struct Step {
    Weights of_messages;
    double input_variance;
  };

  /// Chooses the weight of the newest residual in the recursion so that tau^2 is least.
  Step weigh(Index t, double relaxation) {
    history_.head(t) *= relaxation;
    const Weights moments = moments_.head(t + 1).reverse();
    // What each pair of residuals adds to tau^2, times the squared normaliser.
    const auto error = [&](Index i, Index j) {
      const Index lag = 2 * t - i - j;
      return noise_ * moments_(lag) +
             covariance_(i, j) *
                 (centre_ * (moments_(lag) - moments_(lag + 1)) - moments(i) * moments(j));
    };
    double old_gain = 0;
    double cross = 0;
    double old_error = 0;
    for (Index i = 0; i < t; ++i) {
      old_gain += history_(i) * moments(i) / moments(t);
      cross += history_(i) * error(t, i);
      for (Index j = 0; j < t; ++j) old_error += history_(i) * history_(j) * error(i, j);
    }
    const double newest =
        t == 0 ? 1 : (old_error - cross * old_gain) / (error(t, t) * old_gain - cross);
    history_(t) = newest;
    const Weights weights = history_.head(t + 1).cwiseProduct(moments);
    return {weights,
            (old_error + newest * (2 * cross + newest * error(t, t))) / square(weights.sum())};
  }

  /// Replaces message t by the mix of the last three that has the least error, if there is one.
  bool damp(Index t) {
    measure_covariances(t);
    const Index count = std::min<Index>(t + 1, 3);
    const Index first = t + 1 - count;
    Eigen::Matrix3d recent = Eigen::Matrix3d::Identity();
    for (Index j = 0; j < count; ++j) {
      for (Index i = 0; i < count; ++i)
        recent(i, j) = covariance_(first + i, first + j) / covariance_(first, first);
    }
    if (!(recent(1, 1) > square(recent(0, 1)) && recent.determinant() > 0)) return false;
    const Eigen::Matrix3d inverse = recent.inverse();
    Weights mix(count);
    for (Index i = 0; i < count; ++i) mix(i) = inverse.col(i).sum();
    mix /= mix.sum();
    for (Matrix<S>* values : {&messages_, &residuals_}) {
      Vector<S> mixed(values->rows());
      combine(*values, first, mix, mixed);
      values->col(t) = mixed;
    }
    measure_covariances(t);
    return true;
  }

  /// (30), for the error of message t against each earlier one.
  void measure_covariances(Index t) {
    const Vector<S> unit = residuals_.col(t) / Real(std::sqrt(power_));
    for (Index i = 0; i <= t; ++i) {
      const double product = real_dot<S>(unit, residuals_.col(i)) * std::sqrt(power_) / gain_;
      covariance_(t, i) = covariance_(i, t) =
          (product - double(op_.rows()) * noise_) / double(op_.cols());
    }
  }

  /// out = the columns from `first` on, weighted.
  static void combine(const Matrix<S>& columns, Index first, const Weights& weights,
                      MatrixRef<S> out) {
    auto sum = reals(out.data(), out.size());
    sum.setZero();
    for (Index i = 0; i < weights.size(); ++i) {
      sum += Real(weights(i)) * reals(columns.col(first + i).data(), columns.rows());
    }
  }

  Operator<S> op_;
  Vector<S> y_;
  double power_;  // of y
  double gain_;   // the mean eigenvalue, which is the unit of the others and of the noise
  double noise_;
  double centre_ = 0;
  Weights moments_ = Weights(2 * most_steps);  // tr(A^H B^k A) / N
  Weights history_ = Weights(most_steps);      // of each residual in the recursion
  Eigen::MatrixXd covariance_ = Eigen::MatrixXd(most_steps, most_steps);
  Matrix<S> messages_ = Matrix<S>(op_.cols(), most_steps);
  Matrix<S> residuals_ = Matrix<S>(op_.rows(), most_steps);
};

/// A start for one right-hand side, where the system suits Memory AMP.
template <Number S>
std::optional<StartingMessage<S>> memory_start(const System<S>& system, ConstVectorRef<S> y,
                                               double noise_variance,
                                               typename SignalStage<S>::Denoise denoise) {
  if (!MemoryStart<S>::suits(system)) return std::nullopt;
  return MemoryStart<S>(system, y, noise_variance).run(denoise);
}

}  // namespace oamp::detail
