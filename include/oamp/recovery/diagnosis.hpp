#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <oamp/learning/column_scaling.hpp>
#include <oamp/learning/linear_fit.hpp>
#include <oamp/linear/prepare.hpp>

namespace oamp::detail {

/// What is known about a matrix before any y is seen.
template <Number S>
struct Diagnosis {
  /// Whether it is unlike a random matrix, so that OAMP may misjudge its own error.
  bool doubtful = false;
  std::shared_ptr<const ColumnScaling> scaling;  ///< If scaling its columns helps.
  std::optional<System<S>> scaled;
};

/// Examines a matrix by seeded products. OAMP gives all entries one variance, which holds if the
/// columns have like leverages, the diagonal of H = A^H (A A^H + median eigenvalue)^-1 A, and if
/// no two are nearly parallel.
template <Number S>
class Examination {
  using Real = RealOf<S>;

 public:
  explicit Examination(const System<S>& system) : system_(system), op_(system.op()) {}

  Diagnosis<S> diagnose() {
    Diagnosis<S> diagnosis;
    // A fast transform has no dense columns to compare, and scaling would cost it its Gram matrix.
    const bool frame = system_.spectrum().eigenvalues().size() == 1 && op_.rows() > 1;
    // Each sampled column costs a solve, which only a factorisation makes cheap.
    diagnosis.doubtful = sampled_columns_stand_out(frame || system_.matrix_free() ? 4 : 16) ||
                         has_dependent_columns();
    if (frame && !pairs_affordable()) return diagnosis;
    const Matrix<S> sketch = random_back_projections(pairs_affordable() ? 48 : 32);
    const bool uneven = norms_differ(sketch);
    diagnosis.doubtful =
        diagnosis.doubtful || uneven || (pairs_affordable() && has_parallel_pair(sketch));
    if (uneven) choose_scaling(diagnosis);
    return diagnosis;
  }

 private:
  /// Comparing all pairs of columns must cost little beside a solve.
  [[nodiscard]] bool pairs_affordable() const {
    const bool frame = system_.spectrum().eigenvalues().size() == 1;
    return op_.cols() <=
           (frame ? 512 : std::max<Index>(8192, 8 * std::min<Index>(op_.rows(), 4096)));
  }

  /// With enough rows, the spectrum shows a dependence among any number of columns: as a zero, or
  /// as an eigenvalue far below those of a random matrix.
  [[nodiscard]] bool has_dependent_columns() const {
    if (op_.rows() < op_.cols()) return false;
    const Spectrum& spectrum = system_.spectrum();
    const double edge = square(1 - std::sqrt(ratio(op_.cols(), op_.rows()))) * spectrum.mean();
    return lacks_rank(system_) || spectrum.eigenvalues().minCoeff() < 0.05 * edge;
  }

  /// Takes a few exact columns of H.
  bool sampled_columns_stand_out(Index wanted) {
    const Index count = std::min(wanted, op_.cols());
    Matrix<S> units = Matrix<S>::Zero(op_.cols(), count);
    std::vector<Index> picked;
    for (Index k = 0; k < count; ++k) {
      // One from each stretch, and always the first, where a basis keeps its coarsest vectors.
      const Index stretch = op_.cols() / count;
      picked.push_back(k * stretch + (k == 0 ? 0 : random_.below(stretch)));
      units(picked.back(), k) = 1;
    }
    Matrix<S> columns(op_.rows(), count);
    op_.apply(units, columns);
    LinearFit<S> fit(system_, columns);
    Matrix<S> h = fit.estimate(fit.median(), true);
    const double mean = 1 / decorrelate_shifted(system_.spectrum(), fit.median()).gain;
    Index k = 0;
    for (const Index j : picked) {
      const double leverage = std::abs(std::exchange(h(j, k), S(0)));
      const double coupling = std::sqrt(h.col(k++).cwiseAbs2().maxCoeff());
      if (std::abs(leverage - mean) > 0.3 * mean || coupling > 0.4 * mean) return true;
    }
    return false;
  }

  /// Row j is a short random signature of column j.
  Matrix<S> random_back_projections(Index count) {
    Matrix<S> sketch(op_.cols(), count);
    op_.apply_adjoint(random_.normal<S>(op_.rows(), count), sketch);
    sketch *=
        static_cast<Real>(1 / std::sqrt(system_.spectrum().mean() * static_cast<double>(count)));
    return sketch;
  }

  static Vector<double> row_energies(const Matrix<S>& values) {
    Vector<double> energies = Vector<double>::Zero(values.rows());
    for (Index k = 0; k < values.cols(); ++k) {
      for (Index j = 0; j < values.rows(); ++j) energies(j) += Eigen::numext::abs2(values(j, k));
    }
    return energies;
  }

  /// The standard deviation over the mean, less a known relative variance of the estimates.
  static double spread(const Vector<double>& values, double sampling_variance) {
    const double relative = values.squaredNorm() / (values.sum() * values.mean());
    return std::sqrt(std::max(relative / (1 + sampling_variance) - 1, 0.0));
  }

  static bool norms_differ(const Matrix<S>& sketch) {
    const Vector<double> energies = row_energies(sketch);
    return energies.minCoeff() < 0.05 || energies.maxCoeff() > 5 ||
           spread(energies, ratio(2, axes<S> * sketch.cols())) > 0.3;
  }

  /// Whether two signatures are closer than chance would make any, but once in a thousand times.
  static bool has_parallel_pair(const Matrix<S>& sketch) {
    using Single = WithPrecision<S, float>;
    const Vector<double> energies = row_energies(sketch);
    const Index size = sketch.rows();
    Matrix<Single> signatures(sketch.cols(), size);
    for (Index j = 0; j < size; ++j) {
      const auto gain = static_cast<Real>(1 / std::sqrt(energies(j)));
      for (Index k = 0; k < sketch.cols(); ++k)
        signatures(k, j) = static_cast<Single>(sketch(j, k) * gain);
    }
    const double pairs = square(static_cast<double>(size)) / 2;
    const double chance = 1 - std::pow(1e-3 / pairs, ratio(2, axes<S> * (sketch.cols() - 1)));
    constexpr Index strip = 64;
    Matrix<Single> products(size, strip);
    for (Index first = 0; first < size; first += strip) {
      const Index width = std::min(strip, size - first);
      auto block = products.topLeftCorner(size - first, width);
      multiply<Single>(block, Update::assign, Form::adjoint, signatures.rightCols(size - first),
                       signatures.middleCols(first, width));
      block.diagonal().setZero();
      if (block.cwiseAbs2().maxCoeff() > chance) return true;
    }
    return false;
  }

  struct Leverages {
    Vector<double> odds;  // h / (1 - h)
    double spread;        // of h
  };

  /// In a simulated Gaussian problem, the linear estimate has variance h and its error 1 - h.
  Leverages leverages(const System<S>& system) {
    constexpr Index count = 256;
    const double median = median_eigenvalue(system.spectrum());
    Matrix<S> x = random_.normal<S>(system.cols(), count);
    Matrix<S> y(system.rows(), count);
    Operator<S>(system.op()).apply(x, y);
    y += static_cast<Real>(std::sqrt(median)) * random_.normal<S>(y.rows(), count);
    const Matrix<S> estimate = LinearFit<S>(system, y).estimate(median, true);
    x -= estimate;
    const Vector<double> odds = row_energies(estimate).cwiseQuotient(row_energies(x));
    const Vector<double> h = odds.array() / (1 + odds.array());
    return {odds, spread(h, ratio(4, axes<S> * count) * square(1 - h.mean()))};
  }

  /// Drops zero columns. Then tries unit norms, and up to four moves towards equal leverages,
  /// keeping each only if it evens them out: unit norms alone can ruin a matrix of low rank plus
  /// noise.
  void choose_scaling(Diagnosis<S>& diagnosis) {
    const bool is_small = op_.rows() * op_.cols() <= Index{1} << 24U;
    constexpr Index held = 32;  // Projections at a time, each as long as x.
    const Index rounds = (is_small ? 256 : 64) / held;
    Vector<double> energies = Vector<double>::Zero(op_.cols());
    for (Index round = 0; round < rounds; ++round) {
      energies += row_energies(random_back_projections(held)) / static_cast<double>(rounds);
    }
    std::vector<Index> kept;
    for (Index j = 0; j < energies.size(); ++j) {
      if (energies(j) > square(epsilon<S>)) kept.push_back(j);
    }
    const auto candidate = [&](Vector<double> scales) {
      scales /= std::sqrt(scales.squaredNorm() / static_cast<double>(scales.size()));
      auto scaling = std::make_shared<const ColumnScaling>(ColumnScaling{kept, std::move(scales)});
      const Operator<S> scaled(std::make_unique<ScaledOperator<S>>(op_, scaling));
      const Route route =
          is_small || !system_.matrix_free() ? Route::factorised : Route::matrix_free;
      return Diagnosis<S>{true, scaling,
                          operator_system(scaled, {.many_solves = false, .route = route})};
    };
    const auto size = static_cast<Index>(kept.size());
    Vector<double> norms(size);
    for (Index i = 0; i < size; ++i)
      norms(i) = std::sqrt(energies(kept[static_cast<std::size_t>(i)]));
    if (!is_small) {
      diagnosis = candidate(norms);
      return;
    }

    if (size < op_.cols()) diagnosis = candidate(Vector<double>::Ones(size));
    Leverages present = leverages(diagnosis.scaled ? *diagnosis.scaled : system_);
    for (int move = 0; move < 5 && present.spread > 0.15; ++move) {
      Vector<double> scales = move == 0 ? norms : present.odds.cwiseSqrt().eval();
      if (move > 0 && diagnosis.scaling) scales.array() *= diagnosis.scaling->scales.array();
      Diagnosis<S> next = candidate(scales);
      Leverages after = leverages(*next.scaled);
      if (after.spread < 0.9 * present.spread) {
        diagnosis = std::move(next);
        present = std::move(after);
      } else if (move > 0) {
        break;
      }
    }
  }

  const System<S>& system_;
  Operator<S> op_;
  Random random_{0};
};

/// The diagnosis of a system that is not zero. It is made at the first call, for all its copies.
template <Number S>
const Diagnosis<S>& diagnosis_of(const System<S>& system) {
  DiagnosisCache<S>& cache = system.diagnosis_cache();
  const std::lock_guard lock(cache.mutex);
  if (!cache.value)
    cache.value = std::make_shared<const Diagnosis<S>>(Examination<S>(system).diagnose());
  return *cache.value;
}

}  // namespace oamp::detail
