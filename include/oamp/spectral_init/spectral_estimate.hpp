#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include <oamp/channels/magnitude.hpp>
#include <oamp/linear/system.hpp>
#include <oamp/operators/dense.hpp>
#include <oamp/solvers/options.hpp>
#include <oamp/spectral_init/leading_eigenvector.hpp>
#include <oamp/spectral_init/preprocessing.hpp>

namespace oamp {

/// What `spectral_estimate` may be told.
struct SpectralOptions {
  std::uint64_t seed = 0;  ///< Of the eigensolver's first vector.
  Preprocessing preprocessing = Preprocessing::mondelli_montanari;
  double noise_variance = 0;  ///< That of the `Magnitude` channel.
  int max_iterations = 1000;  ///< Each reads A once.
  double tolerance = 1e-3;    ///< On the eigenvector's residual, relative to its eigenvalue.
};

/// A first guess at x from magnitudes: direction = alpha x / scale + Gaussian noise, up to a global
/// phase. `alpha` is predicted from the magnitudes alone.
template <Number S>
struct [[nodiscard]] SpectralEstimate {
  Vector<S> direction;        ///< x^0, of squared norm N.
  double alpha = 0;           ///< |alpha_0|, the cosine with x.
  double noise_variance = 1;  ///< sigma_0^2 = 1 - alpha^2.
  double scale = 0;           ///< The root mean square of x.
  Vector<S> corrected_image;  ///< A x^0 less the Onsager term.
  double eigenvalue = 0;      ///< As if the columns of A had unit norm.
  int iterations = 0;
  /// `unreliable` if the magnitudes predict no correlation with x.
  Status status = Status::unreliable;
};

/// A real Eigen vector or expression.
template <class Y>
concept Magnitudes = Dense<Y> && !is_complex<ScalarOf<Y>>;

namespace detail {

/// The mean of y^2, once y has been checked.
inline double magnitude_power(ConstMatrixRef<double> magnitudes, Index rows) {
  require_size("the number of columns of magnitudes", magnitudes.cols(), 1);
  require_size("the length of magnitudes", magnitudes.rows(), rows);
  require_finite<double>("magnitudes", magnitudes);
  require_outputs<double>(Magnitude{}, "magnitudes", magnitudes);
  const double total = energy<double>(magnitudes.col(0));
  require_representable<double>("magnitudes", magnitudes, total);
  return total / static_cast<double>(rows);
}

/// The steps that the plain and the whitened estimate share.
template <Number S>
class SpectralProblem {
 public:
  SpectralProblem(ConstMatrixRef<double> magnitudes, Index rows, Index cols, double squared_norm,
                  const SpectralOptions& options)
      : options_(options) {
    const double power = magnitude_power(magnitudes, rows);
    const double signal = power - require_non_negative("noise_variance", options.noise_variance);
    constexpr std::uint64_t stream = 0x737065637472616cU;  // unrelated to data of the same seed
    estimate_.direction = Random(options.seed, stream).normal<S>(cols, 1);
    estimate_.corrected_image.setZero(rows);
    if (signal <= 0 || squared_norm == 0) {
      estimate_.direction.setOnes();
      return;
    }
    estimate_.scale = std::sqrt(signal * static_cast<double>(rows) / squared_norm);

    // Weights below the floor change the overlap by next to nothing, but slow the eigensolver.
    const double oversampling = ratio(rows, cols);
    const double floor = -300 * std::max(oversampling, 1.0);
    const Eigen::ArrayXd u = magnitudes.col(0).array().square() / power;
    law_.probability.setConstant(rows, ratio(1, rows));
    law_.excess = signal / power * (u - 1);
    law_.weight = u.unaryExpr([&](double value) {
      return std::max(preprocess(options.preprocessing, value, oversampling, field_of<S>), floor);
    });
  }

  /// Whether there is no signal to look for.
  [[nodiscard]] bool empty() const { return estimate_.scale == 0; }
  [[nodiscard]] const WeightLaw& law() const { return law_; }
  [[nodiscard]] SpectralEstimate<S>& estimate() { return estimate_; }

  /// Finds the direction. Its image is multiplied by 1 - T / lambda, which removes the Onsager term
  /// of the linear AMP that has the eigenvector as its fixed point.
  void solve(const SpectralPrediction& prediction, double gain,
             typename LeadingEigenvector<S>::Pass pass) {
    LeadingEigenvector<S> search(law_.weight, gain, pass, estimate_.direction);
    const Status status = run(search, {options_.max_iterations, options_.tolerance});
    estimate_.status = prediction.overlap > 0 ? status : Status::unreliable;
    estimate_.iterations = search.progress().iteration;
    estimate_.eigenvalue = search.value();
    estimate_.alpha = std::sqrt(prediction.overlap);
    estimate_.noise_variance = 1 - prediction.overlap;

    const double norm = std::sqrt(energy<S>(search.vector()) * ratio(1, search.vector().size()));
    estimate_.direction = search.vector() * static_cast<RealOf<S>>(1 / norm);
    for (Index i = 0; i < law_.weight.size(); ++i) {
      const double kept = prediction.overlap > 0 ? 1 - law_.weight(i) / prediction.root : 1;
      estimate_.corrected_image(i) = search.image()(i) * static_cast<RealOf<S>>(kept / norm);
    }
  }

 private:
  SpectralOptions options_;
  WeightLaw law_;
  SpectralEstimate<S> estimate_;
};

template <Number S>
SpectralEstimate<S> spectral_estimate(Operator<S>& op, ConstMatrixRef<double> magnitudes,
                                      const SpectralOptions& options) {
  const double squared_norm = op.squared_norm();
  SpectralProblem<S> problem(magnitudes, op.rows(), op.cols(), squared_norm, options);
  if (problem.empty()) return problem.estimate();

  const double gain = squared_norm / static_cast<double>(op.cols());
  Vector<S> weights(op.rows());
  const auto pass = [&](const Vector<S>& u, const Vector<S>& base, VectorRef<S> out,
                        VectorRef<S> image) {
    weights = static_cast<RealOf<S>>(1 / gain) * u;
    adjoint_then_apply<S>(op, weights, base, out, image);
  };
  problem.solve(predict_iid(problem.law(), ratio(op.rows(), op.cols())), gain, pass);
  return problem.estimate();
}

}  // namespace detail

/// The leading eigenvector of A^H diag(T(y)) A for y = |A x|, without forming that matrix. The
/// predictions hold for IID entries of any variance; see `whitened_spectral_estimate` otherwise.
template <Measurement A, Magnitudes Y>
SpectralEstimate<ScalarOf<A>> spectral_estimate(A&& a, const Y& magnitudes,
                                                const SpectralOptions& options = {}) {
  Operator<ScalarOf<A>> op = as_operator(std::forward<A>(a));
  constexpr double single_precision_reaches = 1e-4;
  auto coarse = options.tolerance >= single_precision_reaches ? op.coarse() : std::nullopt;
  return detail::spectral_estimate(coarse ? *coarse : op, magnitudes.template cast<double>(),
                                   options);
}

}  // namespace oamp
