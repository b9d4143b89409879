#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/recovery/candidate.hpp>
#include <oamp/recovery/ridge.hpp>

namespace oamp::detail {

/// y^H (A A^H + shift)^-1 y for any shift: by a solve, or else by the Gauss rule that starts at y.
template <Number S>
class WhitenedEnergy {
 public:
  WhitenedEnergy(const System<S>& system, ConstVectorRef<S> y) : stage_(system) {
    stage_.load(y, 1, false);
    if (!system.matrix_free()) return;
    const double total = energy<S>(y);
    GramProduct<S> gram(system.factorisation().coarse.value_or(system.op()));
    const double finest = system.factorisation().gram->least_shift() / system.spectrum().mean();
    const LanczosRule rule(gram, Vector<S>(y / RealOf<S>(std::sqrt(total))), finest,
                           most_lanczos_steps);
    rule.append_to(nodes_, weights_, total);
  }

  double operator()(double shift) {
    if (nodes_.empty()) return stage_.whitened_energy(stage_.solve(shift, {}), 0);
    double sum = 0;
    for (std::size_t i = 0; i < nodes_.size(); ++i)
      sum += weights_[i] / (std::max(nodes_[i], 0.0) + shift);
    return sum;
  }

 private:
  LinearStage<S> stage_;
  std::vector<double> nodes_;
  std::vector<double> weights_;
};

/// The exact posterior under Gaussian priors, averaged over their size and over the noise.
///
/// Along a singular vector with the eigenvalue l, y has the variance scale (l + shift) (1 + l /
/// knee). An infinite knee is a white x. A finite one adds power where A is strong, as a smooth x
/// under a blur has it; a white prior alone would take that for power everywhere.
template <Number S>
class LinearPosterior {
 public:
  LinearPosterior(const System<S>& system, ConstVectorRef<S> y, std::optional<double> noise);

  /// E|x|^2 under the likeliest white prior.
  [[nodiscard]] double signal_power() const { return signal_power_; }
  /// The expected share of y's power that is noise.
  [[nodiscard]] double noise_share() const { return noise_ / power_; }

  /// The evidence of `candidate`, which costs nothing more.
  [[nodiscard]] double evidence() const { return evidence_; }
  /// The degrees of freedom of its fit.
  [[nodiscard]] double freedom() const {
    return double(system_.rows()) - system_.spectrum().spare_rows(chosen_.shift);
  }
  /// The estimate and its error. `uneven` asks for the error of each entry apart.
  [[nodiscard]] Candidate<S> candidate(bool uneven) const;

 private:
  static constexpr double half_axes = 0.5 * axes<S>;
  static constexpr double stride = 1.5;  // between the shifts that are tried

  struct Hypothesis {
    double shift = 0;
    double knee = infinity;
    double scale = 0;
    double log_weight = 0;  // its evidence, times a prior that is flat in the log of the shift
    double weight = 0;      // for the error, with a prior that expects both signal and noise

    [[nodiscard]] double signal(double eigenvalue) const {
      return scale * (1 + (eigenvalue + shift) / knee);
    }
  };

  void weigh();
  [[nodiscard]] Matrix<S> estimate(const Matrix<S>& y) const;

  const System<S>& system_;
  Vector<S> y_;
  double power_;                        // of y
  double least_shift_;                  // that the system resolves
  std::vector<Hypothesis> hypotheses_;  // by falling shift
  Hypothesis chosen_;
  double evidence_ = 0;
  double noise_ = 0;
  double signal_power_ = 0;
};

template <Number S>
LinearPosterior<S>::LinearPosterior(const System<S>& system, ConstVectorRef<S> y,
                                    std::optional<double> noise)
    : system_(system), y_(y), power_(energy<S>(y) * ratio(1, y.size())) {
  const Spectrum& spectrum = system.spectrum();
  const auto rows = double(system.rows());
  const double largest = spectrum.eigenvalues().maxCoeff();
  least_shift_ = std::max(system.factorisation().gram->least_shift(), rounding_noise<S> * largest);
  // The grid ends where the evidence is flat, 1e4 beyond the spectrum; each end stands for the
  // decades past it. With spare rows it is never flat below.
  const bool spare = spectrum.spare_rows(least_shift_) >= 1 && spectrum.spare_rows(0) > 0;
  const double flat = spare ? 0 : spectrum.eigenvalues().minCoeff() / 1e4;
  const double per_decade = 1 / std::log10(stride);

  WhitenedEnergy<S> whitened(system, y);
  std::vector<std::array<double, 3>> grid;  // shift, whitened energy, log det(A A^H + shift)
  double best = -infinity;
  for (double shift = 100 * largest;; shift /= stride) {
    const bool last = shift / stride < std::max(least_shift_, flat);
    const double own = whitened(shift);
    const double log_determinant = spectrum.log_determinant(shift) + rows * std::log(shift);
    const auto consider = [&](double knee, double misfit, double log_volume, double prior) {
      double scale = noise ? *noise / shift : misfit / rows;
      if (last) scale = std::max(scale, misfit / rows);
      if (!(misfit > 0 && scale > 0)) return -infinity;
      const double evidence = -half_axes * (rows * std::log(scale) + log_volume + misfit / scale);
      hypotheses_.push_back({shift, knee, scale, evidence + std::log(prior)});
      return evidence;
    };
    const double span = grid.empty() ? 3 * per_decade : last && !spare ? 10 * per_decade : 1;
    const double white = consider(infinity, own, log_determinant, span);
    if (white >= best && white > -infinity) signal_power_ = hypotheses_.back().scale;
    best = std::max(best, white);
    // Partial fractions give a knee's evidence from two shifts, while they keep half their digits.
    for (Index i = std::ssize(grid) - 3; i >= 0; i -= 6) {
      const auto [knee, other, other_determinant] = grid[std::size_t(i)];
      if (knee > largest || knee * threshold::gram_condition < largest) continue;
      consider(knee, knee / (knee - shift) * (own - other),
               log_determinant + other_determinant - rows * std::log(knee), span / 50);
    }
    grid.push_back({shift, own, log_determinant});
    const bool past_peak = shift < spectrum.eigenvalues().minCoeff() &&
                           white < best - 4 * threshold::decisive_evidence;
    if (last || past_peak) break;
  }
  weigh();
}

/// Where y cannot tell noise from signal, an average would halve the estimate. So the estimate is
/// that of the median shift, which is then a small one, and only the error is averaged.
template <Number S>
void LinearPosterior<S>::weigh() {
  double most = -infinity;
  for (const Hypothesis& h : hypotheses_) most = std::max(most, h.log_weight);
  double total = 0;
  for (Hypothesis& h : hypotheses_) total += h.weight = std::exp(h.log_weight - most);
  // The prior spreads over about 20 decades.
  evidence_ = most + std::log(total * std::log10(stride) / 20);

  auto median = hypotheses_.begin();
  for (double left = total / 2; (left -= median->weight) > 0;) ++median;
  chosen_ = *median;
  for (const Hypothesis& h : hypotheses_) {
    if (h.shift == chosen_.shift && h.weight > chosen_.weight) chosen_ = h;
  }

  total = 0;
  for (Hypothesis& h : hypotheses_) {
    // A half-Cauchy prior on the size of the noise over the signal's. It all but rules out the
    // decades that the two ends stand for.
    const double excess =
        h.shift / (system_.spectrum().mean() * ratio(system_.cols(), system_.rows()));
    const bool end = h.shift == hypotheses_.back().shift || h.shift == hypotheses_.front().shift;
    // An x that is not white can hide more of its power than the evidence allows.
    if (h.shift < chosen_.shift) h.weight = std::pow(h.weight, threshold::evidence_power);
    total += h.weight *= std::sqrt(excess) / (1 + excess) / (end ? 4 : 1);
  }
  for (Hypothesis& h : hypotheses_) noise_ += (h.weight /= total) * h.scale * h.shift;
}

template <Number S>
Matrix<S> LinearPosterior<S>::estimate(const Matrix<S>& y) const {
  if (chosen_.shift == hypotheses_.front().shift) return Matrix<S>::Zero(system_.cols(), y.cols());
  const double shift = chosen_.shift == hypotheses_.back().shift ? least_shift_ : chosen_.shift;
  const auto ridge = [&](double with) {
    Matrix<S> x = ridge_estimate<S>(system_, y, with);
    // Near least squares, the error of the solve could exceed that of the noise.
    const Spectrum& spectrum = system_.spectrum();
    const bool exact =
        spectrum.null_fraction() == 0 && 100 * with < spectrum.eigenvalues().minCoeff();
    Matrix<S> fit(y.rows(), y.cols());
    for (int pass = 0; pass < 2 && exact; ++pass) {
      Operator<S>(system_.op()).apply(x, fit);
      x += ridge_estimate<S>(system_, y - fit, with);
    }
    return x;
  };
  if (chosen_.knee == infinity) return ridge(shift);
  const auto share = RealOf<S>(shift / (chosen_.knee - shift));
  return (1 + share) * ridge(shift) - share * ridge(chosen_.knee);
}

template <Number S>
Candidate<S> LinearPosterior<S>::candidate(bool uneven) const {
  const Spectrum& spectrum = system_.spectrum();
  const auto values = spectrum.eigenvalues().array();
  const auto weights = spectrum.weights().array();
  const auto lost = [&](const Hypothesis& h) -> Eigen::ArrayXd {
    return ((1 + values / h.shift) * (1 + values / h.knee)).inverse();
  };
  const Eigen::ArrayXd own = lost(chosen_);
  // The squared least-squares estimate along each singular vector, as the chosen model expects it.
  const Eigen::ArrayXd sizes = chosen_.scale * chosen_.shift / (own * values);
  double mse = 0;
  double power = 0;
  double resolved = 0;
  for (const Hypothesis& h : hypotheses_) {
    if (h.weight < epsilon<float>) continue;
    const Eigen::ArrayXd other = lost(h);
    const double variance = spectrum.null_fraction() * h.signal(0) +
                            (weights * other * h.scale * (1 + (values + h.shift) / h.knee)).sum();
    mse += h.weight * (variance + (weights * sizes * (other - own).square()).sum());
    power += h.weight * h.signal(spectrum.mean());
    if ((1 + threshold::resolved_ratio) * variance < h.signal(spectrum.mean()))
      resolved += h.weight;
  }

  Candidate<S> linear = Candidate<S>::constant(system_.cols(), 0, mse);
  Matrix<S> both(y_.size(), 2);
  both << y_, image_of<S>(system_.op(), Vector<S>::Ones(system_.cols()));
  both = estimate(both);
  linear.probability.setConstant(std::min(resolved, 1.0));
  if (uneven) {
    const Vector<double> errors = simulate_leverages(system_, chosen_.shift, 64).unexplained;
    if (errors.mean() > 0) linear.variance = errors * (mse / errors.mean());
  }
  // All entries may share a mean as large as their spread. It is found as far as A sees it.
  const Vector<S> unseen = S(1) - both.col(1).array();
  const double precision = 1 + std::max<double>(std::real(both.col(1).sum()), 0);
  linear.mean = both.col(0);
  if (chosen_.knee == infinity) linear.mean += unseen * (both.col(0).sum() / RealOf<S>(precision));
  linear.input = linear.mean;
  // Nor can y confirm that a smooth x has next to nothing where A is blind.
  const double hidden = power / precision * energy<S>(unseen) / double(unseen.size()) +
                        (chosen_.knee < infinity ? threshold::harmless_misfit *
                                                       spectrum.null_fraction() * linear.power()
                                                 : 0);
  linear.variance.array() += hidden;
  linear.report = {Status::converged, 0, mse + hidden, mse, noise_};
  linear.model = {Method::linear, SignalLaw({{1, 0, power}})};
  linear.evidence = evidence_;
  linear.shift = chosen_.shift;
  linear.spare_rows = spectrum.spare_rows(chosen_.shift);
  return linear;
}

/// Least squares by reflections, for a tall A that is too ill-conditioned for A A^H. Its evidence
/// is that of Zellner's prior, under which A x is white.
template <Number S>
Candidate<S> least_squares(const DenseStorage<S>& a, Vector<S> y, std::optional<double> noise) {
  const Projection<S> qr(a.template columns<S>(0, a.cols(), 1));
  qr.reflect(y);
  const auto rank = double(qr.rank());
  const double spare = double(y.size()) - rank;
  const double outside = energy<S>(y.tail(y.size() - qr.rank()));
  const double floor = rounding_noise<S> * energy<S>(y) * ratio(1, y.size());
  const double variance = std::max(noise.value_or(outside / spare), floor);
  const double inside = std::max(energy<S>(y.head(qr.rank())) / rank, variance);

  Candidate<S> fit{qr.solve(y), variance * qr.variances(), Vector<double>::Ones(a.cols()), {}};
  fit.input = fit.mean;
  fit.report = {Status::converged, 0, fit.variance.mean(), fit.variance.mean(), variance};
  fit.model.method = Method::linear;
  fit.spare_rows = spare;
  fit.evidence = -0.5 * axes<S> *
                 (rank * (std::log(inside) + 1) + spare * std::log(variance) + outside / variance);
  if (qr.rank() < a.cols()) fit.distrust(Reason::not_unique);
  return fit;
}

}  // namespace oamp::detail
