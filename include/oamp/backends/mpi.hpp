#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <oamp/core/machine_memory.hpp>
#include <oamp/core/ranks.hpp>
#include <oamp/operators/compose.hpp>

namespace oamp {

/// A matrix whose columns are split among the ranks of an MPI communicator, in rank order.
///
/// Only the matrix is split. Every rank holds the whole of x and y and runs the same iteration, so
/// any solver, denoiser and check works unchanged, and every rank ends with the same result or the
/// same error. A product is two collective calls, made by the thread that called the solver.
template <Number S>
class DistributedColumns {
 public:
  using Scalar = S;

  /// `columns` is this rank's share: a matrix, borrowed or kept as by `as_operator`, or an
  /// operator. All ranks call this together. From then on, the default `memory_limit` of each is
  /// the least of them all.
  template <Factor A>
  DistributedColumns(MPI_Comm communicator, A&& columns)
      : communicator_(communicator), local_(checked(std::forward<A>(columns))) {
    // Equal rounding keeps all ranks on the same branches; sums depend on the number of threads.
    require_equal("the number of threads", gather<Index>(detail::available_workers()));
    require_equal("the number of rows", gather(local_.rows()));
    for (const Index count : gather(local_.cols())) {
      detail::require_transform_size("the number of columns of all ranks", cols_ + count);
      offsets_.push_back(static_cast<int>(detail::axes<S> * cols_));
      counts_.push_back(static_cast<int>(detail::axes<S> * count));
      cols_ += count;
    }
    detail::require_transform_size("the number of rows", rows());
    int rank = 0;
    check(MPI_Comm_rank(communicator_, &rank));
    first_column_ = offsets_[static_cast<std::size_t>(rank)] / detail::axes<S>;
    const std::vector<double> memories = gather(detail::machine_memory());
    detail::least_peer_memory = *std::min_element(memories.begin(), memories.end());
  }

  [[nodiscard]] Index rows() const { return local_.rows(); }
  /// The columns of all ranks together.
  [[nodiscard]] Index cols() const { return cols_; }
  /// Where this rank's columns start.
  [[nodiscard]] Index first_column() const { return first_column_; }

  /// y = A x, by one reduction.
  void apply(ConstVectorRef<S> x, VectorRef<S> y) {
    together(Step::product, "", detail::Fingerprint().add<S>(x), [&] {
      detail::require_product_sizes(*this, x.size(), y.size());
      local_.apply(x.segment(first_column_, local_.cols()), y);
    });
    check(MPI_Allreduce(MPI_IN_PLACE, y.data(), static_cast<int>(detail::axes<S> * rows()),
                        real_type(), MPI_SUM, communicator_));
  }

  /// x = A^H y, by one gather.
  void apply_adjoint(ConstVectorRef<S> y, VectorRef<S> x) {
    together(Step::adjoint, "", detail::Fingerprint().add<S>(y), [&] {
      detail::require_product_sizes(*this, x.size(), y.size());
      local_.apply_adjoint(y, x.segment(first_column_, local_.cols()));
    });
    check(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, x.data(), counts_.data(),
                         offsets_.data(), real_type(), communicator_));
  }

  /// For the solvers; see core/ranks.hpp.
  void require_same_on_ranks(const char* name, detail::Describe describe) const {
    detail::Fingerprint input;
    describe(input);
    together(Step::input, name, input, [] {});
  }

 private:
  enum class Step : std::uint64_t { start, input, product, adjoint };

  /// What a rank tells the others before they exchange anything else.
  struct Word {
    Step step;
    std::uint64_t input;
    std::uint64_t error_length;  // With its final zero, so 0 if there was no error.
  };

  static MPI_Datatype real_type() {
    return std::same_as<RealOf<S>, float> ? MPI_FLOAT : MPI_DOUBLE;
  }

  static void check(int code) {
    if (code != MPI_SUCCESS)
      throw std::runtime_error("MPI failed with code " + std::to_string(code));
  }

  /// Every rank's value.
  template <std::copyable T>
  [[nodiscard]] std::vector<T> gather(const T& value) const {
    int ranks = 0;
    check(MPI_Comm_size(communicator_, &ranks));
    std::vector<T> values(static_cast<std::size_t>(ranks));
    check(MPI_Allgather(&value, sizeof(T), MPI_BYTE, values.data(), sizeof(T), MPI_BYTE,
                        communicator_));
    return values;
  }

  static void require_equal(const char* name, const std::vector<Index>& values) {
    for (std::size_t rank = 1; rank < values.size(); ++rank) {
      if (values[rank] == values[0]) continue;
      detail::reject(name, " must be the same on all ranks, but is ", values[0], " on rank 0 and ",
                     values[rank], " on rank ", rank);
    }
  }

  /// Does this rank's `work`. Then all ranks throw the same error if it threw on any, or if they
  /// are not all at the same step with the same input.
  void together(Step step, const char* name, detail::Fingerprint input,
                FunctionRef<void()> work) const {
    std::string error;
    try {
      work();
    } catch (const std::exception& failure) {
      error = std::string(failure.what()) + '\0';
    }
    const std::vector<Word> words = gather(Word{step, input.bits(), error.size()});
    const bool in_step = std::all_of(words.begin(), words.end(),
                                     [&](const Word& word) { return word.step == step; });
    for (std::size_t rank = 0; rank < words.size(); ++rank) {
      if (words[rank].error_length > 0) {
        error.resize(words[rank].error_length);
        check(MPI_Bcast(error.data(), static_cast<int>(error.size()), MPI_CHAR,
                        static_cast<int>(rank), communicator_));
        detail::reject("on rank ", rank, ", ", error.c_str());
      }
      if (words[rank].step == words[0].step && words[rank].input == words[0].input) continue;
      detail::reject(in_step && step == Step::input ? name : "y, the model and the options",
                     " must be the same on all ranks, but rank ", rank, " differs from rank 0");
    }
  }

  template <Factor A>
  Operator<S> checked(A&& columns) const {
    std::optional<Operator<S>> local;
    together(Step::start, "", {}, [&] { local = as_operator(std::forward<A>(columns)); });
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
