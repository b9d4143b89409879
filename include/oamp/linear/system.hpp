#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <oamp/core/memory.hpp>
#include <oamp/linear/gram_solver.hpp>
#include <oamp/operators/operator.hpp>
#include <oamp/operators/sparse.hpp>

namespace oamp {

/// How the linear stage solves with A A^H. A tight frame needs neither way.
enum class Route {
  automatic,    ///< Whichever is likely to be faster, and fits in memory.
  factorised,   ///< Exact solves, after O(M^2 N) work on the dense matrix.
  matrix_free,  ///< Conjugate gradients, and a spectrum estimated from seeded probes.
};

/// How `prepare` trades set-up against the speed of each solve.
struct PrepareOptions {
  /// Spend up to half as long again on a dense matrix, to make every solve faster.
  bool many_solves = true;
  /// Let large matrices be read in single precision wherever the rounding is far below the noise.
  bool mixed_precision = true;
  /// Whether to factorise.
  Route route = Route::automatic;
  /// How many right-hand sides will be solved in all, or 0 if that is not known. For very few,
  /// `Route::automatic` may skip the factorisation of a large, well-conditioned matrix.
  Index right_hand_sides = 0;
  /// The bytes that a factorisation may take. By default, half of what the machine, its container
  /// and `ulimit -v` allow.
  std::optional<double> memory_limit = std::nullopt;
};

namespace detail {

/// The form in which a system is iterated.
template <Number S>
struct Factorisation {
  Operator<S> working;  ///< A in the rows that `gram->compress` leads to.
  Cloned<GramSolver<S>> gram;
  std::optional<Operator<S>> coarse = std::nullopt;  ///< `working` in single precision.
  bool coarse_is_rotated = false;                    ///< `coarse` has `gram->rotate` built in.
};

/// Where a caller keeps what it finds out about a matrix, so that it looks only once.
struct Notes {
  std::mutex mutex;
  std::shared_ptr<const void> value;
  std::optional<double> memory_limit;  ///< That which `prepare` was given.
};

}  // namespace detail

/// A matrix made ready for OAMP by `prepare`. Copies are cheap: they share the factors and own
/// their scratch, so any number of threads may start solvers from one system.
template <Number S>
class System {
 public:
  using Scalar = S;

  System(Operator<S> op, detail::Factorisation<S> factorisation)
      : op_(std::move(op)), factorisation_(std::move(factorisation)) {}

  [[nodiscard]] Index rows() const { return op_.rows(); }
  [[nodiscard]] Index cols() const { return op_.cols(); }
  /// The eigenvalues of A^H A, for state evolution.
  [[nodiscard]] const Spectrum& spectrum() const { return factorisation_.gram->spectrum(); }
  /// Whether `prepare` made no dense reduction, so that the spectrum is an estimate.
  [[nodiscard]] bool matrix_free() const { return factorisation_.gram->matrix_free(); }
  /// A itself, in its own rows.
  [[nodiscard]] const Operator<S>& op() const { return op_; }
  /// See core/ranks.hpp.
  void require_same_on_ranks(const char* name, detail::Describe describe) const {
    op_.require_same_on_ranks(name, describe);
  }
  /// For the solvers.
  [[nodiscard]] const detail::Factorisation<S>& factorisation() const { return factorisation_; }

  /// For `recover`.
  [[nodiscard]] detail::Notes& notes() const { return *notes_; }

 private:
  Operator<S> op_;
  detail::Factorisation<S> factorisation_;
  std::shared_ptr<detail::Notes> notes_ = std::make_shared<detail::Notes>();
};

namespace detail {

/// Whether some x that is not zero has A x = 0, although there are rows enough to prevent it.
template <Number S>
bool lacks_rank(const System<S>& system) {
  return system.rows() >= system.cols() && system.spectrum().null_fraction() > 0;
}

}  // namespace detail

/// The operator of a prepared system.
template <Number S>
Operator<S> as_operator(const System<S>& system) {
  return system.op();
}

/// A dense or sparse Eigen matrix, a `LinearOperator` or a `System`.
template <class A>
concept Measurement = Dense<A> || Sparse<A> || LinearOperator<std::remove_cvref_t<A>> ||
    std::same_as<std::remove_cvref_t<A>, System<ScalarOf<A>>>;

}  // namespace oamp
