#pragma once

#include <oamp/core/errors.hpp>

namespace oamp {

/// How `Gamp` and `GeneralisedOamp` step.
struct GampOptions {
  /// The share of each new message that is taken. Only 1 follows state evolution step by step;
  /// every value has the same fixed point.
  double damping = 0.85;
  /// Raises the variances when y disagrees more than they allow and, for a `PhaseBlind` channel,
  /// refits the gain of the belief about A x in each step. Neither changes state evolution. Without
  /// the second, a gain error changes sign and grows in each step of complex phase retrieval.
  bool calibrate = true;
  /// Learns how much Gaussian noise enters the channel with A x, beyond what the channel states.
  bool learn_noise = false;

  /// The recursion as it is usually printed.
  static constexpr GampOptions textbook() { return {.damping = 1, .calibrate = false}; }
};

/// A first estimate whose error is uncorrelated with it, as `rescale_for_gamp` makes it.
template <Number S>
struct GampStart {
  Vector<S> estimate;
  double variance = 0;  ///< E|x - estimate|^2 of one entry.
  /// p^0, which is A `estimate` less the Onsager term. Empty means no such term, which is right
  /// for an estimate that does not depend on A.
  Vector<S> prediction = {};
  /// E|x|^2. A prior whose components all have mean zero is stretched to this power.
  double signal_power = 1;
};

namespace detail {

template <Number S>
void require_valid(const GampStart<S>& start, Index rows, Index cols) {
  require_size("the length of the start's estimate", start.estimate.size(), cols);
  require_finite<S>("the start's estimate", start.estimate);
  if (start.prediction.size() > 0) {
    require_size("the length of the start's prediction", start.prediction.size(), rows);
    require_finite<S>("the start's prediction", start.prediction);
  }
  require_non_negative("the start's signal_power", start.signal_power);
  if (require_non_negative("the start's variance", start.variance) > start.signal_power) {
    reject("the start's variance must be at most its signal_power, ", start.signal_power,
           ", but is ", start.variance);
  }
}

}  // namespace detail
}  // namespace oamp
