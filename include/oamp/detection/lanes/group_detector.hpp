#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <limits>
#include <vector>

#include <oamp/detection/lanes/algebra.hpp>
#include <oamp/detection/lanes/amp.hpp>
#include <oamp/detection/lanes/beliefs.hpp>
#include <oamp/detection/lanes/calibration.hpp>
#include <oamp/detection/lanes/demapper.hpp>
#include <oamp/detection/lanes/ep.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>
#include <oamp/detection/lanes/oamp.hpp>
#include <oamp/detection/options.hpp>

namespace oamp::detail::mimo {

/// One thread's storage, and the path of a group from the caller's input to the result.
template <std::floating_point Real>
class GroupDetector {
  using L = Lanes<Real>;

 public:
  /// Detects problems [begin, end), as many at a time as there are lanes.
  void detect(const Batch<Real>& batch, const MimoSettings& settings, Index begin, Index end,
              MimoResult<Real>& result) {
    const auto streams = static_cast<std::size_t>(batch.streams);
    MimoMethod method = settings.method;
    if (method == MimoMethod::automatic) method = streams <= 48 ? MimoMethod::ep : MimoMethod::oamp;
    const Schedule schedule{settings.iterations.value_or(default_schedule(method).iterations),
                            settings.damping.value_or(default_schedule(method).damping)};
    beliefs_.streams.resize(streams);

    for (Index first = begin; first < end; first += L::width) {
      const Index count = std::min<Index>(L::width, end - first);
      if (first == begin || !batch.shared_channel) {
        equations_.load_channels(batch, first, batch.shared_channel ? 1 : count);
      }
      if (first == begin || batch.options.prior_llr != nullptr) demapper_.load(batch, first, count);
      equations_.load_observations(batch, first, count);

      iterate(method, schedule);
      decide();
      if (settings.calibrate && method != MimoMethod::lmmse) {
        calibrator_.temper(equations_, demapper_, beliefs_, decisions_, llr_);
      }
      write(batch, first, count, result);
      report_status(first, count, result);
    }
  }

 private:
  /// A stream is lost when this much of it is in the null space; two equal columns give 1/2.
  static constexpr Real lost_share = Real(0.4);

  void iterate(MimoMethod method, Schedule schedule) {
    if (method == MimoMethod::oamp) {
      oamp_.run(equations_, demapper_, schedule, beliefs_);
      // This test is nearly free, and almost every group passes it.
      const L nullity = oamp_.nullity(equations_);
      if ((nullity.values() > lost_share).any()) rescue_lost_streams(nullity);
    } else if (method == MimoMethod::amp) {
      ep_.run(equations_, demapper_, default_schedule(MimoMethod::lmmse), beliefs_);
      amp_.run(equations_, demapper_, schedule, beliefs_);
      rescue_lost_streams(Real(1));
    } else {
      ep_.run(equations_, demapper_, schedule, beliefs_);
    }
  }

  /// One variance for all streams cannot say that the channel has lost some of them, and would
  /// give those confident LLRs. Such problems take the beliefs of EP. No stream's share of
  /// the null space can exceed `nullity`.
  void rescue_lost_streams(const L& nullity) {
    // With more streams than equations, every stream has a share in the null space, and only one
    // that is seen twenty times less than the average is lost.
    const Real seen =
        static_cast<Real>(equations_.equations()) / static_cast<Real>(equations_.streams());
    const Real limit = seen < 1 ? 1 - seen / 20 : lost_share;
    const L excess = min(ep_.largest_hidden_share(equations_), nullity) - limit;
    if (!(excess.values() > 0).any()) return;
    rescued_.streams.resize(equations_.streams());
    ep_.run(equations_, demapper_, default_schedule(MimoMethod::ep), rescued_);
    beliefs_.adopt(rescued_, excess);
  }

  void decide() {
    const std::size_t bits = demapper_.bits();
    decisions_.resize(equations_.streams());
    symbols_.resize(equations_.streams());
    llr_.resize(equations_.streams() * bits);
    for (std::size_t i = 0; i < decisions_.size(); ++i) {
      decisions_[i] = demapper_.decide(i, beliefs_.streams[i].last, &llr_[i * bits]);
      symbols_[i] = demapper_.point(decisions_[i]);
    }
  }

  void write(const Batch<Real>& batch, Index first, Index count, MimoResult<Real>& result) const {
    const L amplitude = static_cast<Real>(batch.constellation.amplitude());
    const bool complex = equations_.axes() == 2;
    scatter(columns_of(result.llr, first, count), [&](std::size_t i) { return llr_[i]; });
    scatter(columns_of(result.symbols, first, count),
            [&](std::size_t i) { return symbols_[i / 2][i % 2]; });
    scatter(columns_of(result.equalized, first, count), [&](std::size_t i) {
      return complex || i % 2 == 0 ? beliefs_.streams[i / 2].last.r[i % 2] * amplitude : L();
    });
    scatter(columns_of(result.error_variance, first, count), [&](std::size_t i) {
      const auto& precision = beliefs_.streams[i].last.precision;
      return amplitude * (amplitude / precision[0] + (complex ? amplitude / precision[1] : L()));
    });
  }

  void report_status(Index first, Index count, MimoResult<Real>& result) const {
    // Finite input can still overflow, if y is absurdly large for its channel.
    L poison = equations_.poison();
    for (const L& llr : llr_) poison += llr * Real(0);
    const typename L::Values flags = poison.values();
    for (Index k = first; k < first + count; ++k) {
      const bool finite = flags[k - first] == 0;
      result.status[static_cast<std::size_t>(k)] =
          finite ? MimoStatus::detected : MimoStatus::not_finite;
      if (finite) continue;
      result.llr.col(k).setZero();
      result.symbols.col(k).setZero();
      result.equalized.col(k).setZero();
      result.error_variance.col(k).setConstant(std::numeric_limits<Real>::infinity());
    }
  }

  NormalEquations<Real> equations_;
  Demapper<Real> demapper_;
  LaneEp<Real> ep_;
  LaneOamp<Real> oamp_;
  LaneAmp<Real> amp_;
  Calibrator<Real> calibrator_;
  Beliefs<Real> beliefs_, rescued_;
  std::vector<Decision<Real>> decisions_;
  std::vector<ComplexLanes<Real>> symbols_;
  std::vector<L> llr_;
};

}  // namespace oamp::detail::mimo
