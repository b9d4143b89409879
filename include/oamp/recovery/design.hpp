#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <oamp/recovery/pools.hpp>
#include <oamp/recovery/ridge.hpp>

namespace oamp::detail {

/// A value that is made at its first use, by whichever thread comes first.
template <std::move_constructible T>
class Lazy {
 public:
  const T& get(FunctionRef<T()> make) const {
    const std::lock_guard lock(mutex_);
    if (!value_) value_.emplace(make());
    return *value_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::optional<T> value_;
};

/// A system for the unknowns `scales(j)` x(j). Without scales, they are x itself.
template <Number S>
struct ScaledSystem {
  System<S> system;
  Vector<double> scales;
};

/// A matrix, with all that is known of it before any y is seen. Each costly part is made once, when
/// it is first needed, and any number of threads may share it. Columns that see nothing are set
/// aside: but for `whole`, every member speaks of the others.
template <Number S>
class Design {
  using Wide = WithPrecision<S, double>;

 public:
  /// `prepare` makes the system of `op`, and `options` say how to make any other. `units`, if
  /// given, stand for the norms of the columns.
  Design(Operator<S> op, std::function<System<S>()> prepare, const PrepareOptions& options,
         const Vector<double>& units = {});
  Design(const Operator<S>& op, const PrepareOptions& options, const Vector<double>& units = {})
      : Design(
            op, [=] { return prepare_operator(op, options); }, options, units) {}

  [[nodiscard]] const Operator<S>& whole() const { return whole_; }
  [[nodiscard]] const System<S>& whole_system() const { return whole_system_.get(prepare_); }
  [[nodiscard]] const PrepareOptions& options() const { return options_; }

  [[nodiscard]] const Selection& seen() const { return seen_; }
  [[nodiscard]] const Operator<S>& op() const { return op_; }
  [[nodiscard]] Index rows() const { return op_.rows(); }
  [[nodiscard]] Index cols() const { return seen_.size(); }
  [[nodiscard]] const System<S>& system() const;

  /// Whether the columns differ in norm, so that their units matter.
  [[nodiscard]] bool uneven() const { return norms_.size() > 0; }
  /// If `uneven`, their norms over the root mean square of them.
  [[nodiscard]] const Vector<double>& norms() const { return norms_; }
  /// The columns that are set apart from most others by a wide gap in their norms.
  [[nodiscard]] const std::vector<Index>& faint() const { return faint_; }
  /// Whether a few are as far above the others.
  [[nodiscard]] bool loud() const { return loud_; }
  [[nodiscard]] const std::vector<std::pair<Index, Index>>& twins() const { return twins_; }
  /// Whether the survey alone shows columns that one variance cannot describe.
  [[nodiscard]] bool irregular() const { return uneven() || !twins_.empty(); }
  /// Whether OAMP may misjudge its own error on this matrix.
  [[nodiscard]] bool coherent() const;

  /// With columns of equal norm.
  [[nodiscard]] const ScaledSystem<S>& normalised() const;
  /// With columns of nearly equal leverage, which suits OAMP best.
  [[nodiscard]] const ScaledSystem<S>& balanced() const;

  /// The matrix as the sampler reads it: in one piece, or if `split` and sparse, in neighbourhoods.
  /// Empty if it would not fit in memory.
  [[nodiscard]] const std::vector<Partition<Wide>>& partitions(bool split) const;

 private:
  [[nodiscard]] ScaledSystem<S> scaled(Vector<double> scales) const {
    scales /= std::sqrt(scales.squaredNorm() / double(cols()));
    // Products are exact only beside the largest column, and must still be adjoint once scaled.
    if (!stored(op_)) scales = scales.cwiseMax(std::cbrt(epsilon<S>));
    const Adjustment<S> change{Selection::all(rows()), Selection::by(scales.cwiseInverse())};
    return {prepare_operator(adjusted(op_, change), options_), std::move(scales)};
  }

  Operator<S> whole_;
  Operator<S> op_;
  std::function<System<S>()> prepare_;
  PrepareOptions options_;
  Selection seen_;
  Vector<double> norms_;
  std::vector<Index> faint_;
  bool loud_ = false;
  std::vector<std::pair<Index, Index>> twins_;
  Lazy<System<S>> whole_system_;
  Lazy<System<S>> system_;
  Lazy<bool> coherent_;
  Lazy<ScaledSystem<S>> normalised_;
  Lazy<ScaledSystem<S>> balanced_;
  Lazy<std::vector<Partition<Wide>>> one_piece_;
  Lazy<std::vector<Partition<Wide>>> neighbourhoods_;
};

template <Number S>
Design<S>::Design(Operator<S> op, std::function<System<S>()> prepare, const PrepareOptions& options,
                  const Vector<double>& units)
    : whole_(op), op_(std::move(op)), prepare_(std::move(prepare)), options_(options) {
  ColumnSurvey<S> survey(op_);
  twins_ = std::move(survey.twins);
  seen_ = survey.norms.size() == 0 ? Selection::all(op_.cols()) : Selection::by(survey.norms);
  Vector<double> norms = std::exchange(seen_.factors, Vector<double>::Ones(cols()));
  if (units.size() > 0) norms = seen_.gather<double>(units);
  if (cols() == 0) return;
  if (cols() < whole_.cols()) {
    op_ = adjusted(whole_, Adjustment<S>{Selection::all(rows()), seen_});
    for (auto& [first, second] : twins_) {
      for (Index* j : {&first, &second}) {
        *j = std::lower_bound(seen_.kept.begin(), seen_.kept.end(), *j) - seen_.kept.begin();
      }
    }
  }
  const Vector<double> relative = norms * (std::sqrt(double(cols())) / norms.norm());
  if (spread_of(relative.cwiseAbs2()) > threshold::uneven_spread ||
      relative.minCoeff() < threshold::uneven_spread * relative.maxCoeff()) {
    norms_ = relative;
    std::vector<Index> order = Selection::all(cols()).kept;
    std::sort(order.begin(), order.end(), [&](Index i, Index j) { return norms_(i) < norms_(j); });
    for (auto j = order.begin() + 1; j <= order.begin() + cols() / 2; ++j) {
      // A gap below a tail of ever smaller norms is only the end of that tail.
      if (norms_(*j) > threshold::units_gap * norms_(*(j - 1)) &&
          norms_(*j) * threshold::units_gap > norms_(order[order.size() / 2]))
        faint_.assign(order.begin(), j);
    }
    loud_ = norms_(order.back()) > threshold::units_gap * norms_(order[order.size() * 3 / 4]);
  }
}

template <Number S>
const System<S>& Design<S>::system() const {
  if (cols() == whole_.cols()) return whole_system();
  return system_.get([&] { return prepare_operator(op_, options_); });
}

template <Number S>
bool Design<S>::coherent() const {
  return coherent_.get([&] { return irregular() || has_coherent_columns(system()); });
}

template <Number S>
const ScaledSystem<S>& Design<S>::normalised() const {
  return normalised_.get([&] { return uneven() ? scaled(norms_) : ScaledSystem<S>{system(), {}}; });
}

/// Unit norms alone can ruin a matrix of low rank plus noise. So it starts from the better of those
/// and the given ones, and keeps each move towards equal leverages only if it evens them out.
template <Number S>
const ScaledSystem<S>& Design<S>::balanced() const {
  if (!uneven() || normalised().system.matrix_free()) return normalised();
  return balanced_.get([&] {
    constexpr Index draws = 256;  // which give each leverage to a tenth
    ScaledSystem<S> best = normalised();
    Vector<double> odds;
    double least_spread = infinity;
    const auto improves = [&](ScaledSystem<S> next) {
      const auto [explained, unexplained] =
          simulate_leverages(next.system, median_eigenvalue(next.system.spectrum()), draws);
      const Vector<double> h = explained.cwiseQuotient(explained + unexplained);
      const double spread = spread_of(h, ratio(4, axes<S> * draws) * square(1 - h.mean()));
      if (!(spread < (1 - threshold::harmless_misfit) * least_spread)) return false;
      best = std::move(next);
      odds = explained.cwiseQuotient(unexplained);
      least_spread = spread;
      return true;
    };
    const auto even = [&] { return !(least_spread > threshold::uneven_spread / 2); };
    if (!improves(normalised())) return best;
    if (!even()) improves({system(), Vector<double>::Ones(cols())});
    while (!even() && improves(scaled(best.scales.cwiseProduct(odds.cwiseSqrt())))) {
    }
    return best;
  });
}

template <Number S>
auto Design<S>::partitions(bool split) const -> const std::vector<Partition<Wide>>& {
  const auto& whole = one_piece_.get([&] {
    const bool sparse = op_.model().sparse_entries().has_value();
    return in_one_piece(sparse ? op_ : system().op(), memory_limit(options_));
  });
  if (!split || !op_.model().sparse_entries()) return whole;
  return neighbourhoods_.get([&] { return in_neighbourhoods(whole.front().front(), twins_); });
}

/// The design of a prepared system. It is made at the first call, for all its copies.
template <Number S>
std::shared_ptr<const Design<S>> design_of(const System<S>& system, PrepareOptions options) {
  if (system.notes().memory_limit) options.memory_limit = system.notes().memory_limit;
  const std::lock_guard lock(system.notes().mutex);
  std::shared_ptr<const void>& kept = system.notes().value;
  // The design's own copy of the system has other notes, or the two would keep each other alive.
  if (!kept) {
    System<S> copy(system.op(), system.factorisation());
    kept = std::make_shared<const Design<S>>(
        copy.op(), [copy] { return copy; }, options);
  }
  return std::static_pointer_cast<const Design<S>>(kept);
}

}  // namespace oamp::detail
