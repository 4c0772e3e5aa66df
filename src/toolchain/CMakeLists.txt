stridescope_library(toolchain SOURCES *.cpp nvidia/*.cpp wrappers/*.cpp
  LINK stridescope_support PkgConfig::zstd PkgConfig::lz4 Threads::Threads ${CMAKE_DL_LIBS})
add_subdirectory(opencl)

# These load into compilers and build tools, so they need only the C library, and no sanitizer's.
foreach(shim read_log nvcc_redirect)
  string(REPLACE _ - name stridescope-${shim})
  add_library(${name} MODULE shims/${shim}.cpp)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/shims)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${name} PRIVATE -Wall -Wextra -fno-exceptions -fno-threadsafe-statics -fno-sanitize=all)
  target_link_options(${name} PRIVATE LINKER:--as-needed -fno-sanitize=all)
  add_dependencies(stridescope_toolchain ${name})
endforeach()

# Linker scripts that put our libraries in the place of NVIDIA's.
foreach(major 12 13)
  set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/link/cuda${major})
  file(CONFIGURE OUTPUT ${folder}/libcudart.so CONTENT "INPUT(../../libcudart.so.${major})\n")
  file(CONFIGURE OUTPUT ${folder}/libcudart_static.a CONTENT "INPUT(../../libcudart.so.${major})\n")
  file(CONFIGURE OUTPUT ${folder}/libcuda.so CONTENT "INPUT(../../libcuda.so.1)\n")
endforeach()
file(CONFIGURE OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/link/cuda13/libnvToolsExt.so CONTENT "INPUT(-ldl)\n")

set(wrappers ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/wrappers)
foreach(name cc gcc c++ g++)
  configure_file(wrappers/wrapper.sh ${wrappers}/gpu/${name} COPYONLY)
endforeach()
foreach(name cc gcc clang c++ g++ clang++ ${CMAKE_LIBRARY_ARCHITECTURE}-gcc ${CMAKE_LIBRARY_ARCHITECTURE}-g++)
  configure_file(wrappers/wrapper.sh ${wrappers}/cpu/${name} COPYONLY)
endforeach()
configure_file(wrappers/wrapper.sh ${wrappers}/cuda/nvcc COPYONLY)
stridescope_data(. ${PROJECT_SOURCE_DIR}/scripts/install-tools)
