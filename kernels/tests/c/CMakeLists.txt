if(STRIDESCOPE_KERNELS_CPU AND GTest_FOUND)
  set(libraries ${PROJECT_BINARY_DIR}/tests/matmul/installed/${CMAKE_INSTALL_LIBDIR})
  add_test(NAME KernelsPackage.BuildsACProgram
    COMMAND sh -c "cc -std=c99 -Wall -Werror ${CMAKE_CXX_FLAGS} \"$0\" $(pkg-config --cflags --libs stridescope-kernels) -o user && ./user"
            ${CMAKE_CURRENT_SOURCE_DIR}/user.c)
  set_tests_properties(KernelsPackage.BuildsACProgram PROPERTIES FIXTURES_REQUIRED installed_kernels
    ENVIRONMENT "PKG_CONFIG_PATH=${libraries}/pkgconfig;LD_LIBRARY_PATH=${libraries}")
endif()
