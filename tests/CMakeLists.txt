find_package(Catch2 QUIET)
set(tools_FOUND OFF)
if(TARGET tools)
  set(tools_FOUND ON)
endif()
oamp_require(TESTS Catch2 tools)

set(OAMP_TEST_BATCH 8 CACHE STRING "Test files compiled as one unit, to share Eigen's instantiations")
set(OAMP_TEST_FILES "*" CACHE STRING "Which tests/NAME_test.cpp to build: a list of names or patterns")
option(OAMP_TEST_PRECOMPILED "Share the heavy templates; a few test files build sooner without" ON)

if(Catch2_VERSION VERSION_LESS 3)
  add_library(oamp_test_main STATIC support/main.cpp)
  target_link_libraries(oamp_test_main PUBLIC Catch2::Catch2)
else()
  add_library(oamp_test_main INTERFACE)
  target_link_libraries(oamp_test_main INTERFACE Catch2::Catch2WithMain)
endif()

list(TRANSFORM OAMP_TEST_FILES APPEND _test.cpp OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
add_executable(oamp-tests ${sources} support/allocations.cpp)
set_source_files_properties(support/allocations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(oamp-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${OAMP_TEST_BATCH})
target_include_directories(oamp-tests PRIVATE .)
target_link_libraries(oamp-tests PRIVATE oamp_test_main
                      $<IF:$<BOOL:${OAMP_TEST_PRECOMPILED}>,oamp_precompiled,oamp_flags>)
if(OAMP_NATIVE AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 warns about Eigen's wide loads from a short vector, on paths that it never takes.
  target_compile_options(oamp-tests PRIVATE -Wno-array-bounds)
endif()
target_compile_definitions(oamp-tests PRIVATE
                           OAMP_REFERENCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/reference"
                           OAMP_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

foreach(source ${sources})
  file(STRINGS ${source} runs_tools REGEX "OAMP_BIN_DIR|support/tool" LIMIT_COUNT 1)
  if(runs_tools)
    add_dependencies(oamp-tests tools)
  endif()
  file(STRINGS ${source} includes REGEX "^#include \"")
  list(FILTER includes EXCLUDE REGEX "\"support/")
  if(runs_tools OR includes)
    target_link_libraries(oamp-tests PRIVATE oamp_tool_support)
  endif()
  cmake_path(GET source STEM name)
  add_test(NAME ${name} COMMAND oamp-tests --filenames-as-tags "[#${name}]~[.]")
  # Tests run side by side, so idle threads must not spin.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive TIMEOUT 600
                       FAIL_REGULAR_EXPRESSION "No test cases matched")
endforeach()

if(OAMP_WITH_MPI)
  add_subdirectory(mpi)
endif()
