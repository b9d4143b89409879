// Compiled twice with other flags, once with -DOTHER, and linked into one program.
#include <oamp/core/parallel.hpp>

int workers_in_other_file();

#ifdef OTHER
int workers_in_other_file() { return oamp::detail::available_workers(); }
#else
int main() { return oamp::detail::available_workers() == workers_in_other_file() ? 0 : 1; }
#endif
