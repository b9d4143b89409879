#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <oamp/core/memory.hpp>
#include <oamp/linear/gram_solver.hpp>
#include <oamp/operators/operator.hpp>

namespace oamp {

/// How `prepare` trades set-up against the speed of each solve.
struct PrepareOptions {
  /// Spend up to half as long again on a dense matrix, to make every solve faster.
  bool many_solves = true;
  /// Let large matrices be read in single precision wherever the rounding is far below the noise.
  bool mixed_precision = true;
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

template <Number S>
struct Diagnosis;

/// Where `recover` keeps what it finds out about a matrix, so that it looks only once.
template <Number S>
struct DiagnosisCache {
  std::mutex mutex;
  std::shared_ptr<const Diagnosis<S>> value;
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
  /// A itself, in its own rows.
  [[nodiscard]] const Operator<S>& op() const { return op_; }
  /// For the solvers.
  [[nodiscard]] const detail::Factorisation<S>& factorisation() const { return factorisation_; }

  /// For `recover`.
  [[nodiscard]] detail::DiagnosisCache<S>& diagnosis_cache() const { return *diagnosis_; }

 private:
  Operator<S> op_;
  detail::Factorisation<S> factorisation_;
  std::shared_ptr<detail::DiagnosisCache<S>> diagnosis_ =
      std::make_shared<detail::DiagnosisCache<S>>();
};

/// The operator of a prepared system.
template <Number S>
Operator<S> as_operator(const System<S>& system) {
  return system.op();
}

/// A dense Eigen matrix, a `LinearOperator` or a `System`.
template <class A>
concept Measurement = Dense<A> || LinearOperator<std::remove_cvref_t<A>> ||
    std::same_as<std::remove_cvref_t<A>, System<ScalarOf<A>>>;

}  // namespace oamp
