#include <Eigen/LU>
#include <complex>

#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/genie.hpp>
#include <oamp/simulate/signals.hpp>

#include "support/catch.hpp"

namespace simulate_test {

using namespace oamp;
using Complex = std::complex<double>;

TEMPLATE_TEST_CASE("A Haar matrix has the singular values it was given", "[simulate]", double,
                   Complex) {
  Random random(1);
  for (const auto& [rows, cols] : {std::pair<Index, Index>{70, 150}, {150, 70}, {70, 70}}) {
    const Vector<double> values = geometric_singular_values(100, rows, cols);
    CHECK_THAT(values(0) / values(1), WithinRel(std::pow(100, 1.0 / 70), 1e-12));
    const Matrix<TestType> a = geometric_matrix<TestType>(100, rows, cols, random);
    CHECK_THAT(a.squaredNorm(), WithinRel(static_cast<double>(cols), 1e-12));
    Vector<double> found = prepare(a).spectrum().eigenvalues().cwiseSqrt();
    std::sort(found.begin(), found.end(), std::greater());
    CHECK((found - values).norm() < 1e-10);
  }
  const Matrix<TestType> a = partial_haar_matrix<TestType>(70, 140, random);
  CHECK((a.lazyProduct(a.adjoint()) - 2 * Matrix<TestType>::Identity(70, 70)).norm() < 1e-12);
}

TEMPLATE_TEST_CASE("The trace of a Haar matrix has mean 0 and variance 1", "[simulate]", double,
                   Complex) {
  // A QR factorisation without the sign correction fails both.
  Random random(2);
  constexpr int draws = 4000;
  TestType mean = 0;
  double variance = 0;
  for (int i = 0; i < draws; ++i) {
    const TestType trace = partial_haar_matrix<TestType>(5, 5, random).trace();
    mean += trace / double{draws};
    variance += std::norm(trace) / draws;
  }
  CHECK(std::abs(mean) < 4 / std::sqrt(draws));
  CHECK_THAT(variance, WithinAbs(1, 4 * std::sqrt(2.0 / draws)));
}

TEST_CASE("Signals follow their law", "[simulate]") {
  Random random(3);
  const SignalLaw law({{0.7, 0, 0}, {0.2, {1, -2}, 0}, {0.1, 3, 4}});
  const Vector<Complex> x = draw_signal<Complex>(law, 100000, random);
  CHECK(std::abs(x.mean() - law.mean()) < 0.02);
  CHECK_THAT(x.cwiseAbs2().mean(), WithinRel(law.power(), 0.03));
  CHECK_THAT(detail::ratio((x.array() == Complex(0)).count(), x.size()), WithinAbs(0.7, 0.006));
  CHECK_THROWS_WITH(draw_signal<double>(law, 4, random), ContainsSubstring("complex"));
}

TEST_CASE("Measurements have the paper's SNR", "[simulate]") {
  CHECK_THAT(noise_variance_at(14, 5324, 8192), WithinRel(0.0612564602024, 1e-10));
  CHECK(noise_variance_at(detail::infinity, 1, 2) == 0);
  Random random(4);
  const Matrix<double> a = 3 * gaussian_matrix(100, 200, random);
  const Matrix<double> x = draw_signals(BernoulliGaussian(0.5, 2).law(), 200, 400, random);
  const Matrix<double> clean = measure(a, x, 0, random);
  const Matrix<double> y = measure(a, x, noise_variance_at(20, prepare(a).spectrum(), 2), random);
  CHECK_THAT(decibels(clean.squaredNorm() / (y - clean).squaredNorm()), WithinAbs(20, 0.25));
}

TEST_CASE("The genie bound is the trace of the posterior covariance", "[simulate]") {
  Random random(5);
  const Matrix<double> a = gaussian_matrix(3, 6, random);
  const Vector<double> x{{1, 2, 3, 4, 0, 0}};
  const Eigen::Matrix<double, 3, 4> active = a.leftCols(4);
  const Eigen::Matrix4d precision =
      active.transpose() * active / 0.01 + 0.25 * Eigen::Matrix4d::Identity();
  CHECK_THAT(genie_mse(a, x, BernoulliGaussian(0.25), 0.01),
             WithinRel(precision.inverse().trace() / 6, 1e-10));
}

TEST_CASE("Ensembles refuse bad sizes and values", "[simulate]") {
  Random random(6);
  CHECK_THROWS_WITH(geometric_matrix(0.5, 4, 8, random), ContainsSubstring("condition"));
  CHECK_THROWS_WITH(gaussian_matrix(0, 8, random), ContainsSubstring("rows"));
  CHECK_THROWS_WITH(partial_haar_matrix(9, 8, random), ContainsSubstring("rows <= cols"));
  CHECK_THROWS_WITH(haar_matrix(Vector<double>::Ones(3), 4, 8, random),
                    ContainsSubstring("singular values"));
  CHECK_THROWS_WITH(noise_variance_at(std::nan(""), 4, 8), ContainsSubstring("snr_db"));
}

}  // namespace simulate_test
