// oamp-sweep JOB TYPE ROWS COLS ORDER BATCH
//
// Prints the median seconds of one job, set-up included. sweep.py holds the list of cases.
#include <algorithm>
#include <chrono>
#include <complex>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

#include <oamp/denoisers/bernoulli_gaussian.hpp>
#include <oamp/operators/partial_transform.hpp>
#include <oamp/recover.hpp>
#include <oamp/retrieve_phase.hpp>
#include <oamp/simulate/ensembles.hpp>
#include <oamp/simulate/signals.hpp>
#include <oamp/solvers/amp.hpp>

namespace oamp::sweep {

struct Case {
  std::string job;
  Index rows;
  Index cols;
  bool row_major;
  Index batch;
};

const BernoulliGaussian prior{0.1};
constexpr double noise_variance = 1e-4;

double median_seconds(FunctionRef<void()> job) {
  std::vector<double> times;
  for (double total = 0; times.size() < 3 || total < 0.15; total += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    job();
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

template <Measurement A>
double time_solve(const Case& row, const A& a, Random& random) {
  using S = ScalarOf<A>;
  const Matrix<S> y =
      measure(a, draw_signals<S>(prior.law(), row.cols, row.batch, random), noise_variance, random);
  const Vector<RealOf<S>> magnitudes =
      measure(a, Vector<S>(random.normal<S>(row.cols, 1)), 0, random).cwiseAbs();
  const auto iterate = [&](auto solver) {
    solver.reset(y, {.noise_variance = noise_variance});
    (void)run(solver, {.max_iterations = 20, .tolerance = 0});
  };
  const auto system = [&] { return prepare(a, {.many_solves = row.batch > 64}); };
  return median_seconds([&] {
    if (row.job == "amp") return iterate(Amp{a, prior});
    if (row.job == "pinv") return iterate(Oamp{system(), PseudoInverse{}, prior});
    if (row.job == "mf") return iterate(Oamp{system(), MatchedFilter{}, prior});
    if (row.job == "known") return (void)recover(a, y, prior, {.noise_variance = noise_variance});
    if (row.job == "blind") return (void)recover(a, y);
    if (row.job == "phase") return (void)retrieve_phase(a, magnitudes);
    iterate(Oamp{system(), Lmmse{}, prior});
  });
}

template <Number S>
double time_case(const Case& row) {
  Random random(1);
  if (row.job == "haar") {
    return median_seconds([&] { geometric_matrix<S>(5, row.rows, row.cols, random); });
  }
  if (row.job == "dct") {
    return time_solve(row, prepare(PartialDct<S>::random(row.rows, row.cols, 1)), random);
  }
  const Matrix<S> a = gaussian_matrix<S>(row.rows, row.cols, random);
  using RowMajor = Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return row.row_major ? time_solve(row, RowMajor(a), random) : time_solve(row, a, random);
}

double time_case(const Case& row, const std::string& type) {
  if (type == "float32") return time_case<float>(row);
  if (type == "float64") return time_case<double>(row);
  if (type == "complex64") return time_case<std::complex<float>>(row);
  if (type == "complex128") return time_case<std::complex<double>>(row);
  throw std::invalid_argument("unknown type: " + type);
}

}  // namespace oamp::sweep

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const oamp::sweep::Case row{words.at(0), std::stol(words.at(2)), std::stol(words.at(3)),
                              words.at(4) == "C", std::stol(words.at(5))};
  std::printf("%g\n", oamp::sweep::time_case(row, words[1]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "usage: oamp-sweep JOB TYPE ROWS COLS C|F BATCH\n%s\n", error.what());
  return 2;
}
