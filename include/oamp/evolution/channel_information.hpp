#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <vector>

#include <oamp/channels/awgn.hpp>
#include <oamp/channels/magnitude.hpp>
#include <oamp/channels/quantizer.hpp>
#include <oamp/evolution/quadrature.hpp>

namespace oamp {
namespace detail {

inline double integrate(std::vector<double>& breakpoints, FunctionRef<double(double)> function) {
  const auto integrand = [&](const Quadrature::Points& points, Quadrature::Values& values) {
    values[0] = points.unaryExpr(function);
    values[1] = values[2].setZero();
  };
  return Quadrature().integrate(breakpoints, integrand, [](const Quadrature::Integrals& sums) {
    return Quadrature::Integrals(1e-11 * sums(0), infinity, infinity);
  })(0);
}

// The next two give 1 - E var(Z | P, Y) for Z = P + W without noise, E|W|^2 = 1, E|P|^2 = `snr`.

/// The integral over |P| and |Z| reduces, through the Bessel function K1, to one over the
/// concentration k of the phase.
inline double magnitude_information(double snr, Field field) {
  // To first order in snr, where the integral would cancel against 1.
  if (snr < 1e-7) return (field == Field::real ? 2 : 1) * snr;
  const double v = 1 / (1 + snr);
  const double q = std::sqrt(snr * v);
  const double decay = field == Field::real ? 1 + 1 / q : v / (q * (1 + q));
  std::vector<double> breakpoints{0, 60 / decay};
  while (breakpoints.back() > 1e-2 * q) breakpoints.push_back(breakpoints.back() / 4);
  return 1 - integrate(breakpoints, [&](double k) {
           const double kernel = k / q * Eigen::numext::bessel_k1e(k / q) * std::exp(-decay * k);
           if (field == Field::real) {
             return 4 * std::sqrt(v) / (std::numbers::pi * q) * kernel / (1 + std::exp(-2 * k));
           }
           return v / (2 * q * q) * kernel * k * Eigen::numext::bessel_i0e(k) *
                  phase_moments(k, field).variance;
         });
}

/// The mean square of the posterior's move, on one axis whose W has this standard deviation.
inline double quantizer_information(const Quantizer& quantizer, double snr, double deviation) {
  constexpr double reach = 9;
  const std::vector<double>& edges = quantizer.edges();
  const auto given_belief = [&](double belief) {
    double sum = 0;
    const std::size_t last = quantizer.cell(belief + reach * deviation);
    for (std::size_t k = quantizer.cell(belief - reach * deviation); k <= last; ++k) {
      const TruncatedNormal cell =
          truncated_normal((edges[k] - belief) / deviation, (edges[k + 1] - belief) / deviation);
      sum += cell.probability * square(cell.mean);
    }
    return sum;
  };
  if (snr == 0) return given_belief(0);

  const double spread = std::sqrt(snr) * deviation;
  std::vector<double> breakpoints{-reach, -3, 0, 3, reach};
  for (std::size_t k = 1; k + 1 < edges.size(); ++k) {
    // Only a threshold that stands apart from its neighbours makes a narrow peak.
    if (edges[k + 1] - edges[k - 1] < 2 * deviation) continue;
    for (const double offset : {-reach, 0.0, reach}) {
      breakpoints.push_back(std::clamp((edges[k] + offset * deviation) / spread, -reach, reach));
    }
  }
  return integrate(breakpoints,
                   [&](double t) { return normal_density(t) * given_belief(spread * t); });
}

/// The same draws serve every call, so that the result is smooth in the arguments.
template <DoubleNumber Z, SampledChannel<Z> C>
double sampled_information(const C& channel, double belief_power, double variance) {
  constexpr int draws = 100'000;
  Random random(0);
  double sum = 0;
  for (int i = 0; i < draws; ++i) {
    const Z belief = std::sqrt(belief_power) * random.normal<Z>();
    const Z z = belief + std::sqrt(variance) * random.normal<Z>();
    Random noise(1, static_cast<std::uint64_t>(i));
    const Z y = channel.sample(z, noise);
    sum += std::norm(channel.posterior(y, belief, variance).mean - belief);
  }
  return sum / (draws * variance * variance);
}

}  // namespace detail

/// A channel that state evolution can integrate. For complex signals, one that also takes real
/// numbers must declare `static constexpr bool complex_signals = true`.
template <class C>
concept IntegrableChannel = SampledChannel<C, double> || SampledChannel<C, std::complex<double>>;

/// E tau_s: the precision that y adds to a Gaussian belief about z, whose error has this variance
/// and whose mean is itself Gaussian, of power `belief_power`. Built-in channels are integrated to
/// about ten digits; any other is sampled, to about two.
template <IntegrableChannel C>
double channel_information(const C& channel, double belief_power, double variance,
                           Field field = Field::real) {
  using Complex = std::complex<double>;
  detail::require_non_negative("belief_power", belief_power);
  detail::require_positive("variance", variance);
  if constexpr (std::derived_from<C, detail::InputNoise>) {
    const double total = variance + channel.noise_variance();
    if constexpr (std::derived_from<C, Magnitude>) {
      return detail::magnitude_information(belief_power / total, field) / total;
    } else if constexpr (std::derived_from<C, Quantizer>) {
      const double deviation = std::sqrt(field == Field::real ? total : total / 2);
      return detail::quantizer_information(channel, belief_power / total, deviation) / total;
    } else {
      static_assert(std::derived_from<C, Awgn>);
      return 1 / total;
    }
  } else {
    if constexpr (SampledChannel<C, double>) {
      if (field == Field::real) {
        return detail::sampled_information<double>(channel, belief_power, variance);
      }
    }
    if constexpr (!SampledChannel<C, double> || requires { requires C::complex_signals; }) {
      if (field == Field::complex) {
        return detail::sampled_information<Complex>(channel, belief_power, variance);
      }
    }
    detail::reject("the field must be ", field == Field::real ? "complex" : "real",
                   " for this channel");
  }
}

}  // namespace oamp
