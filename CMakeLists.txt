cmake_minimum_required(VERSION 3.22)

file(STRINGS include/oamp/version.hpp version_lines REGEX "^#define OAMP_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts "." version)

project(oamp VERSION ${version} LANGUAGES CXX
        DESCRIPTION "Orthogonal approximate message passing on Eigen")

# Eigen 5 refuses a request for "3.4 or later", so ask for no version and compare afterwards.
if(NOT TARGET Eigen3::Eigen)
  find_package(Eigen3 REQUIRED NO_MODULE)
  if(Eigen3_VERSION VERSION_LESS 3.4)
    message(FATAL_ERROR "oamp needs Eigen 3.4 or later, but found ${Eigen3_VERSION}")
  endif()
endif()

add_library(oamp INTERFACE)
add_library(oamp::oamp ALIAS oamp)
target_include_directories(oamp INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(oamp INTERFACE cxx_std_20)
target_link_libraries(oamp INTERFACE Eigen3::Eigen)

option(OAMP_WITH_MPI "Define oamp::mpi, and at top level build its example and test" OFF)
if(OAMP_WITH_MPI)
  if(PROJECT_IS_TOP_LEVEL)
    set(MPI_CXX_SKIP_MPICXX ON)  # Whether to use MPI's old C++ bindings is each project's choice.
  endif()
  include(cmake/mpi.cmake)
  if(NOT oamp_mpi_FOUND)
    message(FATAL_ERROR "OAMP_WITH_MPI needs an MPI library, such as Debian's libopenmpi-dev")
  endif()
endif()

option(OAMP_INSTALL "Generate the install rules" ${PROJECT_IS_TOP_LEVEL})
if(OAMP_INSTALL)
  include(cmake/install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/programs.cmake)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(examples/tools)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
