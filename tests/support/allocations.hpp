// Counts heap allocations, Eigen's included, which do not pass through operator new.
#pragma once

#include <concepts>

namespace oamp::test {

/// Calls of malloc so far, by any thread. It stays zero where they cannot be intercepted.
long allocation_count();

/// Whether `allocation_count` works on this platform.
bool counts_allocations();

template <std::invocable Work>
long allocations_in(Work work) {
  const long before = allocation_count();
  work();
  return allocation_count() - before;
}

}  // namespace oamp::test
