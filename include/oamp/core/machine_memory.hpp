#pragma once

#include <algorithm>
#include <atomic>
#include <fstream>
#include <string>

#include <oamp/core/types.hpp>

#if __has_include(<sys/resource.h>) && __has_include(<unistd.h>)
#include <sys/resource.h>
#include <unistd.h>
#define OAMP_KNOWS_MEMORY
#endif

namespace oamp::detail {

/// The least memory limit of this process's Linux control groups and their parents, which is how
/// containers and batch schedulers set one. `root` is put before each path.
inline double control_group_memory(const std::string& root = "") {
  double least = infinity;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is "0::/PATH" in version 2, and "ID:memory:/PATH" in version 1.
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::/");
    if (!unified && line.find(":memory:/") == std::string::npos) continue;
    const std::string mount = root + (unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory");
    const char* name = unified ? "/memory.max" : "/memory.limit_in_bytes";
    for (std::string path = line.substr(line.find('/'));; path.resize(path.rfind('/'))) {
      double limit = 0;
      if (std::ifstream(std::string(mount).append(path).append(name)) >> limit)
        least = std::min(least, limit);
      if (path.empty()) break;
    }
  }
  return least;
}

/// The least memory of the processes that this one works with, which must all decide alike.
inline std::atomic<double> least_peer_memory = infinity;

/// The bytes that this process can use, or infinity if that is not known.
inline double machine_memory() {
#ifdef OAMP_KNOWS_MEMORY
  static const double installed = std::min(
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
      control_group_memory());
  rlimit address_space{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  return std::min(
      {installed, static_cast<double>(address_space.rlim_cur), least_peer_memory.load()});
#else
  return least_peer_memory;
#endif
}

}  // namespace oamp::detail

#undef OAMP_KNOWS_MEMORY
