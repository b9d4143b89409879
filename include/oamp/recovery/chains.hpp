#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include <oamp/recovery/support_sampler.hpp>

// Running the sampler in pairs of chains, and telling whether they agree.
namespace oamp::detail {

/// `plan`, started from the clear entries of an answer, at `heat` times its noise.
template <Number S, Number Wide>
ChainPlan<Wide> starting_from(const Candidate<S>& found, ChainPlan<Wide> plan, double heat) {
  Vector<Wide> start = found.mean.template cast<Wide>();
  for (Index j = 0; j < start.size(); ++j) {
    if (std::norm(start(j)) <= threshold::resolved_ratio * 2 * found.variance(j)) start(j) = 0;
  }
  const Index members = (start.array() != Wide(0)).count();
  if (members == 0 || members > plan.most_members) return plan;
  plan.start = std::move(start);
  plan.first_noise = heat * found.report.noise_variance;
  return plan;
}

/// Runs two chains side by side. `count` is that of the chains so far, which seeds the next.
template <Number S, Number Wide = WithPrecision<S, double>>
std::vector<Candidate<S>> run_chains(const std::vector<Partition<Wide>>& partitions,
                                     const Vector<S>& y,
                                     const std::array<ChainPlan<Wide>, 2>& plans,
                                     std::uint64_t& count) {
  std::vector<Candidate<S>> chains(2);
  for_each_block(2, 1, std::min(2, available_workers()), [&](Block block) {
    const auto k = std::size_t(block.offset);
    Candidate<Wide> chain =
        SupportSampler<Wide>(partitions, y.template cast<Wide>(), plans[k], Random(0, count + k))
            .run();
    chains[k] = {chain.mean.template cast<S>(),
                 std::move(chain.variance),
                 std::move(chain.probability),
                 chain.input.template cast<S>(),
                 chain.report,
                 chain.model,
                 chain.evidence,
                 chain.spare_rows};
  });
  count += 2;
  return chains;
}

/// Whether another chain is about as likely as the likeliest, or has found the same x.
template <Number S>
bool confirmed(const std::vector<Candidate<S>>& chains) {
  const Candidate<S>& best = likeliest(chains);
  return std::any_of(chains.begin(), chains.end(), [&](const Candidate<S>& other) {
    const double distance = energy<S>(other.mean - best.mean) * ratio(1, best.mean.size());
    return &other != &best && (other.evidence > best.evidence - threshold::decisive_evidence ||
                               distance < threshold::probe_excess * best.report.mse);
  });
}

}  // namespace oamp::detail
