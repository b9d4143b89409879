#pragma once

#include <Eigen/Core>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace oamp::test {

/// Sets the number of threads for a scope. Eigen 5 would not go past OpenMP's own maximum.
class Threads {
 public:
  explicit Threads(int count) { set(count); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads() { set(before_); }

 private:
  static void set(int count) {
#ifdef _OPENMP
    omp_set_num_threads(count);
#endif
    Eigen::setNbThreads(count);
  }

  int before_ = Eigen::nbThreads();
};

}  // namespace oamp::test
