find_package(benchmark QUIET)
oamp_require(BENCHMARKS benchmark)

add_executable(oamp-robustness robustness/main.cpp)
target_link_libraries(oamp-robustness PRIVATE oamp_precompiled)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(oamp-bench ${sources})
target_link_libraries(oamp-bench PRIVATE oamp_precompiled benchmark::benchmark_main)
