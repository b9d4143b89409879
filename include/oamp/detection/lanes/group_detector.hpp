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
#include <oamp/detection/lanes/choice.hpp>
#include <oamp/detection/lanes/demapper.hpp>
#include <oamp/detection/lanes/ep.hpp>
#include <oamp/detection/lanes/normal_equations.hpp>
#include <oamp/detection/lanes/oamp.hpp>
#include <oamp/detection/lanes/search.hpp>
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
    settings_ = settings;
    demapper_.configure(batch);
    beliefs_.streams.resize(streams);
    decisions_.resize(streams);
    symbols_.resize(streams);
    llr_.resize(demapper_.bits());

    for (Index first = begin; first < end; first += L::width) {
      const Index count = std::min<Index>(L::width, end - first);
      if (first == begin || !batch.shared_channel) {
        equations_.load_channels(batch, first, batch.shared_channel ? 1 : count);
      }
      if (first == begin || batch.options.prior_llr != nullptr) demapper_.load(batch, first, count);
      equations_.load_observations(batch, first, count);

      solve();
      write(batch, first, count, result);
      report_status(first, count, result);
    }
  }

 private:
  /// A stream is lost when this much of it is in the null space; two equal columns give 1/2.
  static constexpr Real lost_share = Real(0.4);

  /// The search polishes a problem that EP is likelier than this to have got wrong.
  static constexpr Real tolerated_failure = Real(0.01);

  [[nodiscard]] Schedule schedule(MimoMethod method) const {
    return {settings_.iterations.value_or(default_schedule(method).iterations),
            settings_.damping.value_or(default_schedule(method).damping)};
  }

  /// Fills `beliefs_`, `symbols_` and `llr_`.
  void solve() {
    const MimoMethod method = settings_.method;
    beliefs_.noise = equations_.noise();
    if (method == MimoMethod::oamp) {
      oamp_.run(equations_, demapper_, schedule(method), beliefs_);
      // This test is nearly free, and almost every group passes it.
      const L nullity = oamp_.nullity(equations_);
      if (any_positive(nullity - lost_share)) rescue_lost_streams(nullity);
      return decide();
    }
    ep_.start(equations_, demapper_, beliefs_);
    if (method == MimoMethod::lmmse) return decide();
    if (method == MimoMethod::amp) {
      amp_.run(equations_, demapper_, schedule(method), beliefs_);
      rescue_lost_streams(Real(1));
      return decide();
    }
    if (raise_noise(Real(1), ep_.fitted_noise(equations_))) {
      ep_.start(equations_, demapper_, beliefs_);
    }
    if (method == MimoMethod::ep) {
      propagate(Real(1));
      return decide();
    }
    to_deepen_ = case_for_depth(equations_, beliefs_);
    if (method == MimoMethod::search) return search(Real(1), false);
    solve_automatically();
  }

  /// After the linear pass.
  void solve_automatically() {
    L to_search = case_for_search(equations_, demapper_, beliefs_, to_deepen_);
    const bool polishing = equations_.streams() > few_streams;
    if (!polishing && all_positive(to_search)) return search(to_search, false);

    const L to_oamp = case_for_oamp(equations_, demapper_, beliefs_);
    // Lanes that another method takes outright must not depend on whether EP ran beside them.
    const L elsewhere = polishing ? to_oamp : to_search;
    if (any_positive(to_oamp)) {
      alternative_ = beliefs_;
      oamp_.run(equations_, demapper_, schedule(MimoMethod::oamp), alternative_);
    }
    if (!all_positive(elsewhere)) propagate(if_less(Real(0), elsewhere, Real(0), Real(1)));
    if (any_positive(to_oamp)) beliefs_.adopt(alternative_, to_oamp);
    decide();
    if (polishing) to_search = min(to_search, doubt() - tolerated_failure);
    if (any_positive(to_search)) search(to_search, polishing);
  }

  /// After `decide`: the chance that EP has settled on a wrong vector. Noise that was raised may be
  /// only the misfit of such a vector, so there the chance of any wrong symbol counts too.
  [[nodiscard]] L doubt() const {
    L all_right = Real(1);
    for (const Decision<Real>& decision : decisions_) {
      all_right = all_right / decision.inverse_probability;
    }
    return if_less(equations_.noise(), beliefs_.noise, max(failure_, Real(1) - all_right),
                   failure_);
  }

  /// Takes `fitted` as the noise where it is more, and `wanted` is positive. False if nowhere.
  bool raise_noise(const L& wanted, const L& fitted) {
    const L rise = if_less(Real(0), wanted, fitted - beliefs_.noise, Real(0));
    if (!settings_.raise_noise || !any_positive(rise)) return false;
    take_where(rise, beliefs_.noise, fitted);
    return true;
  }

  /// After the linear pass: EP, and EP afresh if it raises the noise where `wanted` is positive.
  void propagate(const L& wanted) {
    ep_.refine(equations_, demapper_, schedule(MimoMethod::ep), beliefs_);
    if (!raise_noise(wanted, ep_.fitted_noise(equations_))) return;
    ep_.start(equations_, demapper_, beliefs_);
    ep_.refine(equations_, demapper_, schedule(MimoMethod::ep), beliefs_);
  }

  /// After the linear pass: replaces the answers in the lanes where `wanted` is positive. When
  /// `polishing`, the answers so far stand for the vectors that the tree has missed.
  void search(const L& wanted, bool polishing) {
    for (const bool deep : {false, true}) {
      const L here = if_less(Real(0), to_deepen_, deep ? wanted : L(), deep ? L() : wanted);
      if (any_positive(here)) search_tree(here, deep, polishing);
    }
  }

  void search_tree(const L& wanted, bool deep, bool polishing) {
    const L residual = search_.run(equations_, demapper_, beliefs_.noise, deep);
    const L fitted = equations_.noise_given(residual, Real(0));
    // EP may have raised the noise for a wrong vector, so a far better fit lowers it again.
    constexpr Real overstated = 2;
    const L excess = min(wanted, beliefs_.noise - overstated * fitted);
    take_where(excess, beliefs_.noise, fitted);
    if (raise_noise(wanted, fitted) || any_positive(excess)) {
      search_.run(equations_, demapper_, beliefs_.noise, deep);
    }

    const L trust = polishing ? search_.log_odds_of_success() : L(1);
    searched_llr_.resize(llr_.size());
    for (std::size_t i = 0; i < symbols_.size(); ++i) {
      const auto decision = demapper_.decide(i, search_.metrics(i), searched_llr_);
      const ComplexLanes<Real> point = demapper_.point(i, decision);
      SymbolEvidence<Real>& last = beliefs_.streams[i].last;
      const SymbolEvidence<Real>& linear = beliefs_.streams[i].linear;
      for (std::size_t axis = 0; axis < 2; ++axis) {
        take_where(min(wanted, trust), symbols_[i][axis], point[axis]);
        if (polishing) continue;
        take_where(wanted, last.r[axis], linear.r[axis]);
        take_where(wanted, last.precision[axis], linear.precision[axis]);
      }
    }
    for (std::size_t i = 0; i < llr_.size(); ++i) {
      take_where(wanted, llr_[i],
                 polishing ? average_llr(searched_llr_[i], llr_[i], trust) : searched_llr_[i]);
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
    if (!any_positive(excess)) return;
    alternative_ = beliefs_;
    ep_.start(equations_, demapper_, alternative_);
    ep_.refine(equations_, demapper_, default_schedule(MimoMethod::ep), alternative_);
    beliefs_.adopt(alternative_, excess);
  }

  /// The answers that `beliefs_` give.
  void decide() {
    const bool weighed = settings_.method == MimoMethod::automatic ||
                         (settings_.calibrate && settings_.method != MimoMethod::lmmse);
    for (std::size_t i = 0; i < decisions_.size(); ++i) {
      const SymbolEvidence<Real>& evidence = beliefs_.streams[i].last;
      decisions_[i] = weighed ? demapper_.template decide<true>(i, evidence, llr_)
                              : demapper_.decide(i, evidence, llr_);
      symbols_[i] = demapper_.point(i, decisions_[i]);
    }
    if (!weighed) return;
    failure_ = calibrator_.chance_of_failure(equations_, demapper_, beliefs_, decisions_);
    if (settings_.calibrate) calibrator_.temper(demapper_, beliefs_, failure_, llr_);
  }

  void write(const Batch<Real>& batch, Index first, Index count, MimoResult<Real>& result) const {
    const auto amplitude = [&](std::size_t stream) {
      return L(static_cast<Real>(batch.constellation(stream).amplitude()));
    };
    const auto complex = [&](std::size_t stream) { return demapper_.alphabet(stream).axes() == 2; };
    scatter(columns_of(result.llr, first, count), [&](std::size_t i) { return llr_[i]; });
    scatter(columns_of(result.symbols, first, count),
            [&](std::size_t i) { return symbols_[i / 2][i % 2]; });
    scatter(columns_of(result.equalized, first, count), [&](std::size_t i) {
      return complex(i / 2) || i % 2 == 0 ? beliefs_.streams[i / 2].last.r[i % 2] * amplitude(i / 2)
                                          : L();
    });
    scatter(columns_of(result.error_variance, first, count), [&](std::size_t i) {
      const auto& precision = beliefs_.streams[i].last.precision;
      const L unit = amplitude(i);
      return unit * (unit / precision[0] + (complex(i) ? unit / precision[1] : L()));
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

  L failure_;  // the chance that an iteration has settled on a wrong vector
  L to_deepen_;
  MimoSettings settings_;
  NormalEquations<Real> equations_;
  Demapper<Real> demapper_;
  LaneEp<Real> ep_;
  LaneOamp<Real> oamp_;
  LaneAmp<Real> amp_;
  LaneSearch<Real> search_;
  Calibrator<Real> calibrator_;
  Beliefs<Real> beliefs_, alternative_;
  std::vector<Decision<Real>> decisions_;
  std::vector<ComplexLanes<Real>> symbols_;
  std::vector<L> llr_, searched_llr_;
};

}  // namespace oamp::detail::mimo
