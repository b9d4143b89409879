add_executable(oamp-mpi-tests distributed_test.cpp)
target_include_directories(oamp-mpi-tests PRIVATE ..)
target_link_libraries(oamp-mpi-tests PRIVATE oamp_test_main oamp_precompiled oamp::mpi)
add_dependencies(oamp-tests oamp-mpi-tests)
add_test(NAME distributed_test
         COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:oamp-mpi-tests>)

# Open MPI: talk through shared memory only, and run on one core or as a container's root user.
set(environment OMP_NUM_THREADS=1 OMPI_MCA_pml=ob1 "OMPI_MCA_btl=^tcp,ofi,openib,uct"
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_rmaps_base_oversubscribe=1
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
set_tests_properties(distributed_test PROPERTIES ENVIRONMENT "${environment}" PROCESSORS 2 TIMEOUT 120)
