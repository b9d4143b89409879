include(CMakeFindDependencyMacro)

# A project's own Eigen target wins. No version is requested, because Eigen 5 would refuse 3.4.
if(NOT TARGET Eigen3::Eigen)
  find_dependency(Eigen3 NO_MODULE)
  if(Eigen3_VERSION VERSION_LESS 3.4)
    set(oamp_FOUND FALSE)
    set(oamp_NOT_FOUND_MESSAGE "oamp needs Eigen 3.4 or later, but found ${Eigen3_VERSION}")
    return()
  endif()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/oamp-targets.cmake)

if("mpi" IN_LIST oamp_FIND_COMPONENTS)
  include(${CMAKE_CURRENT_LIST_DIR}/mpi.cmake)
endif()

foreach(_oamp_component IN LISTS oamp_FIND_COMPONENTS)
  if(oamp_FIND_REQUIRED_${_oamp_component} AND NOT oamp_${_oamp_component}_FOUND)
    set(oamp_FOUND FALSE)
    string(CONCAT oamp_NOT_FOUND_MESSAGE "the component ${_oamp_component} was not found: "
           "the only one is mpi, which needs an MPI library")
  endif()
endforeach()
