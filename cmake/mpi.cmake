# The target oamp::mpi, for <oamp/backends/mpi.hpp>. The installed package reads this file too.
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  set(oamp_mpi_FOUND TRUE)
  if(NOT TARGET oamp::mpi)
    add_library(oamp::mpi INTERFACE IMPORTED GLOBAL)
    target_link_libraries(oamp::mpi INTERFACE oamp::oamp MPI::MPI_CXX)
  endif()
endif()
