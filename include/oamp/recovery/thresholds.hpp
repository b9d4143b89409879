#pragma once

#include <oamp/core/types.hpp>

// Every threshold that decides something in `recover`.
namespace oamp::detail::threshold {

// Comparing candidates.

/// Nats of evidence that settle a question: odds of 400 to 1, and more than the error of the
/// approximate evidences on small problems.
inline constexpr double decisive_evidence = 6;
/// A candidate's weight is its evidence to this power, since that evidence is approximate.
inline constexpr double evidence_power = 0.5;
/// An error below this share of the signal's power cannot come from a stalled iteration, which
/// leaves a tenth or more.
inline constexpr double recovered_share = 0.03;
/// Entries of less variance than this many times that of their noise pass for zeros: they lie
/// within two standard deviations.
inline constexpr double resolved_ratio = 4;

// Testing an answer.

/// Standard deviations that chance exceeds once in 15,000 tests.
inline constexpr double chance_deviations = 4;
/// A variance that is off by this share moves the error by half a decibel, which is harmless.
inline constexpr double harmless_misfit = 0.1;
/// A simulated problem may have this many times its reported error. An honest one with a few dozen
/// non-zeros stays below it, and it leaves room under the tenfold that counts as wrong.
inline constexpr double probe_excess = 4;
/// Simulated problems to pass. One misses a single pair of equal columns once in ten times.
inline constexpr int probes = 2;
/// A stated prior whose power is off by this factor is wrong, even with only a few non-zeros.
inline constexpr double wrong_power = 100;

// Examining a matrix.

/// Units of rounding within which two computed numbers are the same; a fast transform leaves few.
inline constexpr double rounding_units = 32;
/// Energies or leverages that spread by this share of their mean no longer have one variance.
inline constexpr double uneven_spread = 0.3;
/// A column that is coupled to another by this share of its own leverage misleads OAMP. In a random
/// matrix of a few hundred columns, the largest coupling is about half of it.
inline constexpr double strong_coupling = 0.4;
/// An eigenvalue this far below the least of a random matrix means dependent columns.
inline constexpr double dependent_eigenvalue = 0.05;
/// A gap of this factor among the norms of the columns comes from units: natural norms leave none.
inline constexpr double units_gap = 30;
/// Past this condition number, A A^H has lost half of its digits.
inline constexpr double gram_condition = 1e8;
/// Sums of A x and of y that are both this small beside their typical size were centred. Chance
/// does that once in 1e8 times, and a file with six digits keeps it.
inline constexpr double centred_sum = 1e-4;

// The effort of each method.

/// The share of each new message that OAMP takes, where the matrix or the model is not known to be
/// benign. It costs a third more steps.
inline constexpr double damping = 0.7;
/// Steps without a new record of the error, after which an iteration has stalled.
inline constexpr int patience = 150;
/// Members up to which sampling the support costs less than OAMP does.
inline constexpr Index small_support = 32;
/// Multiplications for one chain on a dense matrix: a few seconds.
inline constexpr double sampling_work = 1e10;
/// The noise of a chain falls by at most this factor in a sweep. Faster, it freezes wrong supports.
inline constexpr double cooling = 0.8;
/// Sweeps at one noise level before a chain counts as settled, and sweeps that are then averaged,
/// which leaves a hundredth of the posterior variance as sampling error.
inline constexpr int settling_sweeps = 30;
inline constexpr int averaged_sweeps = 100;
/// Odds below which an entry is not worth a pass over A to let it join the support. A chain would
/// see it there in two sweeps of a hundred.
inline constexpr double unlikely_member = 0.02;
/// Rounds of refitting with the outliers or the weights that the last fit gave. Three are usual.
inline constexpr int refits = 12;

// Magnitudes.

/// Noise that need not be stated, as a share of the power of A x: 18 dB down. Wrong fixed points
/// imply 6 % or more.
inline constexpr double unstated_noise = 0.015;
/// Rows beyond the unknowns that it takes to tell those two apart.
inline constexpr Index rows_to_show_noise = 40;
/// Noise of that strength pushes no magnitude further below zero than this share of their size.
inline constexpr double negative_magnitude = 0.5;

}  // namespace oamp::detail::threshold
