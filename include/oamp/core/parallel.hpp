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

/// Whether the runtime may give a team fewer threads than it has workers, as under OMP_DYNAMIC.
enum class Team { may_shrink, whole };

/// How this program starts threads. Only this value depends on OpenMP, and no type or function
/// does, so files that were compiled with and without it can be linked together.
struct Threading {
  int (*available)() = [] { return 1; };
  void (*run_team)(int workers, Team team, FunctionRef<void(int)> task) = nullptr;
};
inline constinit Threading threading;

#ifdef _OPENMP
/// One inside any parallel region, even if the runtime gave that a single thread: how a sum is
/// split, and so its last digits, must not depend on the machine's load.
inline int openmp_available() { return omp_get_level() > 0 ? 1 : std::max(Eigen::nbThreads(), 1); }

inline void run_openmp_team(int workers, Team team, FunctionRef<void(int)> task) {
  const int dynamic = omp_get_dynamic();
  if (team == Team::whole) omp_set_dynamic(0);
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
  omp_set_dynamic(dynamic);
  if (failure) std::rethrow_exception(failure);
}

inline const Threading& with_openmp = threading = {openmp_available, run_openmp_team};
#endif

/// Threads that a loop may use here: Eigen's setting, or one inside a parallel region.
inline int available_workers() { return threading.available(); }

/// Threads worth waking for `work`, if one thread should get at least `grain` of it.
inline int workers_for(Index work, Index grain) {
  if (work < 2 * grain) return 1;
  return static_cast<int>(std::min<Index>(work / grain, available_workers()));
}

/// Calls `task(worker)` once for each worker in [0, workers). An exception reaches the caller.
inline void run_workers(int workers, FunctionRef<void(int)> task, Team team = Team::may_shrink) {
  if (workers > 1 && threading.run_team != nullptr) return threading.run_team(workers, team, task);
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
