# The shared library libNAME, with the C interface of a static one, and its pkg-config file.
function(add_c_library name source static requires)
  add_library(${name} SHARED ${source})
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH $ORIGIN
    INSTALL_RPATH_USE_LINK_PATH ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${name} PRIVATE -Wall -Wextra)
  target_link_libraries(${name} PRIVATE ${static} ${requires})
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  install(TARGETS ${name})

  # Paths are counted from the file itself, so the installation can be moved.
  file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  configure_file(library.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

if(STRIDESCOPE_KERNELS_CPU)
  add_c_library(stridescope-kernels cpu.cpp stridescope::kernels "")
  if(STRIDESCOPE_KERNELS_CUDA)
    add_c_library(stridescope-kernels-cuda cuda.cpp stridescope::kernels_cuda stridescope-kernels)
  endif()
endif()
