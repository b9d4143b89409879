#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include <oamp/core/errors.hpp>
#include <oamp/core/gauss_kronrod.hpp>

namespace oamp {

/// The eigenvalues of A^H A (squared singular values) for an M x N matrix, as a distribution:
/// positive eigenvalues with weights, and the remaining weight at zero.
class Spectrum {
 public:
  /// Eigenvalues that each occur once. Zeros may be given or left out.
  Spectrum(ConstVectorRef<double> eigenvalues, Index rows, Index cols, Field field = Field::real)
      : Spectrum(eigenvalues, Vector<double>::Constant(eigenvalues.size(), detail::ratio(1, cols)),
                 rows, cols, field) {}

  /// Eigenvalues that each stand for a fraction `weights(i)` of all N.
  Spectrum(ConstVectorRef<double> eigenvalues, ConstVectorRef<double> weights, Index rows,
           Index cols, Field field = Field::real)
      : rows_(detail::require_count("rows", rows)),
        cols_(detail::require_count("cols", cols)),
        field_(field),
        eigenvalues_(eigenvalues.size()),
        weights_(eigenvalues.size()) {
    detail::require_size("the number of weights", weights.size(), eigenvalues.size());
    Index kept = 0;
    for (Index i = 0; i < eigenvalues.size(); ++i) {
      eigenvalues_(kept) = detail::require_non_negative("an eigenvalue", eigenvalues(i));
      weights_(kept) = detail::require_non_negative("an eigenvalue's weight", weights(i));
      if (eigenvalues(i) > 0 && weights(i) > 0) ++kept;
    }
    eigenvalues_.conservativeResize(kept);
    weights_.conservativeResize(kept);

    constexpr double rounding = 1e-11;
    const double full_rank = detail::ratio(std::min(rows, cols), cols);
    const double positive = weights_.sum();
    if (positive > full_rank + rounding) {
      detail::reject("a ", rows, " x ", cols, " matrix has at most ", std::min(rows, cols),
                     " positive eigenvalues, but ", positive * static_cast<double>(cols),
                     " are given");
    }
    null_fraction_ = 1 - (positive > full_rank - rounding ? full_rank : positive);
    mean_ = weights_.dot(eigenvalues_);
  }

  /// The large-system law for IID entries of variance 1/M. With it, (32) becomes (42).
  static Spectrum marchenko_pastur(Index rows, Index cols, Field field = Field::real) {
    const double aspect =
        detail::ratio(detail::require_count("rows", rows), detail::require_count("cols", cols));
    const double root = 1 / std::sqrt(aspect);
    const double lowest = detail::square(1 - root);
    // With eigenvalue = lowest + 4 root sin^2(angle / 2) the density is smooth in the angle, but
    // has a pole near 0 when M is near N. Panels halve until they resolve it.
    const double finest = std::max(std::sqrt(lowest / root), 1e-12);
    std::vector<double> values;
    std::vector<double> weights;
    for (double upper = std::numbers::pi; upper > 0;) {
      const double lower = upper > finest ? upper / 2 : 0;
      for (const detail::KronrodNode& node : detail::kronrod_rule) {
        const double angle = (upper + lower + (upper - lower) * node.position) / 2;
        values.push_back(lowest + 4 * root * detail::square(std::sin(angle / 2)));
        weights.push_back(node.weight * (upper - lower) * detail::square(std::sin(angle)) /
                          (std::numbers::pi * values.back()));
      }
      upper = lower;
    }
    const auto size = static_cast<Index>(values.size());
    return {Vector<double>::Map(values.data(), size), Vector<double>::Map(weights.data(), size),
            rows, cols, field};
  }

  /// A A^H = (N/M) I, as in (45). With it, (32) becomes (46).
  static Spectrum partial_orthogonal(Index rows, Index cols, Field field = Field::real) {
    return tight_frame(detail::ratio(cols, rows), rows, cols, field);
  }

  /// A A^H = bound I.
  static Spectrum tight_frame(double bound, Index rows, Index cols, Field field = Field::real) {
    if (detail::require_count("rows", rows) > cols) {
      detail::reject("orthogonal rows need rows <= cols, but the size is ", rows, " x ", cols);
    }
    return {Vector<double>::Constant(1, bound),
            Vector<double>::Constant(1, detail::ratio(rows, cols)), rows, cols, field};
  }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  /// Whether the signals that the matrix measures are real or complex.
  [[nodiscard]] Field field() const { return field_; }
  /// The positive eigenvalues.
  [[nodiscard]] const Vector<double>& eigenvalues() const { return eigenvalues_; }
  /// The fraction of all N eigenvalues that each positive one stands for.
  [[nodiscard]] const Vector<double>& weights() const { return weights_; }
  /// The fraction of the N eigenvalues that are zero.
  [[nodiscard]] double null_fraction() const { return null_fraction_; }
  /// tr(A^H A) / N, the mean squared norm of a column.
  [[nodiscard]] double mean() const { return mean_; }

  /// M less the degrees of freedom of the ridge fit with this shift: the rows left to the noise.
  [[nodiscard]] double spare_rows(double shift) const {
    const auto cols = static_cast<double>(cols_);
    const double beyond_rank = std::round(static_cast<double>(rows_) - cols * (1 - null_fraction_));
    return cols * (weights_.array() / (1 + eigenvalues_.array() / shift)).sum() +
           std::max(beyond_rank, 0.0);
  }

  /// log det(I + A A^H / shift).
  [[nodiscard]] double log_determinant(double shift) const {
    return static_cast<double>(cols_) *
           (weights_.array() * (1 + eigenvalues_.array() / shift).log()).sum();
  }

  /// The same eigenvalues, for signals of another field.
  [[nodiscard]] Spectrum with_field(Field field) const {
    Spectrum other = *this;
    other.field_ = field;
    return other;
  }

 private:
  Index rows_;
  Index cols_;
  Field field_;
  Vector<double> eigenvalues_;
  Vector<double> weights_;
  double null_fraction_ = 1;
  double mean_ = 0;
};

}  // namespace oamp
