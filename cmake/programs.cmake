# How this tree builds its own examples, tools, benchmarks and tests. None of it is exported.

option(OAMP_NATIVE "Tune this tree's programs for the building CPU" OFF)
option(OAMP_OPENMP "Use OpenMP in this tree's programs, if the compiler has it" ON)
option(OAMP_WERROR "Treat warnings as errors" OFF)
foreach(part EXAMPLES TOOLS BENCHMARKS TESTS)
  set(OAMP_BUILD_${part} AUTO CACHE STRING "ON, OFF, or AUTO: build if the packages are there")
endforeach()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(OAMP_CCACHE ccache)
if(OAMP_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${OAMP_CCACHE})
endif()

# Leaves the calling CMakeLists.txt if its part is off, or lacks one of the named packages.
macro(oamp_require part)
  if(NOT OAMP_BUILD_${part})
    return()
  endif()
  foreach(package ${ARGN})
    if(${package}_FOUND)
      continue()
    elseif(OAMP_BUILD_${part} STREQUAL "AUTO")
      message(STATUS "oamp: skipping ${part}, because ${package} was not found")
      return()
    endif()
    message(FATAL_ERROR "OAMP_BUILD_${part} needs ${package}: see docs/building.md")
  endforeach()
endmacro()

# oamp_flags: the library with this tree's warnings, architecture and threads.
add_library(oamp_flags INTERFACE)
target_link_libraries(oamp_flags INTERFACE oamp::oamp)
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  target_compile_options(oamp_flags INTERFACE -Wall -Wextra -Wconversion -Wshadow
                         $<$<BOOL:${OAMP_WERROR}>:-Werror> $<$<BOOL:${OAMP_NATIVE}>:-march=native>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 warns falsely about its own headers: "text" + std::string, and the AVX-512 intrinsics.
  target_compile_options(oamp_flags INTERFACE -Wno-restrict
                         "$<$<BOOL:${OAMP_NATIVE}>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
endif()
if(OAMP_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  target_link_libraries(oamp_flags INTERFACE $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
endif()

# oamp_precompiled: oamp_flags, with the heavy templates compiled once for each number type.
add_library(oamp_precompiled STATIC EXCLUDE_FROM_ALL)
foreach(number "float" "double" "std::complex<float>" "std::complex<double>")
  string(MAKE_C_IDENTIFIER ${number} name)
  configure_file(cmake/precompiled.cpp.in precompiled/${name}.cpp @ONLY)
  target_sources(oamp_precompiled PRIVATE ${PROJECT_BINARY_DIR}/precompiled/${name}.cpp)
endforeach()
target_include_directories(oamp_precompiled PRIVATE cmake)
target_link_libraries(oamp_precompiled PUBLIC oamp_flags)
if(MSVC)
  target_compile_options(oamp_precompiled PUBLIC /FI${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp)
else()
  target_compile_options(oamp_precompiled PUBLIC -include${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp)
endif()
