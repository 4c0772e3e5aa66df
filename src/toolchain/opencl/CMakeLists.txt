find_program(STRIDESCOPE_CLANG clang-19 REQUIRED)
find_program(STRIDESCOPE_LLVM_CONFIG llvm-config-19 REQUIRED)
find_path(STRIDESCOPE_LIBCLC nvptx64--nvidiacl.bc PATH_SUFFIXES clc PATHS /usr/lib /usr/share REQUIRED)
execute_process(COMMAND ${STRIDESCOPE_LLVM_CONFIG} --includedir
  OUTPUT_VARIABLE llvm_headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# clang supplies LLVM's symbols when it loads the plugin. It has no sanitizer's runtime.
add_library(stridescope-opencl-plugin MODULE plugin/plugin.cpp)
target_include_directories(stridescope-opencl-plugin SYSTEM PRIVATE ${llvm_headers})
target_compile_options(stridescope-opencl-plugin PRIVATE -Wall -Wextra -O1 -fno-exceptions -fno-sanitize=all)
target_link_options(stridescope-opencl-plugin PRIVATE -fno-sanitize=all)

set(bitcode_folder ${STRIDESCOPE_DATA_DIRECTORY}/opencl)
file(MAKE_DIRECTORY ${bitcode_folder})
set(bitcode_files)
macro(opencl_bitcode name source)
  add_custom_command(OUTPUT ${bitcode_folder}/${name}.bc
    COMMAND ${STRIDESCOPE_CLANG} ${ARGN} -cl-std=CL3.0 -cl-no-stdinc -include opencl-c.h -O1 -Wno-atomic-alignment -c -emit-llvm
      -Xclang -cl-ext=+all,-__opencl_c_generic_address_space,-__opencl_c_pipes,-__opencl_c_device_enqueue
      -D__opencl_c_atomic_scope_device=1
      ${CMAKE_CURRENT_SOURCE_DIR}/library/${source} -o ${bitcode_folder}/${name}.bc
    DEPENDS library/${source} library/atomics.h library/nvptx.h library/scoped_accesses.h library/vectors.h
    VERBATIM)
  list(APPEND bitcode_files ${bitcode_folder}/${name}.bc)
endmacro()
set(nvptx --target=nvptx64--nvidiacl -march=sm_70 --cuda-feature=+ptx80)
opencl_bitcode(builtins-nvptx builtins.cl ${nvptx})
opencl_bitcode(libdevice-math libdevice_math.cl ${nvptx})
opencl_bitcode(builtins-amdgpu builtins.cl --target=amdgcn-amd-amdhsa -nogpulib)
add_custom_target(stridescope_opencl_bitcode ALL DEPENDS ${bitcode_files})

stridescope_library(opencl_compiler SOURCES compiler.cpp options.cpp signatures.cpp LINK stridescope_toolchain)
target_compile_definitions(stridescope_opencl_compiler PRIVATE STRIDESCOPE_LIBCLC="${STRIDESCOPE_LIBCLC}")
add_dependencies(stridescope_opencl_compiler stridescope-opencl-plugin stridescope_opencl_bitcode)
