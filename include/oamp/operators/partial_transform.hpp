#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/operators/kernels/plans.hpp>
#include <oamp/operators/sampling.hpp>

namespace oamp {
namespace detail {

using Positions = Eigen::Matrix<std::uint32_t, Eigen::Dynamic, 1>;

/// Flips signs, transforms, and picks entries of the plan's work space.
template <Number S, class Plan>
class SampledTransform {
 public:
  using Scalar = S;

  /// Keeps the given rows, in that order.
  SampledTransform(Signs signs, const std::vector<Index>& rows)
      : signs_(std::make_shared<const Signs>(std::move(signs))) {
    const auto place_by = [&](const auto& transform) {
      Positions positions(std::ssize(rows));
      std::transform(rows.begin(), rows.end(), positions.begin(), [&](Index row) {
        return static_cast<std::uint32_t>(transform.position(row));
      });
      positions_ = std::make_shared<const Positions>(std::move(positions));
    };
    if constexpr (has_smooth) {
      if (Plan::Smooth::suits(cols())) {
        place_by(smooth_.emplace(cols()));
        return;
      }
    }
    plan_ = std::make_shared<const Plan>(cols());
    work_ = Scratch<Real>(axes<S> * plan_->plane_size());
    place_by(*plan_);
  }

  [[nodiscard]] Index rows() const { return positions_->size(); }
  [[nodiscard]] Index cols() const { return signs_->size(); }

  /// A A^H = (N / M) I, as in (45).
  [[nodiscard]] double frame_bound() const { return ratio(cols(), rows()); }

  /// y = A x.
  void apply(ConstVectorRef<S> x, VectorRef<S> y);

  /// x = A^H y.
  void apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x);

 protected:
  /// The same rows in the order in which the plan leaves them, and that order.
  [[nodiscard]] std::pair<SampledTransform, std::vector<Index>> sorted() const {
    Positions row_at = Positions::Zero(Index{positions_->maxCoeff()} + 1);  // counted from 1
    for (Index i = 0; i < rows(); ++i) row_at((*positions_)(i)) = static_cast<std::uint32_t>(i + 1);
    std::vector<Index> order;
    order.reserve(static_cast<std::size_t>(rows()));
    for (const Index row : row_at) {
      if (row > 0) order.push_back(row - 1);
    }
    Positions positions = *positions_;
    std::transform(order.begin(), order.end(), positions.begin(),
                   [&](Index row) { return (*positions_)(row); });
    SampledTransform copy = *this;
    copy.positions_ = std::make_shared<const Positions>(std::move(positions));
    return {std::move(copy), order};
  }

 private:
  using Real = RealOf<S>;
  static constexpr bool has_smooth = !std::same_as<typename Plan::Smooth, std::monostate>;
  /// A smooth DCT takes the real and the imaginary parts one after the other.
  using Part = std::conditional_t<Plan::folds_input, Real, S>;
  static constexpr Index parts = axes<S> / axes<Part>;

  /// The work space seen as numbers of type `S`.
  struct Planes {
    Real* data;
    Index size;

    [[nodiscard]] S get(Index at) const {
      if constexpr (is_complex<S>) {
        return {data[at], data[size + at]};
      } else {
        return data[at];
      }
    }
    void set(Index at, S value) const {
      data[at] = Eigen::numext::real(value);
      if constexpr (is_complex<S>) data[size + at] = value.imag();
    }
  };

  Planes planes() { return {work_->data(), plan_->plane_size()}; }
  [[nodiscard]] Real gain() const { return Real(plan_->gain() * std::sqrt(frame_bound())); }

  /// Calls `move(entry of x, place in the work space, sign)` for every entry.
  template <class Move>
  void for_each_entry(Move move) const {
    const Index size = cols();
    const std::int8_t* signs = signs_->data();
    constexpr Index group = Plan::folds_input ? 2 : 1;
    for_each_share(size / group, [&](Block block) {
      const Move local = move;  // a copy cannot alias the stores, so the loop vectorises
      const std::int8_t* sign = signs;
      const Index last = size - 1;
      for (Index i = block.offset; i < block.offset + block.size; ++i) {
        local(group * i, i, Real(sign[group * i]));
        if constexpr (Plan::folds_input) local(2 * i + 1, last - i, Real(sign[2 * i + 1]));
      }
    });
    if (size % group != 0) move(size - 1, size / 2, Real(signs[size - 1]));
  }

  /// Calls `move(entry of y, place in the work space)` for every row.
  template <class Move>
  void for_each_row(Move move) const {
    for_each_share(rows(), [&](Block block) {
      const Move local = move;
      const std::uint32_t* positions = positions_->data();
      for (Index i = block.offset; i < block.offset + block.size; ++i) local(i, positions[i]);
    });
  }

  static Part part_of(std::complex<Real> value) {
    if constexpr (is_complex<Part>) {
      return value;
    } else {
      return value.real();
    }
  }

  /// For one part, whose entries lie `parts` apart.
  void apply_smooth(const Part* in, Part* out) {
    smooth_->forward(
        [in, signs = signs_->data()](Index n) { return Real(signs[n]) * in[parts * n]; });
    for_each_row([out, spectrum = smooth_->spectrum(), gain = smooth_gain()](Index i, Index at) {
      out[parts * i] = gain * part_of(spectrum[at]);
    });
  }

  void apply_smooth_adjoint(const Part* in, Part* out) {
    smooth_->clear();
    for_each_row([in, spectrum = smooth_->spectrum(), gain = smooth_gain()](Index i, Index at) {
      spectrum[at] = gain * in[parts * i];
    });
    smooth_->adjoint([out, signs = signs_->data()](Index n, std::complex<Real> value) {
      out[parts * n] = Real(signs[n]) * part_of(value);
    });
  }

  [[nodiscard]] Real smooth_gain() const { return Real(std::sqrt(ratio(1, rows()))); }

  std::optional<typename Plan::Smooth> smooth_;
  std::shared_ptr<const Plan> plan_;  // if there is no `smooth_`
  std::shared_ptr<const Signs> signs_;
  std::shared_ptr<const Positions> positions_;
  Scratch<Real> work_{0};
};

template <Number S, class Plan>
void SampledTransform<S, Plan>::apply(ConstVectorRef<S> x, VectorRef<S> y) {
  require_product_sizes(*this, x.size(), y.size());
  if constexpr (has_smooth) {
    for (Index part = 0; smooth_ && part < parts; ++part) {
      apply_smooth(reinterpret_cast<const Part*>(x.data()) + part,
                   reinterpret_cast<Part*>(y.data()) + part);
    }
    if (smooth_) return;
  }
  const Planes work = planes();
  for_each_entry(
      [work, in = x.data()](Index i, Index at, Real sign) { work.set(at, sign * in[i]); });
  plan_->template transform<false>(work.data, axes<S>);
  for_each_row(
      [work, out = y.data(), gain = gain()](Index i, Index at) { out[i] = gain * work.get(at); });
}

template <Number S, class Plan>
void SampledTransform<S, Plan>::apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x) {
  require_product_sizes(*this, x.size(), y.size());
  if constexpr (has_smooth) {
    for (Index part = 0; smooth_ && part < parts; ++part) {
      apply_smooth_adjoint(reinterpret_cast<const Part*>(y.data()) + part,
                           reinterpret_cast<Part*>(x.data()) + part);
    }
    if (smooth_) return;
  }
  const Planes work = planes();
  for_each_share(work_->size(),
                 [&](Block block) { std::fill_n(work.data + block.offset, block.size, Real{0}); });
  for_each_row(
      [work, in = y.data(), gain = gain()](Index i, Index at) { work.set(at, gain * in[i]); });
  plan_->template transform<true>(work.data, axes<S>);
  for_each_entry(
      [work, out = x.data()](Index i, Index at, Real sign) { out[i] = sign * work.get(at); });
}

/// A = sqrt(N / M) S F D, where D flips signs, F is unitary and S keeps M of its N rows: the
/// partial orthogonal matrix of (45). A product takes O(N log N) and allocates nothing. Copies
/// share the tables and have their own work space, so use one for each thread.
template <Number S, class Plan>
class PartialTransform : public SampledTransform<S, Plan> {
  using Base = SampledTransform<S, Plan>;

 public:
  /// Keeps the given rows of F, in that order. `signs` is empty, or has `cols` entries -1 or +1.
  PartialTransform(Index cols, const std::vector<Index>& rows, const Vector<double>& signs = {})
      : Base(sample(cols, rows, signs)), sorted_(std::make_shared<const Sorted>(this->sorted())) {}

  /// The same operator with its rows in the order of the transform's own output.
  [[nodiscard]] Base reordered() const { return sorted_->first; }

  /// Row i of `reordered()` is row `row_order()[i]` of this operator.
  [[nodiscard]] const std::vector<Index>& row_order() const { return sorted_->second; }

 protected:
  template <std::derived_from<PartialTransform> Derived>
  static Derived draw(Index rows, Index cols, std::uint64_t seed, SensingOptions options) {
    const RandomSampling sampling(rows, cols, seed, options);
    return Derived(cols, sampling.rows, sampling.signs);
  }

 private:
  using Sorted = std::pair<Base, std::vector<Index>>;

  static Base sample(Index cols, const std::vector<Index>& rows, const Vector<double>& signs) {
    require_distinct_rows(rows, require_transform_size("cols", cols));
    return Base(checked_signs(signs, cols), rows);
  }

  std::shared_ptr<const Sorted> sorted_;
};

}  // namespace detail

/// Rows of the orthonormal DCT-II of any length, times sqrt(N / M).
template <Number S = double>
class PartialDct : public detail::PartialTransform<S, detail::DctPlan<RealOf<S>>> {
  using Base = detail::PartialTransform<S, detail::DctPlan<RealOf<S>>>;

 public:
  /// Keeps the given rows, in that order. `signs`, if given, multiply x first; each is -1 or +1.
  PartialDct(Index cols, const std::vector<Index>& rows, const Vector<double>& signs = {})
      : Base(cols, rows, signs) {}

  /// Keeps `rows` rows chosen at random, in increasing order.
  static PartialDct random(Index rows, Index cols, std::uint64_t seed,
                           SensingOptions options = {}) {
    return Base::template draw<PartialDct>(rows, cols, seed, options);
  }
};

/// Rows of the unitary DFT of any length, exp(-2 pi i k n / N) / sqrt(N), times sqrt(N / M).
template <Number S = std::complex<double>>
requires is_complex<S>
class PartialDft : public detail::PartialTransform<S, detail::DftPlan<RealOf<S>>> {
  using Base = detail::PartialTransform<S, detail::DftPlan<RealOf<S>>>;

 public:
  /// Keeps the given rows, in that order. `signs`, if given, multiply x first; each is -1 or +1.
  PartialDft(Index cols, const std::vector<Index>& rows, const Vector<double>& signs = {})
      : Base(cols, rows, signs) {}

  /// Keeps `rows` rows chosen at random, in increasing order.
  static PartialDft random(Index rows, Index cols, std::uint64_t seed,
                           SensingOptions options = {}) {
    return Base::template draw<PartialDft>(rows, cols, seed, options);
  }
};

/// Rows of Sylvester's orthonormal Hadamard matrix, times sqrt(N / M). N is a power of two.
template <Number S = double>
class PartialHadamard : public detail::PartialTransform<S, detail::HadamardPlan<RealOf<S>>> {
  using Base = detail::PartialTransform<S, detail::HadamardPlan<RealOf<S>>>;

 public:
  /// Keeps the given rows, in that order. `signs`, if given, multiply x first; each is -1 or +1.
  PartialHadamard(Index cols, const std::vector<Index>& rows, const Vector<double>& signs = {})
      : Base(cols, rows, signs) {}

  /// Keeps `rows` rows chosen at random, in increasing order.
  static PartialHadamard random(Index rows, Index cols, std::uint64_t seed,
                                SensingOptions options = {}) {
    return Base::template draw<PartialHadamard>(rows, cols, seed, options);
  }
};

}  // namespace oamp
