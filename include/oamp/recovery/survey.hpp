#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <oamp/recovery/adjusted.hpp>

// What a few seeded products show of the rows and the columns of A, with no factorisation.
namespace oamp::detail {

/// The squared norm of each row.
template <Number S>
Vector<double> row_energies(ConstMatrixRef<S> values) {
  Vector<double> energies = Vector<double>::Zero(values.rows());
  for (Index k = 0; k < values.cols(); ++k) {
    energies += values.col(k).template cast<WithPrecision<S, double>>().cwiseAbs2();
  }
  return energies;
}

/// The standard deviation over the mean, less a known relative variance of the estimates.
inline double spread_of(const Vector<double>& values, double sampling_variance = 0) {
  const double relative = values.squaredNorm() / (values.sum() * values.mean());
  return std::sqrt(std::max(relative / (1 + sampling_variance) - 1, 0.0));
}

inline double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return values.empty() ? 0 : *middle;
}

enum class Lines { rows, columns };

/// The norms of the rows or the columns: exact for a stored matrix, and otherwise from probes.
/// Those that are only the rounding errors of the others become zero.
template <Number S>
Vector<double> line_norms(Operator<S> op, Lines lines) {
  const bool of_rows = lines == Lines::rows;
  const Index size = of_rows ? op.rows() : op.cols();
  Vector<double> energies = Vector<double>::Zero(size);
  if (const DenseStorage<S>* dense = op.model().dense()) {
    const auto& entries = dense->stored();
    if (of_rows != dense->transposed()) {
      energies = row_energies<S>(entries);
    } else {
      for (Index j = 0; j < size; ++j) energies(j) = energy<S>(entries.col(j));
    }
  } else if (op.model().sparse_entries()) {
    op.model().for_each_entry([&](Index i, Index j, S value) {
      energies(of_rows ? i : j) += std::norm(WithPrecision<S, double>(value));
    });
  } else {
    // The other lines themselves if they are few. Otherwise random sums, for norms within a tenth.
    const Index others = of_rows ? op.cols() : op.rows();
    const Index count = std::min(others, std::clamp<Index>((Index{1} << 24U) / size, 64, 256));
    Random random(0, 2);
    Vector<S> image(size);
    for (Index k = 0; k < count; ++k) {
      Vector<S> probe = Vector<S>::Unit(others, k);
      if (count < others) probe = random.normal<S>(others, 1) / std::sqrt(RealOf<S>(count));
      of_rows ? op.apply(probe, image) : op.apply_adjoint(probe, image);
      energies += row_energies<S>(image);
    }
  }
  // The median stands for the others, since one line in large units says nothing of their rounding.
  const double rounding = square(threshold::rounding_units * epsilon<S>);
  std::vector<double> real(energies.begin(), energies.end());
  std::erase_if(real, [least = rounding * energies.maxCoeff()](double e) { return e <= least; });
  return (energies.array() > rounding * median_of(real)).select(energies.cwiseSqrt(), 0.0);
}

/// Looks at every column through a short random signature, its product with a few random rows.
template <Number S>
class ColumnSurvey {
 public:
  explicit ColumnSurvey(Operator<S> op) {
    // A stored matrix multiplies many vectors almost as fast as one.
    length_ =
        stored(op) ? longest : std::clamp<Index>((Index{1} << 16U) / op.cols(), table, longest);
    Matrix<S> sketch(op.cols(), length_);
    op.apply_adjoint(Random(0).normal<S>(op.rows(), length_), sketch);
    const Vector<double> energies = row_energies<S>(sketch);
    if (may_be_uneven(energies)) norms = line_norms(op, Lines::columns);
    find_twins(sketch, energies);
  }

  Vector<double> norms;  ///< Empty if they are all alike.
  /// Pairs of nearly parallel columns.
  std::vector<std::pair<Index, Index>> twins;

 private:
  static constexpr Index longest = 32;
  static constexpr Index table = 8;  // entries of a signature for each way of sorting
  static constexpr double false_alarms = 1e-3;

  /// By Chernoff's bound, whether one energy is over twice as far from the mean as chance allows.
  [[nodiscard]] bool may_be_uneven(const Vector<double>& energies) const {
    const double freedom = axes<S> * double(length_);
    const double rare = std::log(false_alarms / double(energies.size()));
    const auto unlikely = [&](double t) { return freedom / 2 * (std::log(t) + 1 - t) < rare; };
    const double mean = energies.mean();
    return mean == 0 || spread_of(energies, 2 / freedom) > threshold::uneven_spread ||
           unlikely(std::min(2 * energies.minCoeff() / mean, 1.0)) ||
           unlikely(std::max(energies.maxCoeff() / mean / 2, 1.0));
  }

  /// Sorts the columns by the signs in their signatures, which brings parallel ones together, and
  /// compares neighbours. That takes N log N, where all pairs would take N^2.
  void find_twins(const Matrix<S>& sketch, const Vector<double>& energies) {
    using Single = WithPrecision<S, float>;
    const Index size = sketch.rows();
    Matrix<Single> signatures(length_, size);
    for (Index j = 0; j < size; ++j) {
      const bool seen = energies(j) > 0 && (norms.size() == 0 || norms(j) > 0);
      const auto gain = RealOf<S>(seen ? 1 / std::sqrt(energies(j)) : 0);
      signatures.col(j) = (sketch.row(j).transpose() * gain).template cast<Single>();
    }
    const Index window = length_ / 2;
    const Index bits = std::min<Index>(std::ilogb(1 + ratio(size, window)) + 1, length_ - 1);
    const double chance =
        1 - std::pow(false_alarms / square(double(size)), ratio(2, axes<S> * (length_ - 1)));
    const double parallel = std::min(chance, 1 - threshold::rounding_units * epsilon<float>);
    std::vector<std::pair<double, Index>> keys(static_cast<std::size_t>(size));
    std::vector<bool> paired(keys.size());
    for (Index first = 0; first + table <= length_; first += table) {
      for (Index j = 0; j < size; ++j) {
        const Single reference = Eigen::numext::conj(signatures(first, j));
        double key = 0;
        for (Index bit = 1; bit <= bits; ++bit) {
          key = 2 * key + (std::real(reference * signatures((first + bit) % length_, j)) > 0);
        }
        keys[std::size_t(j)] = {key + Eigen::numext::abs2(reference) / 2, j};
      }
      std::sort(keys.begin(), keys.end());
      for (auto key = keys.begin(); key != keys.end(); ++key) {
        const Index j = key->second;
        const auto last = key + std::min<Index>(window + 1, keys.end() - key);
        for (auto other = key + 1; other != last && !paired[std::size_t(j)]; ++other) {
          if (std::norm(signatures.col(j).dot(signatures.col(other->second))) < parallel) continue;
          paired[std::size_t(j)] = true;
          twins.emplace_back(j, other->second);
        }
      }
    }
  }

  Index length_;
};

}  // namespace oamp::detail
