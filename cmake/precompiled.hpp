// Included by the build before every unit of this tree, so that the templates named in
// precompiled_list.inc are compiled once and not in each unit. Users of the library never see it.
#pragma once

// The headers that define the listed templates.
#include <oamp/core/errors.hpp>
#include <oamp/linear/prepare.hpp>
#include <oamp/recovery/phase_route.hpp>

#define TEMPLATE extern template

#define NUMBER float
#include "precompiled_list.inc"
#define NUMBER double
#include "precompiled_list.inc"
#define NUMBER std::complex<float>
#include "precompiled_list.inc"
#define NUMBER std::complex<double>
#include "precompiled_list.inc"

#undef TEMPLATE
