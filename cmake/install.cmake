# Headers, the CMake package, the pkg-config file and the CPack archive. All are relocatable.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/oamp)

install(DIRECTORY include/oamp TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS oamp EXPORT oamp-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT oamp-targets NAMESPACE oamp:: DESTINATION ${package_dir})

write_basic_package_version_file(oamp-config-version.cmake
                                 COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/oamp-config.cmake cmake/mpi.cmake ${PROJECT_BINARY_DIR}/oamp-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include
     ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/oamp.pc.in oamp.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/oamp.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME oamp-${PROJECT_VERSION})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git" "^${PROJECT_SOURCE_DIR}/build/")
  include(CPack)
endif()
