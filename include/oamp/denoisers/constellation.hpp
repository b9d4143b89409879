#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <numbers>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/result.hpp>
#include <oamp/core/signal_law.hpp>
#include <oamp/core/types.hpp>
#include <oamp/denoisers/bit_ratios.hpp>
#include <oamp/denoisers/discrete_posterior.hpp>

namespace oamp {

/// A finite set of symbols, and the denoiser that returns their posterior mean.
///
/// A point's index is its bit label, with the first bit the most significant.
class Constellation {
 public:
  static constexpr bool separable = true;
  static constexpr bool complex_signals = true;
  static constexpr bool finite_alphabet = true;
  /// The most points that a constellation may have.
  static constexpr Index max_size = 4096;

  /// Any distinct points, at any scale. They are equiprobable unless `probabilities` has a positive
  /// weight for each.
  explicit Constellation(std::vector<std::complex<double>> points,
                         std::vector<double> probabilities = {})
      : points_(std::move(points)), probabilities_(std::move(probabilities)) {
    if (probabilities_.empty()) probabilities_.assign(points_.size(), 1);
    validate();
    amplitude_ = std::sqrt(detail::require_positive("the power of points", law().power()));
    for (std::size_t k = 0; k < points_.size(); ++k) {
      if (points_[k].imag() != 0) geometry_ = detail::Geometry::plane;
      add_atom(points_[k] / amplitude_, std::log(probabilities_[k]) - std::log(probabilities_[0]));
    }
  }

  /// +1 for bit 0 and -1 for bit 1.
  static Constellation bpsk() { return Constellation({1.0, -1.0}); }

  /// The same as `qam(4)`.
  static Constellation qpsk() { return qam(4); }

  /// Square QAM with unit energy and the Gray labels of 3GPP TS 38.211, 5.1: even bits choose the
  /// real part and odd bits the imaginary part.
  static Constellation qam(Index order) {
    if (order < 4 || order > max_size || !is_power_of_two(order) || bits_for(order) % 2 != 0) {
      detail::reject("a QAM order must be 4, 16, 64, 256, 1024 or 4096, but is ", order);
    }
    const int axis_bits = bits_for(order) / 2;
    const double unit = std::sqrt(1.5 / static_cast<double>(order - 1));
    // The level that bits `first`, `first + step`, ... of a label choose, counted from its end.
    const auto level = [&](Index label, int first, int step) {
      double value = 0;
      for (int bit = 0; bit < axis_bits; ++bit) {
        const double sign = ((label >> (first + bit * step)) & 1) != 0 ? -1 : 1;
        value = sign * (std::ldexp(1.0, bit) - value);
      }
      return value * unit;
    };
    Constellation result;
    result.geometry_ = detail::Geometry::square;
    for (Index label = 0; label < order; ++label) {
      result.points_.emplace_back(level(label, 1, 2), level(label, 0, 2));
    }
    result.probabilities_.assign(result.points_.size(), 1);
    for (Index label = 0; label < Index{1} << axis_bits; ++label) {
      result.add_atom(level(label, 0, 1), 0);
    }
    return result;
  }

  /// `order` points on the unit circle, Gray-labelled anticlockwise from +1.
  static Constellation psk(Index order) {
    if (order < 2 || order > max_size || !is_power_of_two(order)) {
      detail::reject("a PSK order must be a power of two from 2 to ", max_size, ", but is ", order);
    }
    if (order == 2) return bpsk();
    std::vector<std::complex<double>> points(static_cast<std::size_t>(order));
    for (Index k = 0; k < order; ++k) {
      points[static_cast<std::size_t>(k ^ (k >> 1))] =
          std::polar(1.0, 2 * std::numbers::pi * detail::ratio(k, order));
    }
    return Constellation(std::move(points));
  }

  /// Whether both have the same points and probabilities, and are detected in the same way.
  bool operator==(const Constellation& other) const {
    return std::tie(geometry_, points_, probabilities_) ==
           std::tie(other.geometry_, other.points_, other.probabilities_);
  }

  /// The number of points.
  [[nodiscard]] Index size() const { return std::ssize(points_); }

  /// The points in the order of their labels.
  [[nodiscard]] const std::vector<std::complex<double>>& points() const { return points_; }

  /// The point with a label.
  [[nodiscard]] std::complex<double> point(Index label) const {
    if (label < 0 || label >= size()) {
      detail::reject("label must be from 0 to ", size() - 1, ", but is ", label);
    }
    return points_[static_cast<std::size_t>(label)];
  }

  /// log2 of the size. Throws unless the size is a power of two.
  [[nodiscard]] int bits_per_symbol() const {
    if (!is_power_of_two(size())) {
      detail::reject("to carry bits, the number of points must be a power of two, but is ", size());
    }
    return bits_for(size());
  }

  /// A point mass at each point.
  [[nodiscard]] SignalLaw law() const {
    std::vector<SignalLaw::Component> masses;
    masses.reserve(points_.size());
    for (std::size_t k = 0; k < points_.size(); ++k) {
      masses.push_back({.weight = probabilities_[k], .mean = points_[k]});
    }
    return SignalLaw(std::move(masses));
  }

  /// Writes E[x | r] and returns the sum of var[x | r] / `variance`. A real `r` needs real points.
  template <Dense In, Dense Out>
  double denoise(const In& r, double variance, Out&& out) const {
    using S = ScalarOf<In>;
    require_field<S>();
    return detail::denoise_atoms<S>(atoms<RealOf<S>>(), geometry_, amplitude_, r, variance, out);
  }

  /// log P(bit 0) / P(bit 1) from r = x + Gaussian noise of total `variance`, exactly. Each entry
  /// of r gets `bits_per_symbol()` rows. With `prior_llr`, laid out alike, the result is extrinsic.
  template <Dense In>
  [[nodiscard]] Matrix<RealOf<ScalarOf<In>>> llr(
      const In& r, double variance, const Matrix<RealOf<ScalarOf<In>>>& prior_llr = {}) const {
    detail::require_non_negative("variance", variance);
    return demap<ScalarOf<In>>(
        r, [&](Index) { return variance; }, prior_llr);
  }

  /// The same from the result of a solver. On a short block its `input_variance` can be far too
  /// low, so this raises it to the scatter of `input` about the points, and counts it as known only
  /// from that many entries, which tempers the large LLRs. A run that diverged says nothing.
  template <Dense Values>
  [[nodiscard]] Matrix<RealOf<ScalarOf<Values>>> llr(
      const Result<Values>& result, const Matrix<RealOf<ScalarOf<Values>>>& prior_llr = {}) const {
    using S = ScalarOf<Values>;
    detail::require_size("the number of reports in result.columns", std::ssize(result.columns),
                         result.input.cols());
    const auto variance = [&](Index k) {
      const Report& report = result.columns[static_cast<std::size_t>(k)];
      if (report.status == Status::diverged || report.iterations == 0) return detail::infinity;
      return scatter_of<S>(result.input.col(k), report.input_variance);
    };
    Matrix<RealOf<S>> ratios = demap<S>(result.input, variance, prior_llr);
    // Student's tail in place of the Gaussian one.
    const auto power =
        static_cast<RealOf<S>>(detail::ratio(result.input.rows() * detail::axes<S>, 2));
    for (RealOf<S>& ratio : ratios.reshaped()) {
      ratio = std::copysign(power * std::log1p(std::abs(ratio) / power), ratio);
    }
    return ratios;
  }

  /// Whether the two parts of r are denoised apart, so that state evolution integrates along lines.
  [[nodiscard]] bool splits_by_axis() const { return geometry_ != detail::Geometry::plane; }

  /// For detectors: whether `atoms()` are levels on one axis, levels on both, or points.
  [[nodiscard]] detail::Geometry geometry() const { return geometry_; }

  /// For detectors: the levels or points in the order of their labels, at unit signal power.
  template <std::floating_point Real>
  [[nodiscard]] std::span<const detail::Atom<Real>> atoms() const {
    return std::get<Atoms<Real>>(atoms_);
  }

  /// sqrt(E|x|^2).
  [[nodiscard]] double amplitude() const { return amplitude_; }

 private:
  template <std::floating_point Real>
  using Atoms = std::vector<detail::Atom<Real>>;

  Constellation() = default;

  static bool is_power_of_two(Index n) { return std::has_single_bit(static_cast<std::size_t>(n)); }
  static int bits_for(Index n) { return std::countr_zero(static_cast<std::size_t>(n)); }

  template <Number S>
  void require_field() const {
    if (!is_complex<S> && geometry_ != detail::Geometry::line) {
      detail::reject("a constellation with complex points needs complex measurements");
    }
  }

  /// The noise variance, from `least` up, that makes r most likely, by expectation maximisation.
  template <Number S>
  [[nodiscard]] double scatter_of(ConstVectorRef<S> r, double least) const {
    constexpr int steps = 10;
    Vector<S> mean(r.size());
    double variance = least;
    for (int step = 0; step < steps; ++step) {
      const double spread = denoise(r, variance, mean) * variance;
      const double fitted =
          (double{(r - mean).squaredNorm()} + spread) * detail::ratio(1, r.size());
      if (!(fitted > variance)) break;
      variance = fitted;
    }
    return variance;
  }

  template <Number S, std::invocable<Index> Variance>
  Matrix<RealOf<S>> demap(ConstMatrixRef<S> r, const Variance& variance_of_column,
                          const Matrix<RealOf<S>>& prior) const {
    using Real = RealOf<S>;
    require_field<S>();
    detail::require_finite<S>("r", r);
    Matrix<Real> llr(r.rows() * bits_per_symbol(), r.cols());
    const bool informed = prior.size() > 0;
    if (informed) detail::require_prior_llr(prior, llr.rows(), llr.cols());
    const auto rows = static_cast<std::size_t>(llr.rows());
    for (Index k = 0; rows > 0 && k < r.cols(); ++k) {
      detail::demap_atoms<S>(atoms<Real>(), geometry_, amplitude_, r.col(k),
                             variance_of_column(k) / detail::axes<S>,
                             informed ? std::span(&prior(0, k), rows) : std::span<const Real>(),
                             std::span(&llr(0, k), rows));
    }
    return llr;
  }

  void validate() const {
    if (size() < 2 || size() > max_size) {
      detail::reject("the number of points must be from 2 to ", max_size, ", but is ", size());
    }
    detail::require_size("the number of probabilities", std::ssize(probabilities_), size());
    detail::require_finite<std::complex<double>>("points",
                                                 Eigen::VectorXcd::Map(points_.data(), size()));
    for (std::size_t k = 0; k < points_.size(); ++k) {
      detail::require_positive("each of probabilities", probabilities_[k]);
      for (std::size_t other = 0; other < k; ++other) {
        if (points_[other] != points_[k]) continue;
        detail::reject("points ", other, " and ", k, " must differ, but both are ", points_[k]);
      }
    }
  }

  void add_atom(std::complex<double> position, double log_weight) {
    const std::complex<float> rounded(position);
    std::get<Atoms<double>>(atoms_).push_back({{position.real(), position.imag()}, log_weight});
    std::get<Atoms<float>>(atoms_).push_back(
        {{rounded.real(), rounded.imag()}, static_cast<float>(log_weight)});
  }

  std::vector<std::complex<double>> points_;
  std::vector<double> probabilities_;
  double amplitude_ = 1;
  detail::Geometry geometry_ = detail::Geometry::line;
  std::tuple<Atoms<float>, Atoms<double>> atoms_;
};

}  // namespace oamp
