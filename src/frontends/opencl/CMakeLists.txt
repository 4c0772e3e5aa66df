stridescope_library(opencl
  SOURCES *.cpp
  LINK stridescope_runtime stridescope_opencl_compiler)

file(GLOB sources CONFIGURE_DEPENDS api/*.cpp)
add_library(stridescope-opencl MODULE ${sources})
target_compile_definitions(stridescope-opencl PRIVATE
  CL_TARGET_OPENCL_VERSION=300 STRIDESCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(stridescope-opencl PRIVATE stridescope_opencl)
# The library keeps threads and exit handlers, so the loader must not unload it.
target_link_options(stridescope-opencl PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined LINKER:-z,nodelete)
