file(GLOB sources CONFIGURE_DEPENDS *.cpp occupancy/*.cpp)
add_executable(stridescope ${sources})
target_link_libraries(stridescope PRIVATE
  stridescope_cost
  stridescope_cpu_analysis
  stridescope_cpu_clock
  stridescope_cpu_wait
  stridescope_device
  stridescope_opencl_compiler
  stridescope_registers
  stridescope_report
  stridescope_shaders
  stridescope_source
  stridescope_toolchain
  CLI11::CLI11)
# Parsing a command line is never the slow part, and this halves the time to compile the library.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(help.cpp PROPERTIES COMPILE_DEFINITIONS STRIDESCOPE_VERSION="${PROJECT_VERSION}")

add_subdirectory(launcher)
add_dependencies(stridescope stridescope-preload)
