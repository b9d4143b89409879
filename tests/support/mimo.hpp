// What the tests of MimoDetector share.
#pragma once

#include <complex>

#include <oamp/detection/mimo_detector.hpp>
#include <oamp/simulate/mimo_frames.hpp>

namespace oamp::mimo_test {

using Complex = std::complex<double>;
inline constexpr auto automatic = MimoMethod::automatic;
inline constexpr auto ep = MimoMethod::ep;
inline constexpr auto oamp = MimoMethod::oamp;
inline constexpr auto amp = MimoMethod::amp;
inline constexpr auto lmmse = MimoMethod::lmmse;
inline constexpr auto search = MimoMethod::search;

inline const Constellation& qam16() {
  static const Constellation constellation = Constellation::qam(16);
  return constellation;
}

template <class Real>
MimoResult<Real> detect(const MimoFrames<Real>& frames, MimoMethod method,
                        const Constellation& constellation = qam16()) {
  return MimoDetector<Real>{constellation, {method}}.detect(frames.channels, frames.y,
                                                            {frames.noise_variance});
}

/// The largest difference, relative to 1 + |expected|.
inline double difference(const Eigen::MatrixXd& actual, const Eigen::MatrixXd& expected) {
  const Eigen::ArrayXXd relative = (actual - expected).array().abs() / (1 + expected.array().abs());
  return relative.maxCoeff<Eigen::PropagateNaN>();
}

}  // namespace oamp::mimo_test
