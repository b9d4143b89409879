#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "figures/chart.hpp"

namespace oamp::tools::figures {

/// How much work a figure gets.
struct Effort {
  bool quick = false;             ///< A quarter of the paper's N, and fewer trials.
  std::optional<Index> trials{};  ///< Replaces the paper's count, or the quick one.
  std::uint64_t seed = 1;
  std::string label{};  ///< Of the progress bar.

  [[nodiscard]] Index size(Index paper) const { return quick ? paper / 4 : paper; }
  [[nodiscard]] MonteCarloOptions sampling(Index paper, Index few) const {
    return {trials.value_or(quick ? few : paper), seed};
  }
};

Chart amp_prediction_error(const Effort& effort);            ///< Figure 1
Chart iid_convergence(const Effort& effort);                 ///< Figure 2
Chart geometric_convergence(const Effort& effort);           ///< Figure 3
Chart condition_sweep(const Effort& effort);                 ///< Figure 4
Chart phase_transitions(const Effort& effort);               ///< Figure 5
Chart partial_orthogonal_convergence(const Effort& effort);  ///< Figure 6
Chart soft_threshold_convergence(const Effort& effort);      ///< Figure 7
Chart spectral_overlap(const Effort& effort);      ///< The second paper's start, against M/N
Chart spectral_corrections(const Effort& effort);  ///< GAMP without each of its corrections

}  // namespace oamp::tools::figures
