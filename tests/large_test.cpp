// `recover` and the tools on problems that are never factorised.
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include <oamp/evolution/scalar_channel.hpp>
#include <oamp/operators/sampling.hpp>
#include <oamp/recover.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/genie.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/simulate/sparse_ensemble.hpp>

#include "files/matrix_file.hpp"
#include "report/process.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace large_test {

using namespace oamp;
using namespace oamp::tools;

TEST_CASE("A sparse matrix is solved with nothing known, without being factorised") {
  Random random(1);
  const auto a = sparse_matrix(1500, 3000, 50, random);
  const BernoulliGaussian prior{0.1};
  const double noise = noise_variance_at(40, a.rows(), a.cols());
  const Vector<double> x = draw_signal(prior.law(), a.cols(), random);
  const auto system = prepare(a);
  REQUIRE(system.matrix_free());
  const auto result = recover(system, measure(a, x, noise, random));
  const double mse = mean_squared_error(result.estimate, x);
  CHECK(result.status == Status::converged);
  CHECK(decibels(mse / genie_mse(Matrix<double>(a), x, prior, noise)) < 1.5);
  CHECK_THAT(decibels(result.mse / mse), WithinAbs(0, 1.5));
  CHECK_THAT(result.noise_variance, WithinRel(noise, 0.15));
}

TEST_CASE("The matrix-free route knows its error on a blur") {
  const Index size = 200;
  const Matrix<double> blur = Matrix<double>::NullaryExpr(
      size, size, [](Index i, Index j) { return std::exp(-detail::square(double(i - j)) / 8); });
  Random random(1);
  const Vector<double> x = draw_signal(BernoulliGaussian{0.05}.law(), size, random);
  const auto result =
      recover(prepare(blur, {.route = Route::matrix_free}), measure(blur, x, 1e-3, random));
  CHECK((result.trustworthy() && mean_squared_error(result.estimate, x) < 10 * result.mse));
}

TEST_CASE("Groups learn priors of their own") {
  // A dense group and a very sparse one: together, too dense for one prior at this ratio.
  const Groups groups{{350, 1698}};
  Random random(1);
  Vector<double> x(2048);
  x << 30 * random.normal(350, 1), draw_signal(BernoulliGaussian{0.02}.law(), 1698, random);
  const auto a = prepare(gaussian_matrix(625, x.size(), random));
  const Vector<double> y = measure(a, x, 1e-3, random);
  int steps = 0;
  const auto result = recover(a, y, groups, {.on_step = [&](const Progress&) { ++steps; }});
  const double mse = mean_squared_error(result.estimate, x);
  CHECK(result.status == Status::converged);
  CHECK(steps == result.iterations);
  CHECK(mse < 1e-3);
  CHECK_THAT(result.variance.mean(), WithinRel(mse, 0.4));
  CHECK_THAT(result.nonzero_probability.tail(1698).mean(), WithinAbs(0.02, 0.01));
  CHECK(mean_squared_error(recover(a, y).estimate, x) > 100 * mse);
  CHECK_THROWS_WITH(recover(a, y, Groups{{700, 1000}}), ContainsSubstring("2048, but is 1700"));
  CHECK_THROWS_WITH(recover(a, y, Groups{{2049, -1}}), ContainsSubstring("but is -1"));
}

TEST_CASE("A grouped denoiser is its parts, on any block") {
  const BernoulliGaussian first{0.1};
  const BernoulliGaussian second{0.5, 4};
  Grouped grouped(Groups{{3, 5}}, std::vector{first, second});
  const Vector<double> r = Random(1).normal(4, 1);
  Vector<double> expected(4);
  Vector<double> out(4);
  const double slopes = first.denoise(r.head(1), 0.1, expected.head(1)) +
                        second.denoise(r.tail(3), 0.1, expected.tail(3));
  CHECK(grouped.denoise(r, 0.1, out, 2) == slopes);
  CHECK(out == expected);
  static_assert(!Integrable<decltype(grouped)>, "one scalar channel cannot predict two groups");
  CHECK_THAT(grouped.law().power(), WithinRel((3 * 1.0 + 5 * 4.0) / 8, 1e-14));
  CHECK_THROWS_WITH(grouped.denoise(r, 0.1, out, 5), ContainsSubstring("end after 8 entries"));
}

TEST_CASE("oamp-recover keeps a Matrix Market file sparse") {
  // Filled in, this matrix would take 320 GB.
  const Index size = 200000;
  test::Scratch scratch;
  const auto run_on = [&](Index cols) {
    std::ofstream file(scratch.path("A.mtx"));
    file << "%%MatrixMarket matrix coordinate real general\n"
         << size << ' ' << cols << ' ' << size << '\n';
    for (Index i = 1; i <= size; ++i) file << i << ' ' << size + 1 - i << " 2\n";
    file.close();
    return run_process({OAMP_BIN_DIR "/oamp-recover", "--matrix", scratch.path("A.mtx"),
                        "--measurements", scratch.path("y.npy"), "--output", scratch.path("x.npy"),
                        "--prior", "bpsk", "--noise-variance", "0.01"})
        .value();
  };
  Random random(1);
  const Vector<double> x = random_signs(size, random);
  write_matrix<double>(scratch.path("y.npy"), 2 * x.reverse() + 0.1 * random.normal(size, 1));
  CHECK(run_on(size).status == 0);
  CHECK(mean_squared_error(read_matrix(scratch.path("x.npy")).dense<double>(), x) < 1e-12);
  CHECK_THAT(run_on(2000000000).errors, ContainsSubstring("2000000000 matrix needs"));
}

}  // namespace large_test
