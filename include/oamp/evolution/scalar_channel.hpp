#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <map>
#include <numbers>
#include <utility>
#include <vector>

#include <oamp/core/concepts.hpp>
#include <oamp/core/exponential.hpp>
#include <oamp/core/signal_law.hpp>
#include <oamp/evolution/quadrature.hpp>

namespace oamp {

/// Expectations of a denoiser eta on the scalar channel R = X + tau Z of (16).
struct DenoiserMoments {
  double mse = 0;           ///< E|eta - X|^2
  double slope = 0;         ///< E eta'
  double error_signal = 0;  ///< E Re(conj(eta - X) X)
};

/// A separable denoiser, the same for all entries, that state evolution can integrate. For complex
/// signals, one that also takes real input must declare `static constexpr bool complex_signals`.
template <class D>
concept Integrable = Separable<D> &&
                     (Denoiser<D, double> ||
                      Denoiser<D, std::complex<double>>)&&!PositionalDenoiser<D, double> &&
                     !PositionalDenoiser<D, std::complex<double>>;

namespace detail {

template <class D>
concept IntegrableOverComplex = (D::complex_signals ||
                                 !Denoiser<D, double>)&&Denoiser<D, std::complex<double>>;

/// A denoiser that may treat the real and the imaginary part of r apart, as square QAM does.
template <class D>
concept SplitsByAxis = requires(const D denoiser) {
  { denoiser.splits_by_axis() } -> std::same_as<bool>;
};

/// Integrates denoisers against a law. Given its component k, R is Gaussian and X has a linear
/// posterior mean m_k(R), so one integral over R of e = eta(R) - m_k(R) gives all the moments:
/// the slope by Stein's lemma (27), and nothing by a difference of large terms.
class ScalarChannel {
 public:
  ScalarChannel(SignalLaw law, Field field) : law_(std::move(law)), field_(field) {
    for (const SignalLaw::Component& component : law_.components()) {
      if (field == Field::real && component.mean.imag() != 0) {
        reject("the field must be complex for a law with the mean ", component.mean);
      }
    }
  }

  template <Integrable D>
  DenoiserMoments moments(D& denoiser, double variance) {
    set_variance(require_positive("variance", variance));
    const bool radial = law_.centred() && PhaseEquivariant<D>;
    if (field_ == Field::real) {
      if constexpr (Denoiser<D, double>) {
        return finish(along_line<double>(erased<double>(denoiser), 0, radial, exact_.mse));
      }
      reject("the field must be complex for this denoiser, but is real");
    }
    if constexpr (IntegrableOverComplex<D>) {
      const auto denoise = erased<Complex>(denoiser);
      if constexpr (SplitsByAxis<D>) {
        if (denoiser.splits_by_axis()) return by_axis<Complex>(denoise);
      }
      return finish(radial ? along_line<Complex>(denoise, 0, true, exact_.mse)
                           : over_plane<Complex>(denoise));
    }
    reject("the field must be real for a denoiser without complex_signals, but is complex");
  }

 private:
  using Complex = std::complex<double>;
  using Integrals = Quadrature::Integrals;
  using Points = Quadrature::Points;
  template <Number S>
  using Denoise = FunctionRef<void(ConstVectorRef<S>, VectorRef<S>)>;

  /// One component of the law of R.
  struct Term {
    double peak;  // of its weighted density
    Complex mean;
    double variance;  // of R
    double precision;
    double gain;  // m_k(R) = mean + gain (R - mean)
  };

  template <Number S, Denoiser<S> D>
  auto erased(D& denoiser) const {
    return [&denoiser, this](ConstVectorRef<S> r, VectorRef<S> out) {
      denoiser.denoise(r, variance_, out);
    };
  }

  void set_variance(double variance) {
    variance_ = variance;
    terms_.clear();
    exact_ = {};
    for (const SignalLaw::Component& component : law_.components()) {
      const double total = component.variance + variance;
      const double gain = component.variance / total;
      const double peak = field_ == Field::complex ? 1 / (std::numbers::pi * total)
                                                   : 1 / std::sqrt(2 * std::numbers::pi * total);
      terms_.push_back({component.weight * peak, component.mean, total, 1 / total, gain});
      exact_.slope += component.weight * gain;
    }
    exact_.mse = exact_.slope * variance;
    exact_.error_signal = -exact_.mse;
  }

  [[nodiscard]] DenoiserMoments finish(const Integrals& sums) const {
    return {exact_.mse + sums(0), exact_.slope + sums(1), exact_.error_signal + sums(2)};
  }

  /// The errors allowed, when the MSE is `known` plus the first integral.
  [[nodiscard]] Integrals tolerance(double known, const Integrals& sums) const {
    // A signal far above the noise leaves e with fewer digits.
    const double relative = 1e-9 + 1e-15 * std::sqrt(power_ / variance_);
    const double mse = std::max(known + sums(0), 1e-290);
    return relative * Integrals(mse, mse / variance_ + std::abs(sums(1)), infinity);
  }

  /// Breakpoints on the real or the imaginary axis: around each component, between scales, and
  /// at the steep decision boundaries between point masses.
  void place_breakpoints(bool imaginary, bool radial, std::vector<double>& points) {
    centres_.clear();
    double widest = 0;
    for (const Term& term : terms_) {
      const double deviation = std::sqrt(term.variance);
      centres_.emplace_back(imaginary ? term.mean.imag() : term.mean.real(), deviation);
      widest = std::max(widest, deviation);
    }
    std::sort(centres_.begin(), centres_.end());
    centres_.erase(std::unique(centres_.begin(), centres_.end()), centres_.end());

    points.clear();
    const auto add_around = [&](double centre, double distance) {
      points.push_back(centre + distance);
      if (!radial) points.push_back(centre - distance);
    };
    const double noise = std::sqrt(variance_);
    const auto add_scales = [&](double centre, double deviation) {
      for (const double multiple : {0.0, 1.0, 3.0, 5.0, 9.0})
        add_around(centre, multiple * deviation);
      double distance = 30 * deviation;
      while (distance < widest) add_around(centre, std::exchange(distance, 10 * distance));
    };
    add_scales(0, noise);  // where thresholds act, whatever the law
    for (std::size_t k = 0; k < centres_.size(); ++k) {
      const auto [centre, deviation] = centres_[k];
      add_scales(centre, deviation);
      const double gap = k > 0 ? centre - centres_[k - 1].first : 0;
      if (gap < 4 * noise) continue;
      for (const double multiple : {0.0, 4.0, 16.0, 64.0}) {
        add_around(centre - gap / 2, std::min(multiple * variance_ / gap, gap / 2));
      }
    }
  }

  /// Sums each component's density times |e|^2, Re(conj(R - mean) e) / var R and Re(conj(m_k) e).
  template <Number S>
  [[gnu::flatten]] void sum_terms(const Points& re, double im, const double* eta_re,
                                  const double* eta_im, Quadrature::Values& values) const {
    using Pack = Quadrature::Pack;
    // The density is cut to exactly zero before it becomes denormal.
    constexpr double lowest_exponent = -680;
    constexpr double lowest_density = 1e-295;
    for (Index i = 0; i < re.size(); i += Pack::width) {
      std::array<Pack, 3> sums;
      for (const Term& term : terms_) {
        const Pack offset = Pack::load(&re(i)) - term.mean.real();
        const double offset_im = im - term.mean.imag();
        Pack distance = offset * offset;
        if constexpr (is_complex<S>) distance += square(offset_im);
        const Pack exponent = max(distance * (-axes<S> * term.precision / 2), lowest_exponent);
        const Pack density = term.peak * max(bounded_exp(exponent) - lowest_density, 0);
        const auto add_axis = [&](const double* eta, double mean, const Pack& from_mean) {
          const Pack centre = mean + term.gain * from_mean;
          const Pack error = Pack::load(eta + i) - centre;
          const Pack weighted = density * error;
          sums[0].add_product(weighted, error);
          sums[1].add_product(weighted, from_mean * term.precision);
          sums[2].add_product(weighted, centre);
        };
        add_axis(eta_re, term.mean.real(), offset);
        if constexpr (is_complex<S>) add_axis(eta_im, term.mean.imag(), offset_im);
      }
      unrolled<3>([&](std::size_t k) { sums[k].store(&values[k](i)); });
    }
  }

  /// The integral along the line Im R = `im`; if `radial`, along a ray, for all its rotations.
  template <Number S>
  Integrals along_line(Denoise<S> denoise, double im, bool radial, double known) {
    place_breakpoints(false, radial, line_breakpoints_);
    const auto integrand = [&](const Points& re, Quadrature::Values& values) {
      using Samples = Eigen::Matrix<S, Eigen::Dynamic, 1, 0, Points::MaxRowsAtCompileTime, 1>;
      Samples eta(re.size());
      if constexpr (is_complex<S>) {
        denoise(Samples(re.cast<S>() + S(0, im)), eta);
        const Points eta_re = eta.real();
        const Points eta_im = eta.imag();
        sum_terms<S>(re, im, eta_re.data(), eta_im.data(), values);
      } else {
        denoise(re.matrix(), eta);
        sum_terms<S>(re, 0, eta.data(), nullptr, values);
      }
      if (radial && is_complex<S>) {
        for (Points& value : values) value *= std::numbers::pi * re;
      }
    };
    const double copies = radial ? 2 : 1;
    return copies * line_.integrate(line_breakpoints_, integrand, [&](const Integrals& sums) {
      return tolerance(known / copies, sums);
    });
  }

  /// The moments of a denoiser that splits by axis depend only on the law's two marginals.
  template <Number S>
  [[nodiscard]] DenoiserMoments by_axis(Denoise<S> denoise) const {
    DenoiserMoments sum;
    for (const S axis : {S(1, 0), S(0, 1)}) {
      std::map<std::pair<double, double>, double> weights;
      for (const SignalLaw::Component& component : law_.components()) {
        weights[{(component.mean * std::conj(axis)).real(), component.variance / 2}] +=
            component.weight;
      }
      std::vector<SignalLaw::Component> marginal;
      marginal.reserve(weights.size());
      for (const auto& [key, weight] : weights) marginal.push_back({weight, key.first, key.second});
      const auto on_axis = [&](ConstVectorRef<double> r, VectorRef<double> out) {
        Vector<S> eta(r.size());
        denoise(Vector<S>(r * axis), eta);
        out = (eta * std::conj(axis)).real();
      };
      ScalarChannel line(SignalLaw(std::move(marginal)), Field::real);
      line.set_variance(variance_ / 2);
      const auto part = line.finish(line.along_line<double>(on_axis, 0, false, line.exact_.mse));
      sum = {sum.mse + part.mse, sum.slope + part.slope / 2, sum.error_signal + part.error_signal};
    }
    return sum;
  }

  template <Number S>
  Integrals over_plane(Denoise<S> denoise) {
    std::vector<double> breakpoints;
    place_breakpoints(true, false, breakpoints);
    const auto [lowest, highest] = std::minmax_element(breakpoints.begin(), breakpoints.end());
    const double known_per_line = exact_.mse / (*highest - *lowest);
    const auto integrand = [&](const Points& im, Quadrature::Values& values) {
      Integrals sums = Integrals::Zero();
      for (Index i = 0; i < im.size(); ++i) {
        if (i == 0 || im(i) != im(i - 1))
          sums = along_line<S>(denoise, im(i), false, known_per_line);
        Index k = 0;
        for (Points& value : values) value(i) = sums(k++);
      }
    };
    return Quadrature().integrate(breakpoints, integrand, [&](const Integrals& sums) -> Integrals {
      return 10 * tolerance(exact_.mse, sums);
    });
  }

  SignalLaw law_;
  Field field_;
  double power_ = law_.power();

  double variance_ = 1;
  std::vector<Term> terms_;
  DenoiserMoments exact_;  // what the moments would be if e were zero
  Quadrature line_;
  std::vector<double> line_breakpoints_;
  std::vector<std::pair<double, double>> centres_;
};

}  // namespace detail

/// The moments of `denoiser` when x follows `law` and the noise has this variance, by adaptive
/// quadrature to about nine digits.
template <Integrable D>
DenoiserMoments denoiser_moments(D denoiser, const SignalLaw& law, double variance,
                                 Field field = Field::real) {
  return detail::ScalarChannel(law, field).moments(denoiser, variance);
}

}  // namespace oamp
