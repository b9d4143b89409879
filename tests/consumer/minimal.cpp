// The least that shows that the headers, Eigen and C++20 all arrive. It prints the version.
#include <cstdio>
#include <oamp/core/types.hpp>
#include <oamp/version.hpp>

static_assert(oamp::Dense<Eigen::MatrixXd>);

int main() { std::puts(oamp::version); }
