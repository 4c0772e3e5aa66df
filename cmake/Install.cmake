# The build folder already has the layout of an installation, so its lib/ and share/ are copied whole.
install(TARGETS stridescope DESTINATION bin)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} DESTINATION lib USE_SOURCE_PERMISSIONS)
install(DIRECTORY ${STRIDESCOPE_DATA_DIRECTORY} DESTINATION share USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs examples DESTINATION share/doc/stridescope)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/stridescope)

# The NVIDIA tools that scripts/setup had to fetch go with an installation, but not into packages, which are passed on.
install(CODE "
  if(EXISTS \"${PROJECT_BINARY_DIR}/env/cuda\")
    file(REAL_PATH \"${PROJECT_BINARY_DIR}/env/cuda\" tools)
    file(INSTALL \"\${tools}/\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/lib/stridescope/env/cuda\"
         USE_SOURCE_PERMISSIONS MESSAGE_NEVER)
  endif()" COMPONENT nvidia)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ${PROJECT_NAME} Unspecified /)

# The manual page is written by the program, from the same table as --help.
set(manual ${PROJECT_BINARY_DIR}/stridescope.1)
add_custom_command(OUTPUT ${manual} COMMAND stridescope --manual > ${manual} DEPENDS stridescope VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual})
install(FILES ${manual} DESTINATION share/man/man1)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The stridescope developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Finds what makes C, C++, CUDA and OpenCL programs slow, without the hardware")
set(CPACK_PACKAGE_DESCRIPTION "Runs an unchanged program on a model of a chosen CPU or GPU. It names the line,
the array and the cause, ranked by cost, with a fix that it has checked by replay.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "binutils, clang-19, libclc-19")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, libomp-19-dev, mesa-vulkan-drivers, ocl-icd-opencl-dev, python3-venv")
include(CPack)
