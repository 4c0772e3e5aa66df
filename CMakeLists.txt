cmake_minimum_required(VERSION 3.25)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of the release build")
project(stridescope VERSION 0.1.0 LANGUAGES C CXX)

option(STRIDESCOPE_TESTS "Build the tests" ON)
option(STRIDESCOPE_BENCHMARKS "Build the programs that the benchmarks run" OFF)
option(STRIDESCOPE_KERNELS "Build the kernels library" ON)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Data flows one way: a folder includes only the folders before it. tests/layering_test.py holds that.
foreach(folder support device memory profile toolchain source ptx engine analysis shaders replay runtime
               frontends/cuda frontends/opencl frontends/cpu python advice report cli)
  add_subdirectory(src/${folder})
endforeach()

if(STRIDESCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(STRIDESCOPE_BENCHMARKS)
  file(GLOB benchmarks CONFIGURE_DEPENDS benchmarks/*/CMakeLists.txt)
  foreach(list_file ${benchmarks})
    get_filename_component(folder ${list_file} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endif()
if(STRIDESCOPE_KERNELS)
  add_subdirectory(kernels)
endif()

include(cmake/Install.cmake)
