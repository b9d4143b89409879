// Runs on two ranks. Each also solves the whole problem alone, and compares.
#include <mpi.h>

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
                    ContainsSubstring(rank() == 1 ? "A(2, 1) must be finite" : "rank 1"));
}

}  // namespace distributed_test
