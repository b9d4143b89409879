#pragma once

#include <oamp/recovery/recovery.hpp>
#include <optional>
#include <string>

#include "files/matrix_data.hpp"
#include "recovery/choices.hpp"

namespace oamp::tools {

/// Recovers one column of x for each column of y. S must be complex if A is. `options` hold what
/// does not come from `choices`.
template <ToolNumber S>
Recovery<Matrix<S>> solve(MatrixData a, const Matrix<S>& y, const Choices& choices,
                          RecoverOptions options);

/// The true x as the channel shows it: magnitudes hide its global phase, and signs its size.
Matrix<Complex> visible_truth(Matrix<Complex> truth, const Matrix<Complex>& estimate,
                              const Choices& choices);

}  // namespace oamp::tools
