#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <utility>

#include <oamp/denoisers/prior.hpp>
#include <oamp/recovery/recovery.hpp>
#include <oamp/recovery/ridge.hpp>
#include <oamp/spectral_init/rescale.hpp>
#include <oamp/spectral_init/whitened_estimate.hpp>

// Starts for phase retrieval, and the tests of a matrix that choose among them.
namespace oamp::detail {

/// The magnitudes in y. Noise that is added after the modulus can push one slightly below zero.
template <Number S>
Vector<double> checked_magnitudes(ConstVectorRef<S> y) {
  const double least =
      -threshold::negative_magnitude * std::sqrt(energy<S>(y) * ratio(1, y.size()));
  for (Index i = 0; i < y.size(); ++i) {
    if (std::real(y(i)) >= least && std::imag(y(i)) == 0) continue;
    reject("magnitudes(", i, ") must be ", Magnitude::outputs, ", but is ",
           WithPrecision<S, double>(y(i)));
  }
  return y.real().template cast<double>().cwiseMax(0);
}

/// The mean of (|A x| - y)^2.
template <Number S>
double magnitude_misfit(Operator<S>& op, ConstVectorRef<S> x, const Vector<double>& y) {
  Vector<S> image(op.rows());
  op.apply(x, image);
  return (row_energies<S>(image).cwiseSqrt() - y).squaredNorm() * ratio(1, y.size());
}

inline int limit(const RecoverOptions& options) { return options.max_iterations.value_or(2000); }

/// Notices when an error has stopped falling.
class Record {
 public:
  bool stalled(double error) {
    if (error < threshold::cooling * least_) {
      least_ = error;
      age_ = 0;
    }
    return ++age_ > threshold::patience;
  }

 private:
  double least_ = infinity;
  int age_ = 0;
};

/// Whether A looks IID: the eigenvalues of A^H A spread by N / M on one probe, and a column has no
/// more large entries than a Gaussian one, as it would if half of it were zero.
template <Number S>
bool looks_iid(Operator<S>& op) {
  constexpr std::uint64_t stream = 0x70726f6265U;  // unrelated to the draws that made A
  Vector<S> probe = Random(0, stream).normal<S>(op.cols(), 1);
  Vector<S> image(op.rows());
  const double zeroth = energy<S>(probe);
  op.apply(probe, image);
  const double first = energy<S>(image);
  image *= static_cast<RealOf<S>>(1 / std::sqrt(first));
  op.apply_adjoint(image, probe);
  const double spread = energy<S>(probe) * zeroth / first - 1;
  op.apply(Vector<S>::Unit(op.cols(), 0), image);
  const double peakedness = 1 + square(spread_of(row_energies<S>(image)));
  return std::abs(spread * ratio(op.rows(), op.cols()) - 1) < threshold::uneven_spread &&
         peakedness < (1 + threshold::uneven_spread) * (is_complex<S> ? 2 : 3);
}

/// True if a matrix that `looks_iid` has no null space. The heavy-ball iteration for an IID
/// spectrum then shrinks any vector by sqrt(N / M) in each step, while a null vector's share would
/// stay.
template <Number S>
bool surely_full_rank(Operator<S>& op) {
  using Real = RealOf<S>;
  const double momentum = ratio(op.cols(), op.rows());
  const double wanted = 1e-4 * ratio(1, op.cols());
  Vector<S> now = Random(0, 3).normal<S>(op.cols(), 1).normalized();
  Vector<S> before = now;
  Vector<S> base(op.cols());
  Vector<S> image(op.rows());
  Vector<S> weights(op.rows());
  op.apply(now, image);
  const auto gain = Real(static_cast<double>(op.cols()) / op.squared_norm());
  for (double bound = 1; bound > 1e-4 * wanted && momentum < 0.95; bound *= momentum) {
    weights = -gain * image;
    base = now + Real(momentum) * (now - before);
    before.swap(now);
    adjoint_then_apply<S>(op, weights, base, now, image);
    if (energy<S>(now) < wanted) return true;
  }
  return false;
}

/// The global phase that brings x nearest to a real vector.
template <Number S>
S phase_to_real(const Vector<S>& x) {
  const std::complex<double> sum = x.stableNormalized().array().square().sum();
  return in_field<S>(is_complex<S> ? std::polar(1.0, -std::arg(sum) / 2) : 1.0);
}

/// Gives a start the global phase that the prior expects. A prior's mean is a better `first` start
/// than an estimate with more error than the prior has.
template <Number S>
void turn_towards(const PriorMoments& prior, bool real, bool first, GampStart<S>& start) {
  S turn = real ? phase_to_real(start.estimate) : S(1);
  if (prior.mean != 0.0) {
    const std::complex<double> along =
        std::conj(std::complex<double>(turn * start.estimate.sum())) * prior.mean;
    if (along != 0.0)
      turn *= in_field<S>(real ? std::copysign(1.0, along.real()) : along / std::abs(along));
    const double share = prior.variance / prior.power();
    if (first && share * start.signal_power < start.variance) {
      const S level = in_field<S>(prior.mean * std::sqrt(start.signal_power / prior.power()));
      start = {Vector<S>::Constant(start.estimate.size(), level),
               share * start.signal_power,
               {},
               start.signal_power};
      return;
    }
  }
  start.estimate *= turn;
  start.prediction *= turn;
}

/// Relaxed averaged alternating reflections (Luke, 2005) from a random x: generalised OAMP with
/// both slopes held at one half. It does not stop at a poor fit, and so gets out of the local
/// minima of matrices with local structure, such as a spectrogram's.
template <Number S>
Vector<S> reflect_magnitudes(const System<S>& system, const Vector<double>& y, bool real,
                             const RecoverOptions& options, Random& random) {
  using Real = RealOf<S>;
  // Nearer to one, it explores longer before it settles.
  constexpr auto relaxation = Real(0.97);
  Operator<S> op = system.op();
  LinearStage<S> stage(system);
  Vector<S> x = random.normal<S>(op.cols(), 1);
  Vector<S> z = image_of<S>(op, x).stableNormalized() * Real(y.norm());
  Vector<S> fitting(z.size());
  Vector<S> image(z.size());
  Vector<S> best = x;
  double least = infinity;
  Record record;
  for (int step = 0; step < limit(options); ++step) {
    for (Index i = 0; i < z.size(); ++i) {
      const Real size = std::sqrt(Eigen::numext::abs2(z(i)));
      fitting(i) = size > 0 ? z(i) * (Real(y(i)) / size) : S(Real(y(i)));
    }
    stage.load(2 * fitting - z, 1, false);
    const double gain = stage.solve(0, {}).filter.gain;
    stage.back_project(x);
    x /= Real(gain);
    if (real) x = x.real().eval();
    op.apply(x, image);
    z = relaxation * (z + image - fitting) + (1 - relaxation) * fitting;
    const double misfit = (row_energies<S>(image).cwiseSqrt() - y).squaredNorm();
    if (misfit < least) best = x;
    least = std::min(least, misfit);
    // A misfit understates the error of such matrices, so it goes well past the target.
    const double wanted = std::max(options.target_nmse / 100, rounding_noise<S>);
    if (record.stalled(misfit) || misfit < wanted * y.squaredNorm()) break;
  }
  return best;
}

}  // namespace oamp::detail
