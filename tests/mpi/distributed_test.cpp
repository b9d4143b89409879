// Runs on two ranks. Each also solves the whole problem alone, and compares.
#include <mpi.h>
#include <sys/resource.h>

#include <complex>
#include <limits>

#include <oamp/backends/mpi.hpp>
#include <oamp/oamp.hpp>

#include "support/catch.hpp"
#include "support/operators.hpp"

namespace distributed_test {

using namespace oamp;

/// Starts MPI at the first call, and ends it with the program.
int rank() {
  struct Session {
    int rank = 0;
    Session() {
      int provided = 0;
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    }
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session() { MPI_Finalize(); }
  };
  static const Session session;
  return session.rank;
}

/// Unequal shares: a third, and the rest.
template <class A>
auto distribute(const A& a) {
  const Index cut = a.cols() / 3;
  A share = rank() == 0 ? a.middleCols(0, cut) : a.middleCols(cut, a.cols() - cut);
  return DistributedColumns(MPI_COMM_WORLD, std::move(share));
}

TEST_CASE("Distributed columns multiply as the whole matrix does") {
  const auto a = Random(1).normal<std::complex<float>>(7, 11);
  test::check_products(distribute(a), a);
}

TEST_CASE("Two ranks give the single-process answer") {
  Random random(1);
  const auto a = sparse_matrix(2000, 4000, 40, random);
  const Vector<double> x = draw_signal(BernoulliGaussian{0.1}.law(), a.cols(), random);
  const Vector<double> y = measure(a, x, 2e-4, random);
  const auto alone = recover(a, y);
  const auto together = recover(distribute(a), y);
  CHECK(together.status == Status::converged);
  CHECK(together.iterations == alone.iterations);
  CHECK((together.estimate - alone.estimate).norm() < 1e-9 * x.norm());
  CHECK(mean_squared_error(together.estimate, x) < 1e-4);
}

TEST_CASE("Bad input on one rank is refused on both") {
  Matrix<double> share = Matrix<double>::Ones(4 + rank(), 3);
  CHECK_THROWS_WITH(DistributedColumns(MPI_COMM_WORLD, share),
                    ContainsSubstring("4 on rank 0 and 5 on rank 1"));
  if (rank() == 1) share(2, 1) = std::numeric_limits<double>::quiet_NaN();
  CHECK_THROWS_WITH(DistributedColumns(MPI_COMM_WORLD, share),
                    "on rank 1, A(2, 1) must be finite, but is nan");
}

TEST_CASE("Measurements that differ between ranks are refused on both") {
  const auto a = distribute(Matrix<double>(Random(1).normal(30, 60)));
  const System<double> system = prepare(a, {.route = Route::matrix_free});
  const double other = GENERATE(0.0, 2.0, std::numeric_limits<double>::quiet_NaN());
  const Vector<double> y = Vector<double>::Constant(30, rank() == 0 ? 1 : other);
  const auto refusal = StartsWith("y must be the same on all ranks");
  CHECK_THROWS_WITH(recover(a, y), refusal);
  CHECK_THROWS_WITH(recover(system, y), refusal);
  CHECK_THROWS_WITH(recover(compose(a, Matrix<double>::Identity(60, 60).eval()), y), refusal);
  CHECK_THROWS_WITH(retrieve_phase(a, y), refusal);
  CHECK_THROWS_WITH(recover_from_signs(a, y), refusal);
  CHECK_THROWS_WITH(Oamp(system, Lmmse{}, BernoulliGaussian{0.1}).reset(y), refusal);
  CHECK_THROWS_WITH(Amp(a, BernoulliGaussian{0.1}).reset(y), refusal);
}

TEST_CASE("Ranks that part ways throw at their next product") {
  auto a = distribute(Matrix<double>(Random(1).normal(6, 6)));
  const Vector<double> same = Vector<double>::Ones(6);
  Vector<double> out(6);
  const auto refusal = ContainsSubstring("rank 1 differs from rank 0");
  CHECK_THROWS_WITH(a.apply(Vector<double>::Constant(6, rank()), out), refusal);
  CHECK_THROWS_WITH(rank() == 0 ? a.apply(same, out) : a.apply_adjoint(same, out), refusal);
  CHECK_THROWS_WITH(a.apply(same.head(6 - rank()), out), StartsWith("on rank 1"));
  CHECK_NOTHROW(a.apply(same, out));
}

TEST_CASE("Ranks agree on a memory limit, or both refuse") {
  // Rank 1 stands for a node with less memory.
  rlimit before{};
  getrlimit(RLIMIT_AS, &before);
  const auto less = rlim_t(0.75 * detail::machine_memory());
  const rlimit lowered{.rlim_cur = less, .rlim_max = before.rlim_max};
  if (rank() == 1) setrlimit(RLIMIT_AS, &lowered);
  const auto a = distribute(Matrix<double>(Random(1).normal(30, 60)));
  setrlimit(RLIMIT_AS, &before);
  CHECK(detail::memory_limit({}) == double(less) / 2);

  const PrepareOptions options{.route = Route::factorised, .memory_limit = rank() == 0 ? 1e9 : 1e3};
  CHECK_THROWS_WITH(prepare(a, options), StartsWith("memory_limit must be the same on all ranks"));
}

}  // namespace distributed_test
