#include "support/allocations.hpp"

#include <atomic>
#include <cstdlib>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define OAMP_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define OAMP_SANITIZED
#endif
#endif

namespace {
std::atomic<long> allocations{0};
}  // namespace

#ifdef OAMP_SANITIZED
extern "C" void __sanitizer_malloc_hook(const volatile void* /*block*/, std::size_t /*size*/) {
  ++allocations;
}
#elif defined(__GLIBC__)
extern "C" void* __libc_malloc(std::size_t size);
extern "C" void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
#endif

long oamp::test::allocation_count() { return allocations; }

bool oamp::test::counts_allocations() {
  return allocations_in([] {
           void* volatile block = std::malloc(1);
           std::free(block);
         }) > 0;
}
