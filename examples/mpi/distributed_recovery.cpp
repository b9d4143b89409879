// A matrix that no single process holds: mpirun -n 2 distributed_recovery
#include <mpi.h>

#include <iostream>
#include <oamp/backends/mpi.hpp>
#include <oamp/oamp.hpp>

int main(int argc, char** argv) {
  using namespace oamp;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // Each rank makes, or would read, only its own columns.
  Random own(1, static_cast<std::uint64_t>(rank));
  const DistributedColumns a(MPI_COMM_WORLD, sparse_matrix(Index{5000} * ranks, 10000, 50, own));

  // x and y are whole, and the same, on every rank.
  Random common(2);
  const Vector<double> x = draw_signal(BernoulliGaussian{0.1}.law(), a.cols(), common);
  const Vector<double> y = measure(a, x, noise_variance_at(40, a.rows(), a.cols()), common);

  const auto result = recover(a, y);
  if (rank == 0) {
    std::cout << a.rows() << " x " << a.cols() << " on " << ranks
              << " ranks: " << to_string(result.status) << ", MSE "
              << decibels(mean_squared_error(result.estimate, x)) << " dB\n";
  }
  MPI_Finalize();
  return result.trustworthy() ? 0 : 1;
}
