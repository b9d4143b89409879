#pragma once

#include <algorithm>
#include <array>
#include <exception>
#include <numeric>

#include <oamp/core/function_ref.hpp>
#include <oamp/core/types.hpp>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace oamp::detail {

/// Threads that a loop may use here: Eigen's setting, or one inside a parallel region.
inline int available_workers() {
#ifdef _OPENMP
  return omp_in_parallel() != 0 ? 1 : Eigen::nbThreads();
#else
  return 1;
#endif
}

/// Threads worth waking for `work`, if one thread should get at least `grain` of it.
inline int workers_for(Index work, Index grain) {
  if (work < 2 * grain) return 1;
  return static_cast<int>(std::min<Index>(work / grain, available_workers()));
}

/// Calls `task(worker)` once for each worker in [0, workers). An exception reaches the caller.
inline void run_workers(int workers, FunctionRef<void(int)> task) {
#ifdef _OPENMP
  if (workers > 1) {
    std::exception_ptr failure;
#pragma omp parallel for num_threads(workers) schedule(static, 1)
    for (int worker = 0; worker < workers; ++worker) {
      try {
        task(worker);
      } catch (...) {
#pragma omp critical(oamp_failure)
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  for (int worker = 0; worker < workers; ++worker) task(worker);
}

}  // namespace oamp::detail

namespace oamp {

/// The entries [offset, offset + size) of a vector, and the thread that handles them.
struct Block {
  Index offset = 0;
  Index size = 0;
  int worker = 0;
};

namespace detail {

/// Visits [0, size) in blocks of at most `block_size`; each worker gets one contiguous run.
inline void for_each_block(Index size, Index block_size, int workers,
                           FunctionRef<void(Block)> visit) {
  const Index blocks = (size + block_size - 1) / block_size;
  run_workers(workers, [&](int worker) {
    for (Index b = blocks * worker / workers; b < blocks * (worker + 1) / workers; ++b) {
      visit({b * block_size, std::min(block_size, size - b * block_size), worker});
    }
  });
}

/// Entries that one thread should have to itself in a pass over a vector.
inline constexpr Index vector_grain = Index{1} << 14U;

/// Visits [0, size) on as many threads as one pass over a vector of that size is worth.
inline void for_each_share(Index size, FunctionRef<void(Block)> visit) {
  const int workers = workers_for(size, vector_grain);
  if (workers == 1) return visit({0, size, 0});
  for_each_block(size, vector_grain / 4, workers, visit);
}

/// The same, and the sum of what `visit` returns.
inline double sum_over_shares(Index size, FunctionRef<double(Block)> visit) {
  constexpr int most_workers = 64;
  const int workers = std::min(workers_for(size, vector_grain), most_workers);
  if (workers == 1) return visit({0, size, 0});
  std::array<double, most_workers> sums{};
  for_each_block(size, vector_grain / 4, workers, [&](Block block) {
    sums[static_cast<std::size_t>(block.worker)] += visit(block);
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace detail
}  // namespace oamp
