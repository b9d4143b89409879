// LLRs from the general solvers, and when those stop on symbols.
#include <cmath>
#include <complex>

#include <oamp/channels/quantizer.hpp>
#include <oamp/denoisers/constellation.hpp>
#include <oamp/simulate/mimo_frames.hpp>
#include <oamp/solvers/generalised_oamp.hpp>
#include <oamp/solvers/oamp.hpp>

#include "support/catch.hpp"
#include "support/mimo_reference.hpp"

namespace oamp::demapping_test {

using Complex = std::complex<double>;

TEST_CASE("A constellation's LLRs are exact, and extrinsic") {
  const Constellation constellation = GENERATE(Constellation::qam(64), Constellation::psk(8),
                                               Constellation({-3.0, -1.0, 2.0, 7.0}));
  const Index bits = constellation.bits_per_symbol();
  Random random(1);
  const Eigen::MatrixXcd r = random.normal<Complex>(19, 2);
  const Eigen::MatrixXd prior = 2 * random.normal(19 * bits, 2);
  const Eigen::MatrixXd plain = constellation.llr(r, 0.3);
  const Eigen::MatrixXd extrinsic = constellation.llr(r, 0.3, prior);
  REQUIRE((plain.rows() == 19 * bits && plain.cols() == 2));
  for (Index i = 0; i < r.size(); ++i) {
    const auto of_entry = [&](const Eigen::MatrixXd& all) -> Eigen::ArrayXd {
      return all.reshaped().segment(i * bits, bits);
    };
    const auto exact = [&](const Eigen::ArrayXd& known) {
      return test::exhaustive_llr(constellation, Eigen::MatrixXcd::Ones(1, 1),
                                  Eigen::VectorXcd::Constant(1, r(i)), 0.3, known);
    };
    CHECK((of_entry(plain) - exact({})).abs().maxCoeff() < 1e-9);
    CHECK((of_entry(extrinsic) + of_entry(prior) - exact(of_entry(prior))).abs().maxCoeff() < 1e-9);
  }
}

TEST_CASE("Real input has the LLRs of real noise, and bad input is refused") {
  const Eigen::Vector3f r(0.5F, -2, 0);
  const Constellation bpsk = Constellation::bpsk();
  CHECK(bpsk.llr(r, 0.25).isApprox(8 * r));
  CHECK(bpsk.llr(r, 0).allFinite());
  CHECK(bpsk.llr(Eigen::VectorXf(), 1).size() == 0);
  CHECK_THROWS_WITH(bpsk.llr(r, -1), ContainsSubstring("variance"));
  CHECK_THROWS_WITH(bpsk.llr(r / 0.0F, 1), ContainsSubstring("r(0) must be finite"));
  CHECK_THROWS_WITH(bpsk.llr(r, 1, Eigen::MatrixXf::Zero(2, 1)),
                    ContainsSubstring("must be 3 x 1, but is 2 x 1"));
  CHECK_THROWS_WITH(Constellation::qpsk().llr(r, 1), ContainsSubstring("complex"));
}

TEST_CASE("A result's LLRs survive a variance that is too low, and say nothing after divergence") {
  const Constellation qpsk = Constellation::qpsk();
  Random random(2);
  Result<Eigen::MatrixXcd> result;
  result.input = (qpsk.point(0) + std::sqrt(0.2) * random.normal<Complex>(4000, 3).array());
  result.columns = {{.status = Status::converged, .iterations = 5, .input_variance = 0.2},
                    {.status = Status::converged, .iterations = 5, .input_variance = 1e-6},
                    {.status = Status::diverged, .iterations = 5, .input_variance = 0.2}};
  const Eigen::MatrixXd llr = qpsk.llr(result);
  // The mean LLR of QPSK is 2 / variance.
  CHECK_THAT(llr.col(0).mean(), WithinRel(10, 0.06));
  CHECK_THAT(llr.col(1).mean(), WithinRel(10, 0.06));
  CHECK(llr.col(2).isZero(0));
}

TEST_CASE("On short blocks of symbols the solvers stop early, with LLRs as good as any later") {
  const Constellation qam = Constellation::qam(16);
  const bool quantised = GENERATE(false, true);
  const auto frames = draw_mimo_frames<double>({32, 16, quantised ? 25.0 : 14.0}, qam, 40, 3);
  MimoResult<double> early{.llr = Eigen::MatrixXd(64, 40)};
  MimoResult<double> late = early;
  int steps = 0;
  const auto solve = [&](auto solver, Index k) {
    const auto result = run(solver, {.max_iterations = 100});
    steps += result.iterations;
    early.llr.col(k) = qam.llr(result);
    late.llr.col(k) = qam.llr(run(solver, {.max_iterations = 30, .tolerance = 0}));
  };
  const double n0 = frames.noise_variance;
  for (Index k = 0; const Eigen::MatrixXcd& h : frames.channels) {
    if (quantised) {
      GeneralisedOamp solver{h, Quantizer::uniform(3, 0.3, n0), qam};
      solver.reset(frames.y.col(k));  // Any value in a cell stands for it.
      solve(solver, k++);
    } else {
      Oamp solver{h, Lmmse{}, qam};
      solver.reset(frames.y.col(k), {.noise_variance = n0});
      solve(solver, k++);
    }
  }
  CAPTURE(quantised);
  CHECK(steps < 15 * 40);
  CHECK(frames.information(early).mean() > 0.9);
  CHECK(frames.information(early).mean() > frames.information(late).mean() - 0.01);
}

}  // namespace oamp::demapping_test
