#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <limits>
#include <span>

#include <oamp/core/errors.hpp>
#include <oamp/core/lanes.hpp>
#include <oamp/core/types.hpp>

namespace oamp::detail {

/// One value that a discrete signal takes: a level (only the first coordinate counts) or a point.
template <std::floating_point Real>
struct Atom {
  std::array<Real, 2> position{};
  /// The logarithm of its probability, up to a constant.
  Real log_weight = 0;
};

/// A value for each of one or two real axes.
template <std::floating_point Real, std::size_t Axes>
using Coordinates = std::array<Lanes<Real>, Axes>;

/// An observation r = x + Gaussian noise, independent between axes; precision is 1 / variance.
template <std::floating_point Real, std::size_t Axes>
struct Evidence {
  Coordinates<Real, Axes> r;
  Coordinates<Real, Axes> precision;

  /// log p(r | x = atom) - log p(r | x = other). Factored as a difference of squares, it keeps its
  /// relative accuracy at any precision, and however far r is from both.
  [[nodiscard]] Lanes<Real> log_ratio(const Atom<Real>& atom,
                                      const Coordinates<Real, Axes>& other) const {
    Lanes<Real> sum;
    for (std::size_t axis = 0; axis < Axes; ++axis) {
      const Lanes<Real> midpoint = Real(0.5) * (atom.position[axis] + other[axis]);
      sum.add_product(precision[axis], (atom.position[axis] - other[axis]) * (r[axis] - midpoint));
    }
    return sum;
  }
};

/// `log_prior(part, atom)`: the log prior probability of an atom, which may differ between lanes.
template <class F, class Real>
concept LogPrior = std::is_invocable_r_v < Lanes<Real>,
const F&, std::size_t, std::size_t > ;

/// The most probable atom.
template <std::floating_point Real, std::size_t Axes>
struct Mode {
  Coordinates<Real, Axes> position;
  Lanes<Real> log_prior;
  Lanes<Real> index;
};

/// The modes of independent `parts` with the same atoms, such as the two axes of square QAM. One
/// part is a long chain of dependent instructions, so two side by side take little more time.
template <std::floating_point Real, std::size_t Axes, std::size_t Parts, LogPrior<Real> Prior>
OAMP_FLATTENED std::array<Mode<Real, Axes>, Parts> posterior_modes(
    std::span<const Atom<Real>> atoms, const std::array<Evidence<Real, Axes>, Parts>& parts,
    const Prior& log_prior) {
  std::array<Mode<Real, Axes>, Parts> modes;
  unrolled<Parts>([&](std::size_t part) {
    unrolled<Axes>([&](std::size_t axis) { modes[part].position[axis] = atoms[0].position[axis]; });
    modes[part].log_prior = log_prior(part, 0);
  });
  Lanes<Real> index;
  for (std::size_t k = 1; k < atoms.size(); ++k) {
    index += Real(1);
    unrolled<Parts>([&](std::size_t part) {
      Mode<Real, Axes>& mode = modes[part];
      const Lanes<Real> prior = log_prior(part, k);
      const Lanes<Real> deficit = mode.log_prior - prior;
      const Lanes<Real> gain = parts[part].log_ratio(atoms[k], mode.position);
      unrolled<Axes>([&](std::size_t axis) {
        mode.position[axis] = if_less(deficit, gain, atoms[k].position[axis], mode.position[axis]);
      });
      mode.log_prior = if_less(deficit, gain, prior, mode.log_prior);
      mode.index = if_less(deficit, gain, index, mode.index);
    });
  }
  return modes;
}

/// exp(x) for x <= 0, and exactly 0 where that would be subnormal, which is slow.
template <std::floating_point Real>
OAMP_FLATTENED Lanes<Real> relative_weight(const Lanes<Real>& x) {
  const Lanes<Real> cutoff = Real(std::same_as<Real, float> ? -80 : -700);
  return if_less(x, cutoff, Real(0), bounded_exp(clamp(x, cutoff, Real(0))));
}

/// Mean and variance on each axis.
template <std::floating_point Real, std::size_t Axes>
struct Moments {
  Coordinates<Real, Axes> mean;
  Coordinates<Real, Axes> variance;
};

/// The posterior of a discrete x, with the axes of its parts in order. Moments are taken about the
/// mode, so the mean saturates to an atom exactly and the variance keeps its relative accuracy in
/// the tail. A NaN in r is passed on.
template <std::floating_point Real, std::size_t Axes, std::size_t Parts, LogPrior<Real> Prior>
[[gnu::flatten]] Moments<Real, Parts * Axes> discrete_posterior(
    std::span<const Atom<Real>> atoms, const std::array<Evidence<Real, Axes>, Parts>& parts,
    const Prior& log_prior) {
  const auto modes = posterior_modes(atoms, parts, log_prior);
  std::array<Lanes<Real>, Parts> total;
  Coordinates<Real, Parts * Axes> first;
  Coordinates<Real, Parts * Axes> second;
  for (std::size_t k = 0; k < atoms.size(); ++k) {
    unrolled<Parts>([&](std::size_t part) {
      const Mode<Real, Axes>& mode = modes[part];
      const Lanes<Real> weight = relative_weight(parts[part].log_ratio(atoms[k], mode.position) +
                                                 (log_prior(part, k) - mode.log_prior));
      total[part] += weight;
      unrolled<Axes>([&](std::size_t axis) {
        const Lanes<Real> offset = atoms[k].position[axis] - mode.position[axis];
        const Lanes<Real> weighted = weight * offset;
        first[part * Axes + axis] += weighted;
        second[part * Axes + axis].add_product(weighted, offset);
      });
    });
  }
  Moments<Real, Parts * Axes> moments;
  unrolled<Parts * Axes>([&](std::size_t i) {
    const Lanes<Real> share = Real(1) / total[i / Axes];
    const Lanes<Real> shift = first[i] * share;
    moments.mean[i] = modes[i / Axes].position[i % Axes] + shift;
    moments.variance[i] = second[i] * share - shift * shift;
  });
  return moments;
}

/// 1 / `axis_variance` at unit signal power. A variance of 0 makes hard decisions; the cap keeps
/// products with the precision finite.
template <std::floating_point Real>
double capped_precision(double amplitude, double axis_variance) {
  return std::min(square(amplitude) / axis_variance,
                  double{std::numeric_limits<Real>::max()} * epsilon<Real>);
}

/// Denoises `count` values of x = `amplitude` times an atom. Value i has its `Axes` coordinates at
/// r[i * stride], each in noise of `axis_variance`. Returns the summed posterior variance over
/// `axis_variance`. `out` may be `r`.
template <std::floating_point Real, std::size_t Axes>
double denoise_discrete(std::span<const Atom<Real>> atoms, double amplitude, const Real* r,
                        Real* out, Index count, Index stride, double axis_variance) {
  constexpr Index width = Lanes<Real>::width;
  const double precision = capped_precision<Real>(amplitude, axis_variance);
  const Lanes<Real> unit = static_cast<Real>(amplitude);
  const auto log_prior = [&](std::size_t /*part*/, std::size_t k) {
    return Lanes<Real>(atoms[k].log_weight);
  };

  Evidence<Real, Axes> evidence;
  evidence.precision.fill(static_cast<Real>(precision));
  double variance_sum = 0;
  for (Index first = 0; first < count; first += width) {
    const Index used = std::min(width, count - first);
    const bool contiguous = stride == 1 && used == width;
    typename Lanes<Real>::Values buffer = Lanes<Real>::Values::Zero();
    for (std::size_t axis = 0; axis < Axes; ++axis) {
      const Real* source = r + first * stride + axis;
      for (Index i = 0; !contiguous && i < used; ++i) buffer[i] = source[i * stride];
      evidence.r[axis] = Lanes<Real>::load(contiguous ? source : buffer.data()) / unit;
    }
    const Moments<Real, Axes> moments = discrete_posterior(atoms, std::array{evidence}, log_prior);
    for (std::size_t axis = 0; axis < Axes; ++axis) {
      Real* target = out + first * stride + axis;
      (moments.mean[axis] * unit).store(contiguous ? target : buffer.data());
      for (Index i = 0; !contiguous && i < used; ++i) target[i * stride] = buffer[i];
      buffer = moments.variance[axis].values();
      variance_sum += double{used == width ? buffer.sum() : buffer.head(used).sum()};
    }
  }
  return variance_sum * precision;
}

/// How the atoms make up a signal.
enum class Geometry {
  line,    ///< x is a real level.
  square,  ///< The real and imaginary parts are independent levels.
  plane,   ///< x is a complex point.
};

/// `Denoiser::denoise` for a discrete prior. Only `Geometry::line` suits a real `S`.
template <Number S>
double denoise_atoms(std::span<const Atom<RealOf<S>>> atoms, Geometry geometry, double amplitude,
                     ConstVectorRef<S> r, double variance, VectorRef<S> out) {
  using Real = RealOf<S>;
  require_size("the size of out", out.size(), r.size());
  // std::complex guarantees this layout.
  const auto* source = reinterpret_cast<const Real*>(r.data());
  auto* target = reinterpret_cast<Real*>(out.data());
  const double noise = variance / axes<S>;
  if constexpr (is_complex<S>) {
    if (geometry == Geometry::plane) {
      return denoise_discrete<Real, 2>(atoms, amplitude, source, target, r.size(), 2, noise) / 2;
    }
    if (geometry == Geometry::square) {
      return denoise_discrete<Real, 1>(atoms, amplitude, source, target, 2 * r.size(), 1, noise) /
             2;
    }
    out.imag().setZero();
  }
  return denoise_discrete<Real, 1>(atoms, amplitude, source, target, r.size(), axes<S>, noise) /
         axes<S>;
}

}  // namespace oamp::detail
