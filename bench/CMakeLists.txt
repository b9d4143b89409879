find_package(benchmark QUIET)
oamp_require(BENCHMARKS benchmark)

foreach(name robustness sweep)
  add_executable(oamp-${name} ${name}/main.cpp)
  target_link_libraries(oamp-${name} PRIVATE oamp_precompiled)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(oamp-bench ${sources})
target_link_libraries(oamp-bench PRIVATE oamp_precompiled benchmark::benchmark_main)
