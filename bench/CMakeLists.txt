find_package(benchmark QUIET)
oamp_require(BENCHMARKS benchmark)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT sources)
  return()
endif()
add_executable(oamp-bench ${sources})
target_link_libraries(oamp-bench PRIVATE oamp_precompiled benchmark::benchmark)
