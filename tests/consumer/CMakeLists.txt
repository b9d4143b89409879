# Somebody else's project, which `.ci/run consumers` builds outside the checkout.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(OAMP_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(oamp GIT_REPOSITORY ${OAMP_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(oamp)
elseif(OAMP_FOLDER)
  # This project has an Eigen target of its own, which oamp must use.
  set(CMAKE_DISABLE_FIND_PACKAGE_Eigen3 ON)
  add_library(Eigen3::Eigen INTERFACE IMPORTED GLOBAL)
  target_include_directories(Eigen3::Eigen INTERFACE /usr/include/eigen3)
  add_subdirectory(${OAMP_FOLDER} oamp)
else()
  find_package(oamp 0.1 REQUIRED)
  set_target_properties(oamp::oamp PROPERTIES IMPORTED_NO_SYSTEM ON)  # Show its warnings.
endif()

foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS LINK_OPTIONS)
  get_target_property(value oamp::oamp INTERFACE_${property})
  if(value)
    message(FATAL_ERROR "oamp::oamp exports ${value}")
  endif()
endforeach()
if(TARGET oamp_precompiled)
  message(FATAL_ERROR "oamp builds its own programs inside another project")
endif()

add_executable(consumer ${PROGRAM}.cpp)
target_link_libraries(consumer PRIVATE oamp::oamp)
target_compile_options(consumer PRIVATE -Wall -Wextra -Wconversion -Wshadow -Werror)
