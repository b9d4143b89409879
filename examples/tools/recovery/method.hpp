#pragma once

#include <oamp/core/result.hpp>
#include <optional>
#include <string>
#include <vector>

#include "files/matrix_data.hpp"

namespace oamp::tools {

/// What the command line of oamp-recover says about the model and the solver, in its own words.
struct Choices {
  std::string channel = "linear";
  std::string prior;  ///< Empty if not stated.
  std::optional<double> sparsity;
  std::optional<double> signal_power;
  std::optional<double> noise_variance;
  std::string algorithm = "oamp";
  std::string estimator = "lmmse";
};

/// An estimate, and how it came about.
template <ToolNumber S>
struct Solution {
  Result<Matrix<S>> result;
  std::string method = {};    ///< Empty if it is the algorithm that the flags name.
  bool contradicted = false;  ///< The data contradict the stated prior or noise variance.
};

/// Throws, naming the flag, if a value is impossible. Returns the flags that the method has no use
/// for.
std::vector<std::string> check_choices(const Choices& choices);

/// Recovers one column of x for each column of y. S must be complex if A is.
template <ToolNumber S>
Solution<S> solve(MatrixData a, const Matrix<S>& y, const Choices& choices);

/// The true x as the channel shows it: magnitudes hide its global phase, and signs its size.
Matrix<Complex> visible_truth(Matrix<Complex> truth, const Matrix<Complex>& estimate,
                              const Choices& choices);

}  // namespace oamp::tools
