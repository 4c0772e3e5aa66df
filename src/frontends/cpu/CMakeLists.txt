find_program(STRIDESCOPE_LLVM_CONFIG llvm-config-19 REQUIRED)
execute_process(COMMAND ${STRIDESCOPE_LLVM_CONFIG} --includedir
  OUTPUT_VARIABLE llvm_headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# clang supplies LLVM's symbols when it loads the pass. As one unit, LLVM's headers are compiled once.
file(GLOB pass_sources CONFIGURE_DEPENDS pass/*.cpp)
add_library(stridescope-cpu-pass MODULE ${pass_sources})
set_target_properties(stridescope-cpu-pass PROPERTIES PREFIX "" UNITY_BUILD ON)
target_include_directories(stridescope-cpu-pass SYSTEM PRIVATE ${llvm_headers})
target_compile_options(stridescope-cpu-pass PRIVATE -O1 -fno-exceptions)
target_link_libraries(stridescope-cpu-pass PRIVATE stridescope_options)

# The runtime needs only the C library: loading the C++ one would allocate from a C program's heap.
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(stridescope-cpu SHARED ${runtime_sources})
target_include_directories(stridescope-cpu PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(stridescope-cpu PRIVATE -Wall -Wextra -fno-exceptions)
target_link_options(stridescope-cpu PRIVATE LINKER:--as-needed,-z,now,-z,nodelete)

add_executable(stridescope-cpu-model model_main.cpp)
set_target_properties(stridescope-cpu-model PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_link_libraries(stridescope-cpu-model PRIVATE stridescope_cpu_replay Threads::Threads)

stridescope_library(cpu_wait SOURCES wait.cpp LINK stridescope_support)
pkg_check_modules(unwinding REQUIRED IMPORTED_TARGET libdw libelf)
stridescope_library(cpu_clock SOURCES clock/*.cpp LINK stridescope_source PkgConfig::unwinding Threads::Threads)
stridescope_data(include include/stridescope.h)
