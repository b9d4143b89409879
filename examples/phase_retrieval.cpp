// Recovers a complex picture from the magnitudes of four coded diffraction patterns.
#include <cmath>
#include <complex>
#include <iostream>

#include <oamp/operators/coded_diffraction.hpp>
#include <oamp/retrieve_phase.hpp>

int main() {
  using namespace oamp;

  // A glass bead: nearly transparent, so that almost all of it is in the phase.
  constexpr Shape shape{.height = 64, .width = 64};
  Eigen::MatrixXcd picture(shape.height, shape.width);
  for (Index j = 0; j < shape.width; ++j) {
    for (Index i = 0; i < shape.height; ++i) {
      const double radius = std::hypot(i - 32, j - 32) / 24;
      picture(i, j) = radius < 1 ? std::polar(0.9, 6 * std::sqrt(1 - radius * radius)) : 1;
    }
  }
  const Eigen::VectorXcd x = picture.reshaped();

  auto optics = CodedDiffraction<>::random(shape, /*count=*/4, /*seed=*/1);
  Eigen::VectorXcd field(optics.rows());
  optics.apply(x, field);

  const auto result = retrieve_phase(optics, field.cwiseAbs());
  std::cout << to_string(result.status) << " after " << result.iterations << " iterations, NMSE "
            << nmse_up_to_phase(result.estimate, x) << '\n';
  return result.trustworthy() ? 0 : 1;
}
