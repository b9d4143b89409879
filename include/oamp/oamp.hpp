#pragma once

// Everything but the opt-in backends. Each header can also be included alone, which compiles
// faster.

#include <oamp/channels/awgn.hpp>
#include <oamp/channels/magnitude.hpp>
#include <oamp/channels/sign.hpp>
#include <oamp/core/random.hpp>
#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/denoisers/bpsk.hpp>
#include <oamp/denoisers/constellation.hpp>
#include <oamp/denoisers/gaussian.hpp>
#include <oamp/denoisers/gaussian_mixture.hpp>
#include <oamp/denoisers/pointwise.hpp>
#include <oamp/denoisers/soft_threshold.hpp>
#include <oamp/evolution/amp_evolution.hpp>
#include <oamp/evolution/gamp_evolution.hpp>
#include <oamp/evolution/oamp_evolution.hpp>
#include <oamp/evolution/replica.hpp>
#include <oamp/evolution/thresholds.hpp>
#include <oamp/operators/callables.hpp>
#include <oamp/recover.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/genie.hpp>
#include <oamp/simulate/lazy_haar.hpp>
#include <oamp/simulate/monte_carlo.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/solvers/amp.hpp>
#include <oamp/solvers/gamp.hpp>
#include <oamp/solvers/oamp.hpp>
#include <oamp/spectral_init/global_phase.hpp>
#include <oamp/spectral_init/rescale.hpp>
#include <oamp/version.hpp>
