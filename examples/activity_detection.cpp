// Finds which of many devices are sending, from pilots far shorter than their number. Every antenna
// hears the same devices, so the columns of x share their support.
#include <complex>
#include <iostream>

#include <oamp/denoisers/group_sparse.hpp>
#include <oamp/recover.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/signals.hpp>

int main() {
  using namespace oamp;
  using Complex = std::complex<double>;
  constexpr Index pilot_length = 50;
  constexpr Index devices = 400;
  constexpr Index antennas = 16;
  Random random(1);
  const Eigen::MatrixXcd pilots = gaussian_matrix<Complex>(pilot_length, devices, random);
  Eigen::MatrixXcd channels = random.normal<Complex>(devices, antennas);
  for (Index device = 0; device < devices; ++device) {
    if (random.uniform() > 0.075) channels.row(device).setZero();
  }
  const Eigen::MatrixXcd received = measure(pilots, channels, /*noise_variance=*/0.01, random);

  const auto result = recover(pilots, received, SharedSupport{});

  const auto active = channels.col(0).array() != 0.0;
  const auto found = result.nonzero_probability.col(0).array() > 0.5;
  std::cout << to_string(result.status) << ": " << active.count() << " devices are active; "
            << (active && !found).count() << " missed, " << (found && !active).count()
            << " false alarms\n";
  return result.trustworthy() ? 0 : 1;
}
