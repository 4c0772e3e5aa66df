# Installs the headers, the docs and what find_package(stridescope-kernels) reads.
include(CMakePackageConfigHelpers)

set(config ${PROJECT_BINARY_DIR}/stridescope-kernels-config)
configure_file(cmake/stridescope-kernels-config.cmake.in ${config}.cmake @ONLY)
write_basic_package_version_file(${config}-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${config}.cmake ${config}-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stridescope-kernels)
install(DIRECTORY include/ TYPE INCLUDE)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/stridescope-kernels)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/stridescope-kernels)
