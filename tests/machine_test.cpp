// What the library takes from the machine: threads and memory.
#include <filesystem>
#include <oamp/core/machine_memory.hpp>
#include <oamp/core/products.hpp>
#include <oamp/simulate/monte_carlo.hpp>
#include <string>

#include "support/catch.hpp"
#include "support/scratch.hpp"
#include "support/threads.hpp"

namespace machine_test {

using namespace oamp;

TEST_CASE("The memory limit is the least of a process's control groups and their parents") {
  test::Scratch root;
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root.path(name)).parent_path());
    root.write(name, text);
  };
  const auto limit = [&] { return detail::control_group_memory(root.path("")); };
  CHECK(limit() == detail::infinity);

  write("proc/self/cgroup", "0::/\n");
  write("sys/fs/cgroup/memory.max", "max\n");
  CHECK(limit() == detail::infinity);
  write("sys/fs/cgroup/memory.max", "8000000000\n");
  CHECK(limit() == 8e9);

  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/memory.max", "3000\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  CHECK(limit() == 3000);

  // In version 1, a container sees its own group at the root, under the host's name for it.
  write("proc/self/cgroup", "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n");
  CHECK(limit() == 2000);
  CHECK(detail::machine_memory() <= detail::control_group_memory());
}

TEST_CASE("A product too small for threads stays on one, whatever Eigen is set to") {
  const Matrix<double> a = Random(1).normal(16, 2000);
  const Matrix<double> b = Random(2).normal(2000, 16);
  // Eigen's threads would cut the long sums elsewhere, and so round them differently.
  const auto product_on = [&](int threads) {
    const test::Threads team(threads);
    Matrix<double> out(16, 16);
    detail::multiply<double>(out, detail::Update::assign, detail::Form::plain, a, b);
    return out;
  };
  CHECK((product_on(1) == product_on(3)));
  CHECK(product_on(3).isApprox(a.lazyProduct(b)));
}

#ifdef _OPENMP
TEST_CASE("Trials are never split among threads, even if the runtime may shrink a team") {
  const int count = omp_get_num_procs() + 1;
  const test::Threads team(count);
  const auto mean_of = [](int (*observe)()) {
    return monte_carlo([&](Random&) { return double(observe()); }, {.trials = 4}).mean;
  };
  const int dynamic = omp_get_dynamic();
  omp_set_dynamic(1);
  CHECK(mean_of(omp_get_num_threads) == std::min(count, omp_get_thread_limit()));
  CHECK(omp_get_dynamic() != 0);
  omp_set_dynamic(dynamic);

  const int levels = omp_get_max_active_levels();
  omp_set_max_active_levels(0);
  CHECK(mean_of(detail::available_workers) == 1);
  omp_set_max_active_levels(levels);
}
#endif

}  // namespace machine_test
