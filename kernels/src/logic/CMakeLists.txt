# The formats and the compiler need only the standard library. They are built once, and each library holds a copy.
add_library(logic_portable OBJECT
  aiger.cpp assertions.cpp bit_rows.cpp bus_value.cpp checked_simulator.cpp input_table.cpp mapper.cpp netlist.cpp
  program.cpp signals.cpp simulator.cpp stimulus.cpp text_writer.cpp vcd_writer.cpp)
target_include_directories(logic_portable PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_options(logic_portable PRIVATE -Wall -Wextra)

if(STRIDESCOPE_KERNELS_CPU)
  target_sources(stridescope_kernels PRIVATE cpu.cpp cpu_vectors.cpp $<TARGET_OBJECTS:logic_portable>)
endif()
if(STRIDESCOPE_KERNELS_CUDA)
  target_sources(stridescope_kernels_cuda PRIVATE cuda.cu $<TARGET_OBJECTS:logic_portable>)
endif()

if(NOT STRIDESCOPE_KERNELS_CPU)
  return()
endif()

add_library(logic_command STATIC command/simulate.cpp command/stimuli.cpp)
target_include_directories(logic_command PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_options(logic_command PRIVATE -Wall -Wextra)
target_link_libraries(logic_command PUBLIC stridescope::kernels)
if(STRIDESCOPE_KERNELS_CUDA)
  target_link_libraries(logic_command PRIVATE stridescope::kernels_cuda)
  target_compile_definitions(logic_command PRIVATE STRIDESCOPE_LOGIC_CUDA)
endif()

find_package(CLI11 QUIET)
if(CLI11_FOUND)
  add_executable(stridescope-logic command/main.cpp)
  target_compile_options(stridescope-logic PRIVATE -Wall -Wextra -O0)  # Optimising CLI11 only slows the build.
  target_link_libraries(stridescope-logic PRIVATE logic_command CLI11::CLI11)
  set_target_properties(stridescope-logic PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS stridescope-logic)
else()
  message(STATUS "stridescope-logic is left out: it needs CLI11")
endif()
