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
  if(oamp_FIND_REQUIRED_mpi AND NOT oamp_mpi_FOUND)
    set(oamp_FOUND FALSE)
    set(oamp_NOT_FOUND_MESSAGE "the component mpi needs an MPI library, and none was found")
  endif()
endif()
