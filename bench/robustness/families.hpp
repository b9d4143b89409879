// The matrices and signals from which problems are composed.
#pragma once

#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "cases.hpp"

namespace oamp::robustness {

/// A way to change a matrix, or a signal, of IID Gaussian entries.
struct Family {
  std::string name;
  Edit<double> edit;
};

/// Entry (i, j) from its place in the unit square, and the number of columns.
inline Edit<double> kernel(std::function<double(double, double, double)> rule) {
  return [rule](Matrix<double>& a, Random&) {
    for (Index j = 0; j < a.cols(); ++j) {
      for (Index i = 0; i < a.rows(); ++i) {
        a(i, j) = rule((double(i) + 0.5) / double(a.rows()), (double(j) + 0.5) / double(a.cols()),
                       double(a.cols()));
      }
    }
  };
}

/// The families on which the thresholds of `recover` were chosen.
inline const std::vector<Family>& tuned_families() {
  using M = Matrices<double>;
  const auto blur = [](double width) {
    return kernel([=](double s, double t, double n) {
      const double distance = (s - t) * n / width;
      return std::abs(distance) < 8 ? std::exp(-distance * distance / 2) : 0;
    });
  };
  static const std::vector<Family> all{
      {"Gaussian", [](Matrix<double>&, Random&) {}},
      {"signs", [](Matrix<double>& a, Random&) { a = a.cwiseSign(); }},
      {"binary", M::binary(0.3)},
      {"uniform", entries<double>([](double, Index, Index, Random& r) { return r.uniform(); })},
      {"sparse", M::masked(0.08)},
      {"correlated", M::correlated(0.9)},
      {"conditioned", M::conditioned(1e3)},
      {"orthogonal", M::conditioned(1)},
      {"factors",
       [](Matrix<double>& a, Random& random) {
         const Matrix<double> left = random.normal(a.rows(), 4);
         a += product<double>(left, random.normal(4, a.cols()));
       }},
      {"column scales",
       [](Matrix<double>& a, Random& random) {
         for (Index j = 0; j < a.cols(); ++j) a.col(j) *= std::exp(random.normal());
       }},
      {"convolution",
       [](Matrix<double>& a, Random& random) {
         const Vector<double> taps = random.normal(a.rows() + a.cols(), 1);
         for (Index j = 0; j < a.cols(); ++j) a.col(j) = taps.segment(j, a.rows());
       }},
      {"linked",
       [](Matrix<double>& a, Random& random) {
         for (Index i = 0; i < a.size(); ++i) {
           const bool inherited = i / a.rows() % 10 != 0 && random.uniform() < 0.9;
           a(i) = inherited ? a(i - a.rows()) : double(random.below(3));
         }
       }},
      {"narrow blur", blur(1)},
      {"wide blur", blur(2.5)},
      {"running sum", kernel([](double s, double t, double) { return s >= t ? 1 : 0; })},
  };
  return all;
}

/// Families that played no part in that choice.
inline const std::vector<Family>& held_out_families() {
  static const std::vector<Family> all{
      {"heavy tails", entries<double>([](double g, Index, Index, Random& r) {
         return g / std::sqrt(-std::log1p(-r.uniform()) + 1e-3);
       })},
      {"log-normal", [](Matrix<double>& a, Random&) { a = a.array().exp(); }},
      {"row scales",
       [](Matrix<double>& a, Random& random) {
         for (Index i = 0; i < a.rows(); ++i) a.row(i) *= std::exp(random.normal());
       }},
      {"clusters",
       [](Matrix<double>& a, Random& random) {
         const Matrix<double> centres = random.normal(a.rows(), 8);
         for (Index j = 0; j < a.cols(); ++j) a.col(j) += 2 * centres.col(random.below(8));
       }},
      {"categories",
       [](Matrix<double>& a, Random& random) {
         a.setZero();
         for (Index i = 0; i < a.rows(); ++i) {
           for (Index j = 0; j < a.cols(); j += 5)
             a(i, std::min(j + random.below(5), a.cols() - 1)) = 1;
         }
       }},
      {"uneven cosines",
       [](Matrix<double>& a, Random& random) {
         for (Index i = 0; i < a.rows(); ++i) {
           const double time = std::numbers::pi * random.uniform();
           for (Index j = 0; j < a.cols(); ++j) a(i, j) = std::cos(time * double(j + 1));
         }
       }},
      {"decay",
       kernel([](double s, double t, double n) { return s >= t ? std::exp((t - s) * n / 4) : 0; })},
      {"Lorentz lines", kernel([](double s, double t, double n) {
         return 1 / (1 + detail::square((s - t) * n / 1.5));
       })},
  };
  return all;
}

inline const std::vector<Family>& signal_families() {
  const auto sparse = [](double share, std::function<double(double)> shape) -> Edit<double> {
    return [=](Matrix<double>& x, Random& random) {
      const Vector<double> values = x;
      x.setZero();
      for (Index k = 0; k < 2 + std::lround(share * double(x.size())); ++k)
        x(random.below(x.size())) = shape(values(k));
    };
  };
  const auto same = [](double value) { return value; };
  static const std::vector<Family> all{
      {"a few", sparse(0.01, same)},
      {"sparse", sparse(0.1, same)},
      {"sparse signs", sparse(0.06, [](double value) { return std::copysign(1, value); })},
      {"non-negative", sparse(0.1, [](double value) { return std::abs(value); })},
      {"dense", [](Matrix<double>&, Random&) {}},
      {"compressible", [](Matrix<double>& x, Random&) { x = x.array().pow(5); }},
      {"smooth",
       [](Matrix<double>& x, Random& random) {
         const double waves = 3 + 15 * random.uniform();
         for (Index j = 0; j < x.size(); ++j)
           x(j) = std::sin(waves * detail::ratio(j, x.size())) + 0.5;
       }},
      {"steps",
       [](Matrix<double>& x, Random& random) {
         for (Index j = 1; j < x.size(); ++j) {
           if (random.below(x.size()) > 5) x(j) = x(j - 1);
         }
       }},
  };
  return all;
}

}  // namespace oamp::robustness
