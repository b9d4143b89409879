#pragma once

#include <complex>
#include <concepts>
#include <optional>
#include <span>
#include <vector>

#include <oamp/core/types.hpp>

namespace oamp {

/// How a `MimoDetector` separates the streams.
enum class MimoMethod {
  automatic,  ///< `search`, `ep` or `oamp`, chosen for each problem from its channel and noise.
  ep,         ///< Expectation propagation with one variance for each symbol axis.
  oamp,       ///< OAMP with the LMMSE filter and one variance for the whole problem.
  amp,        ///< AMP. It assumes a large channel with independent entries.
  lmmse,      ///< One unbiased LMMSE pass; with prior LLRs, after soft cancellation.
  search,     ///< A tree search of fixed cost, near maximum likelihood. At most 16 streams.
};

/// What a `MimoDetector` keeps from call to call. Empty fields take the method's default.
struct MimoSettings {
  MimoMethod method = MimoMethod::automatic;
  /// Passes of the linear stage. LMMSE and the search make one.
  std::optional<int> iterations{};
  /// The weight of each new message against the old one, in (0, 1]; 1 is undamped.
  std::optional<double> damping{};
  /// Shrinks the LLRs of problems in which the iteration seems to have settled on a wrong vector.
  /// No symbol changes. Without it, such problems give large LLRs of the wrong sign.
  bool calibrate = true;
  /// Lets `automatic`, `search` and `ep` raise the noise variance of a problem whose residual is
  /// too large for the stated one, as it is when the channel is only an estimate.
  bool raise_noise = true;
};

/// The noise and the priors of one batch. The spans and pointers are borrowed during the call.
template <std::floating_point Real>
struct MimoOptions {
  /// E|n|^2 at each antenna; it may be 0.
  std::optional<double> noise_variance{};
  /// In place of `noise_variance`, one for each problem.
  std::span<const Real> noise_variances{};
  /// E[n n^H], Nr x Nr and positive definite. A noise variance given with it multiplies it.
  const Matrix<std::complex<Real>>* noise_covariance = nullptr;
  /// What a decoder knows, laid out like `MimoResult::llr`; infinity is a known bit.
  const Matrix<Real>* prior_llr = nullptr;
};

/// The outcome of one problem.
enum class MimoStatus {
  detected,
  /// Its channel or its column of Y holds a NaN or an infinity. Its symbols, LLRs and equalised
  /// values are 0, and its error variances are infinite.
  not_finite,
};

/// Hard and soft decisions, with one column for each problem.
template <std::floating_point Real>
struct MimoResult {
  /// The most probable point of each stream; Nt rows.
  Matrix<std::complex<Real>> symbols{};
  /// log P(bit 0) / P(bit 1), less any prior LLR of that bit; a row for each bit, stream by
  /// stream.
  Matrix<Real> llr{};
  /// The unbiased estimate of each symbol that the decisions were made from; Nt rows. A search
  /// makes none, and leaves that of LMMSE, or of EP if it ran first.
  Matrix<std::complex<Real>> equalized{};
  /// The detector's figure for E|equalized - x|^2.
  Matrix<Real> error_variance{};
  std::vector<MimoStatus> status{};
};

}  // namespace oamp
