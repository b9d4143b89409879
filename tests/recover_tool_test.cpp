// oamp-recover, run as a user runs it.
#include <nlohmann/json.hpp>
#include <oamp/channels/logistic.hpp>
#include <oamp/core/random.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "files/csv_output.hpp"
#include "files/matrix_file.hpp"
#include "report/process.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace recover_tool_test {

using namespace oamp;
using namespace oamp::tools;
using Flags = std::vector<std::string>;

constexpr Index rows = 150;
constexpr Index cols = 250;
const Flags sparse_model{"--sparsity", "0.1", "--signal-power", "0.1", "--noise-variance", "1e-6"};

Flags operator+(Flags first, const Flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A problem in files: A of type T, and x and y of type S. Every tenth entry of x is not zero.
template <class S = double, class T = S>
struct Job {
  explicit Job(Index count = 1) : x(Matrix<S>::Zero(cols, count)) {
    for (Index i = 0; i < x.size(); i += 10) x(i) = random.normal<S>();
    write_matrix<T>(matrix, a);
    measure();
  }

  void measure() {
    y = a.template cast<S>().lazyProduct(x) + 1e-3 * random.normal<S>(rows, x.cols());
    write_matrix<S>(measurements, y);
  }

  [[nodiscard]] ProcessResult run(const Flags& flags) const {
    return run_process(Flags{OAMP_BIN_DIR "/oamp-recover", "--matrix", matrix, "--measurements",
                             measurements, "--output", output} +
                       flags)
        .value();
  }

  [[nodiscard]] Matrix<S> estimate() const { return read_matrix(output).dense<S>(); }
  [[nodiscard]] double mse() const { return (estimate() - x).squaredNorm() / double(x.size()); }

  void check_refused(const Flags& flags, const std::string& cause) {
    scratch.write("x.npy", "old");
    const ProcessResult result = run(flags);
    CHECK(result.status == 2);
    CHECK(result.output.empty());
    CHECK_THAT(result.errors, ContainsSubstring(cause));
    CHECK(scratch.read("x.npy") == "old");
  }

  test::Scratch scratch;
  Random random{1};
  Matrix<T> a = random.normal<T>(rows, cols) / std::sqrt(double(rows));
  Matrix<S> x;
  Matrix<S> y;
  std::string matrix = scratch.path("A.npy");
  std::string measurements = scratch.path("y.npy");
  std::string output = scratch.path("x.npy");
};

// Least squares on the true support leaves an MSE of 0.1 * 1e-6 * 150 / 125.
constexpr double oracle_mse = 1.2e-7;

template <class S, class T>
void check_methods() {
  const Job<S, T> job;
  for (const Flags& method : {Flags{"--prior", "bernoulli-gaussian"}, Flags{"--estimator", "pinv"},
                              Flags{"--estimator", "mf"}, Flags{"--algorithm", "amp"}}) {
    CAPTURE(method);
    const ProcessResult result = job.run(sparse_model + method);
    CHECK(result.status == 0);
    CHECK(result.errors.empty());
    CHECK(job.mse() < 4 * oracle_mse);
  }
}

TEST_CASE("oamp-recover solves real, complex and mixed problems by every method") {
  check_methods<double, double>();
  check_methods<Complex, Complex>();
  check_methods<Complex, double>();
}

template <class S>
void check_channels() {
  Job<S> job;
  const std::string truth = job.scratch.path("truth.npy");
  const auto nmse_db = [&](const std::string& channel) {
    const ProcessResult result = job.run({"--channel", channel, "--truth", truth, "--json"});
    CHECK(result.status == 0);
    return nlohmann::json::parse(result.output)["nmse_db"].template get<double>();
  };
  const Matrix<S> a = job.random.template normal<S>(400, 80);
  const Matrix<S> x = 1e5 * job.x.topRows(80);
  const Matrix<S> z = a.lazyProduct(x);
  write_matrix<S>(job.matrix, a);
  write_matrix<S>(truth, x);

  write_matrix<double>(job.measurements, z.cwiseAbs());
  CHECK(nmse_db("magnitude") < -80);
  CHECK_THAT(std::abs(job.estimate().col(0).dot(x.col(0))), WithinRel(x.squaredNorm(), 1e-4));
  job.check_refused({"--channel", "sign"}, "y");

  Matrix<S> signs = z;
  for (double& part : detail::reals(signs.data(), signs.size())) part = part > 0 ? 1 : -1;
  write_matrix<S>(job.measurements, signs);
  CHECK(nmse_db("sign") < -20);
  job.check_refused({"--channel", "magnitude"}, "magnitudes");
}

TEST_CASE("oamp-recover needs no other flag for magnitudes or signs") {
  check_channels<double>();
  check_channels<Complex>();
}

TEST_CASE("oamp-recover takes the other priors") {
  Job job;
  CHECK(job.run({"--prior", "soft-threshold", "--noise-variance", "1e-6"}).status != 2);
  CHECK(job.mse() < 100 * oracle_mse);  // Thresholding is biased.

  for (Index i = 0; i < cols; ++i) job.x(i) = 2 * job.random.sign();
  job.measure();
  CHECK(job.run({"--prior", "bpsk", "--signal-power", "4", "--noise-variance", "1e-6"}).status ==
        0);
  CHECK(job.mse() < 1e-12);
}

TEST_CASE("oamp-recover learns whatever the flags leave out") {
  const Job job;
  for (const Flags& flags : {Flags{}, Flags{"--sparsity", "0.1"}, Flags{"--estimator", "pinv"},
                             Flags{"--algorithm", "amp"}}) {
    CAPTURE(flags);
    CHECK(job.run(flags).status == 0);
    CHECK(job.mse() < 4 * oracle_mse);
  }
}

TEST_CASE("oamp-recover never passes a model that the data contradict") {
  const Job job;
  const Flags noisy{"--sparsity", "0.1", "--signal-power", "1e-6", "--noise-variance", "1e-6"};
  CHECK_THAT(job.run(noisy).errors, ContainsSubstring("contradict"));
  CHECK(job.mse() < 4 * oracle_mse);
  for (const Flags& plain : {Flags{"--estimator", "pinv"}, Flags{"--algorithm", "amp"}}) {
    CHECK_THAT(job.run(noisy + plain).errors, ContainsSubstring("contradict"));
    CHECK(job.mse() < 4 * oracle_mse);
  }
}

TEST_CASE("oamp-recover finds the signal's power in any units") {
  Job job;
  write_matrix<double>(job.measurements, 1e9 * job.y);
  CHECK(job.run({"--sparsity", "0.1", "--noise-variance", "1e12"}).status == 0);
  CHECK((1e-9 * job.estimate() - job.x).squaredNorm() / cols < 4 * oracle_mse);
}

TEST_CASE("oamp-recover reports on many columns as JSON") {
  const Job job(3);
  write_matrix<double>(job.scratch.path("truth.mat"), job.x);
  const ProcessResult result =
      job.run(sparse_model + Flags{"--json", "--truth", job.scratch.path("truth.mat:x")});
  REQUIRE(result.status == 0);
  const auto report = nlohmann::json::parse(result.output);
  const auto number = [&](const char* key) { return report.at(key).get<double>(); };
  CHECK(report.at("status").get<std::string>() == "converged");
  CHECK(report.at("columns").size() == 3);
  CHECK(number("iterations") > 1);
  CHECK(number("seconds") > 0);
  CHECK(number("noise_variance") == Approx(1e-6));
  CHECK_THAT(number("estimated_mse"), WithinRel(job.mse(), 0.6));
  CHECK_THAT(number("mse"), WithinRel(job.mse(), 1e-9));
  CHECK(number("nmse_db") == Approx(10 * std::log10(job.mse() / job.x.array().square().mean())));
}

TEST_CASE("oamp-recover gives the same answer from any format, and from y as a row") {
  Job job;
  REQUIRE(job.run(sparse_model).status == 0);
  const Matrix<double> expected = job.estimate();
  job.matrix = job.scratch.path("A.mat");
  job.measurements = job.scratch.path("y.CSV");
  job.output = job.scratch.path("x.csv");
  write_matrix<double>(job.matrix, job.a, "A");
  write_matrix<double>(job.measurements, job.y.transpose());
  REQUIRE(job.run(sparse_model).status == 0);
  CHECK((job.estimate() - expected).norm() < 1e-12 * expected.norm());
}

TEST_CASE("oamp-recover writes a result that cannot be trusted, and exits with 1") {
  Job job;
  job.a.array() += 1;  // AMP diverges on a matrix with a non-zero mean.
  write_matrix<double>(job.matrix, job.a);
  job.measure();
  const ProcessResult result = job.run(sparse_model + Flags{"--algorithm", "amp"});
  CHECK(result.status == 1);
  CHECK_THAT(result.errors, ContainsSubstring("cannot be trusted"));
  CHECK(job.estimate().rows() == cols);
}

TEST_CASE("oamp-recover reports an offset, outliers and unseen entries, and writes the posterior") {
  Job job;
  job.a.col(1).setZero();
  job.measure();
  job.y.array() += 3;
  job.y(9) += 50;
  write_matrix<double>(job.measurements, job.y);
  std::ostringstream table;
  table << "=first";
  for (Index j = 1; j < cols; ++j) table << ",gene" << j;
  write_csv<double>(table << '\n', job.a);
  job.matrix = job.scratch.write("A.csv", table.str());
  const ProcessResult result =
      job.run({"--json", "--posterior", job.scratch.path("posterior.csv")});
  REQUIRE(result.status == 0);
  const auto report = nlohmann::json::parse(result.output);
  CHECK(report.at("reason") == "none");
  CHECK(report.at("outliers") == nlohmann::json::array({9}));
  CHECK(report.at("unseen") == 1);
  CHECK_THAT(report.at("intercept").get<double>(), WithinAbs(3, 1e-3));
  CHECK_THAT(result.errors, ContainsSubstring("offset") && ContainsSubstring("outliers"));
  CHECK(job.mse() < 4 * oracle_mse);
  CHECK_THAT(job.scratch.read("posterior.csv"),
             StartsWith("name,estimate,sd,nonzero_probability\n") && ContainsSubstring("'=first") &&
                 ContainsSubstring("\ngene249,"));
}

TEST_CASE("oamp-recover takes labels with covariates, and the convex form") {
  Job job;
  job.x.setZero()(3) = 20;
  const Matrix<double> z = job.random.normal(rows, 1);
  const std::string covariates = job.scratch.path("z.npy");
  write_matrix<double>(covariates, z);
  write_matrix<double>(job.measurements,
                       observe(Logistic{}, Matrix<double>(job.a * job.x + z), job.random));
  const ProcessResult result =
      job.run({"--channel", "logistic", "--covariates", covariates, "--json"});
  REQUIRE(result.status == 0);
  CHECK_THAT(nlohmann::json::parse(result.output).at("effects").at(0).get<double>(),
             WithinAbs(1, 0.8));
  CHECK_THAT(job.estimate()(3), WithinAbs(20, 12));

  job.measure();
  REQUIRE(job.run({"--prior", "l1", "--lambda", "0.5"}).status == 0);
  // The Lasso's condition for a minimum.
  CHECK_THAT((job.a.transpose() * (job.y - job.a * job.estimate())).cwiseAbs().maxCoeff(),
             WithinRel(0.5, 1e-2));
  job.output = job.scratch.path("x.png");
  CHECK(job.run({"--shape", "10x25"}).status != 2);
  CHECK_THAT(job.scratch.read("x.png"), StartsWith("\x89PNG"));
}

TEST_CASE("oamp-recover exits with 2 on bad input, and leaves the output alone") {
  Job job;
  job.check_refused({"--sparsity", "1.5", "--noise-variance", "0"}, "--sparsity must be in (0, 1]");
  job.check_refused({"--sparsity", "0.1", "--noise-variance", "nan"}, "--noise-variance");

  job.check_refused({"--intercept", "--no-intercept"}, "does not go with");
  job.check_refused({"--shared-support", "--group-size", "4"}, "does not go with");
  job.check_refused({"--lambda", "1"}, "needs --prior l1");
  job.check_refused({"--shape", "25"}, "such as 96x128");
  job.check_refused({"--channel", "poisson"}, "must be a count");
  job.check_refused({"--weights", job.measurements}, "must not be negative");
  job.check_refused({"--prior", "laplace"}, "laplace");
  job.check_refused(sparse_model + Flags{"--truth", job.measurements}, "must be 250 x 1");
  job.check_refused(sparse_model + Flags{"--truth", job.output}, "would replace the input");

  write_matrix<double>(job.matrix, job.a.transpose());
  job.check_refused(sparse_model, "A may be transposed");
  job.matrix = job.scratch.write("A.csv", "1.0,2\n3,NaN\n");
  job.check_refused(sparse_model, "A.csv: line 2, column 2");
  job.matrix = job.scratch.write("A.mat", "MATLAB 7.3 MAT-file");
  job.check_refused(sparse_model, "A.mat: the file is truncated");
}

}  // namespace recover_tool_test
