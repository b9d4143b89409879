#pragma once

// Everything but the opt-in backends. Each header can also be included alone, which compiles
// faster.

// <windows.h> defines these two unless NOMINMAX is set.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <oamp/channels/awgn.hpp>
#include <oamp/channels/logistic.hpp>
#include <oamp/channels/magnitude.hpp>
#include <oamp/channels/poisson.hpp>
#include <oamp/channels/sign.hpp>
#include <oamp/convex/l1.hpp>
#include <oamp/convex/picture.hpp>
#include <oamp/core/random.hpp>
#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/constellation.hpp>
#include <oamp/denoisers/gaussian.hpp>
#include <oamp/denoisers/gaussian_mixture.hpp>
#include <oamp/denoisers/group_sparse.hpp>
#include <oamp/denoisers/grouped.hpp>
#include <oamp/denoisers/non_negative.hpp>
#include <oamp/denoisers/pointwise.hpp>
#include <oamp/denoisers/probed.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/detection/error_rate.hpp>
#include <oamp/detection/mimo_detector.hpp>
#include <oamp/evolution/amp_evolution.hpp>
#include <oamp/evolution/gamp_evolution.hpp>
#include <oamp/evolution/oamp_evolution.hpp>
#include <oamp/evolution/replica.hpp>
#include <oamp/evolution/thresholds.hpp>
#include <oamp/operators/callables.hpp>
#include <oamp/operators/coded_diffraction.hpp>
#include <oamp/operators/compose.hpp>
#include <oamp/operators/diagonal.hpp>
#include <oamp/operators/kspace.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/operators/partial_transform_2d.hpp>
#include <oamp/operators/sparse.hpp>
#include <oamp/operators/wavelet.hpp>
#include <oamp/recover.hpp>
#include <oamp/recover_from_signs.hpp>
#include <oamp/retrieve_phase.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/exact_detection.hpp>
#include <oamp/simulate/genie.hpp>
#include <oamp/simulate/lazy_haar.hpp>
#include <oamp/simulate/mimo_frames.hpp>
#include <oamp/simulate/monte_carlo.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/simulate/sparse_ensemble.hpp>
#include <oamp/solvers/amp.hpp>
#include <oamp/solvers/gamp.hpp>
#include <oamp/solvers/generalised_oamp.hpp>
#include <oamp/solvers/oamp.hpp>
#include <oamp/spectral_init/global_phase.hpp>
#include <oamp/spectral_init/rescale.hpp>
#include <oamp/version.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
