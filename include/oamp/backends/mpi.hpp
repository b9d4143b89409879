#pragma once

#include <mpi.h>

#include <exception>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <oamp/operators/compose.hpp>

namespace oamp {

/// A matrix whose columns are split among the ranks of an MPI communicator, in rank order.
///
/// Only the matrix is split. Every rank holds the whole of x and y and runs the same iteration, so
/// any solver, denoiser and check works unchanged, and every rank ends with the same result. A
/// product is one collective call, made by the thread that called the solver.
template <Number S>
class DistributedColumns {
 public:
  using Scalar = S;

  /// `columns` is this rank's share: a matrix, borrowed or kept as by `as_operator`, or an
  /// operator. All ranks call this together, and if one of them throws, all do.
  template <Factor A>
  DistributedColumns(MPI_Comm communicator, A&& columns)
      : communicator_(communicator), local_(checked(std::forward<A>(columns))) {
    // Equal rounding keeps all ranks on the same branches; sums depend on the number of threads.
    require_equal("the number of threads", gather(detail::available_workers()));
    require_equal("the number of rows", gather(local_.rows()));
    for (const long long count : gather(local_.cols())) {
      detail::require_transform_size("the number of columns of all ranks", cols_ + count);
      offsets_.push_back(static_cast<int>(detail::axes<S> * cols_));
      counts_.push_back(static_cast<int>(detail::axes<S> * count));
      cols_ += count;
    }
    detail::require_transform_size("the number of rows", rows());
    int rank = 0;
    check(MPI_Comm_rank(communicator_, &rank));
    first_column_ = offsets_[static_cast<std::size_t>(rank)] / detail::axes<S>;
  }

  [[nodiscard]] Index rows() const { return local_.rows(); }
  /// The columns of all ranks together.
  [[nodiscard]] Index cols() const { return cols_; }
  /// Where this rank's columns start.
  [[nodiscard]] Index first_column() const { return first_column_; }

  /// y = A x, by one reduction.
  void apply(ConstVectorRef<S> x, VectorRef<S> y) {
    detail::require_product_sizes(*this, x.size(), y.size());
    local_.apply(x.segment(first_column_, local_.cols()), y);
    check(MPI_Allreduce(MPI_IN_PLACE, y.data(), static_cast<int>(detail::axes<S> * rows()),
                        real_type(), MPI_SUM, communicator_));
  }

  /// x = A^H y, by one gather.
  void apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x) {
    detail::require_product_sizes(*this, x.size(), y.size());
    local_.apply_adjoint(y, x.segment(first_column_, local_.cols()));
    check(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, x.data(), counts_.data(),
                         offsets_.data(), real_type(), communicator_));
  }

 private:
  static MPI_Datatype real_type() {
    return std::same_as<RealOf<S>, float> ? MPI_FLOAT : MPI_DOUBLE;
  }

  static void check(int code) {
    if (code != MPI_SUCCESS)
      throw std::runtime_error("MPI failed with code " + std::to_string(code));
  }

  /// Every rank's value.
  [[nodiscard]] std::vector<long long> gather(long long value) const {
    int ranks = 0;
    check(MPI_Comm_size(communicator_, &ranks));
    std::vector<long long> values(static_cast<std::size_t>(ranks));
    check(MPI_Allgather(&value, 1, MPI_LONG_LONG, values.data(), 1, MPI_LONG_LONG, communicator_));
    return values;
  }

  static void require_equal(const char* name, const std::vector<long long>& values) {
    for (std::size_t rank = 1; rank < values.size(); ++rank) {
      if (values[rank] == values[0]) continue;
      detail::reject(name, " must be the same on all ranks, but is ", values[0], " on rank 0 and ",
                     values[rank], " on rank ", rank);
    }
  }

  /// A rank that threw alone would leave the others waiting for ever.
  template <Factor A>
  Operator<S> checked(A&& columns) const {
    std::optional<Operator<S>> local;
    std::exception_ptr failure;
    try {
      local = as_operator(std::forward<A>(columns));
    } catch (...) {
      failure = std::current_exception();
    }
    const std::vector<long long> failed = gather(failure ? 1 : 0);
    if (failure) std::rethrow_exception(failure);
    for (std::size_t rank = 0; rank < failed.size(); ++rank) {
      if (failed[rank] != 0) detail::reject("the columns of rank ", rank, " were refused");
    }
    return std::move(local).value();
  }

  MPI_Comm communicator_;
  Operator<S> local_;
  Index cols_ = 0;
  Index first_column_ = 0;
  std::vector<int> counts_;  // in real numbers, for each rank
  std::vector<int> offsets_;
};

template <Factor A>
DistributedColumns(MPI_Comm, A&&) -> DistributedColumns<ScalarOf<A>>;

}  // namespace oamp
