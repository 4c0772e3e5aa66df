find_program(STRIDESCOPE_NVCC nvcc PATHS ${PROJECT_BINARY_DIR}/env/cuda/bin /usr/local/cuda/bin)
if(STRIDESCOPE_NVCC)
  file(REAL_PATH ${STRIDESCOPE_NVCC} nvcc)
  get_filename_component(toolkit_programs ${nvcc} DIRECTORY)
endif()
find_path(STRIDESCOPE_CUDA_HEADERS cuda_runtime_api.h HINTS ${toolkit_programs}/../include
          PATH_SUFFIXES nvidia/cu13/include)  # The last is where pip puts them to build a wheel.
if(NOT STRIDESCOPE_CUDA_HEADERS)
  message(STATUS "No CUDA headers were found, so CUDA programs will not run")
  return()
endif()

# The names of the error codes, from the toolkit's own headers.
function(list_errors header pattern output)
  file(STRINGS ${STRIDESCOPE_CUDA_HEADERS}/${header} lines REGEX "^ +(${pattern}) += +[0-9]")
  list(TRANSFORM lines REPLACE "^ +([A-Za-z0-9_]+).*" "{\\1, \"\\1\"},\n")
  list(JOIN lines "" text)
  file(CONFIGURE OUTPUT ${output} CONTENT "@text@" @ONLY)
endfunction()
list_errors(driver_types.h "cudaSuccess|cudaError[A-Za-z0-9]+" cudart_errors.inc)
list_errors(cuda.h "CUDA_SUCCESS|CUDA_ERROR_[A-Z0-9_]+" driver_errors.inc)

# One library holds the device, so a program that uses both the runtime and the driver API sees the same one.
file(GLOB sources CONFIGURE_DEPENDS core/*.cpp cudart/*.cpp driver/*.cpp libraries/*.cpp python/*.cpp)
add_library(stridescope-cuda SHARED ${sources})
target_include_directories(stridescope-cuda SYSTEM PRIVATE ${STRIDESCOPE_CUDA_HEADERS} ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(stridescope-cuda PRIVATE -Wno-deprecated-declarations)
target_link_libraries(stridescope-cuda PRIVATE stridescope_runtime)
file(CONFIGURE OUTPUT core.map CONTENT "{ global: stridescope*; local: *; };\n")
target_link_options(stridescope-cuda PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/core.map LINKER:-z,nodelete)

# Makes the library FILE, which exports the names in exports/LIST.txt. MAJOR is the version of CUDA that it stands for.
function(add_jump_library file list major)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${file}.c)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports)
  add_custom_command(OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DCORE=$<TARGET_FILE:stridescope-cuda> -DLIST=${exports}/${list}.txt
            -DMAJOR=${major} -DOUTPUT=${source} -P ${exports}/generate.cmake
    DEPENDS stridescope-cuda ${exports}/${list}.txt ${exports}/generate.cmake VERBATIM)
  add_library(${list}${major} SHARED ${source})
  set_target_properties(${list}${major} PROPERTIES
    OUTPUT_NAME ${file} PREFIX "" SUFFIX "" BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH $ORIGIN)
  target_include_directories(${list}${major} PRIVATE ${exports})
  target_link_libraries(${list}${major} PRIVATE stridescope-cuda)
  # Programs ask for NVIDIA's symbols under a version that is the library's name. The driver's have none.
  if(major)
    target_link_options(${list}${major} PRIVATE LINKER:--default-symver)
  endif()
endfunction()

foreach(major 12 13)
  add_jump_library(libcudart.so.${major} cudart ${major})
  add_jump_library(libnvrtc.so.${major} nvrtc ${major})
  add_jump_library(libcublas.so.${major} cublas ${major})
  add_jump_library(libcublasLt.so.${major} cublasLt ${major})
endforeach()
add_jump_library(libcufft.so.11 cufft 12)
add_jump_library(libcufft.so.12 cufft 13)
add_jump_library(libcurand.so.10 curand 13)  # CUDA 12's has the same name.
add_jump_library(libcuda.so.1 driver "")
add_jump_library(libstridescope-nvtx.so nvtx "")

add_library(stridescope-redirect SHARED loader/redirect.c)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)
add_library(stridescope-blas SHARED loader/blas.c)
target_link_libraries(stridescope-blas PRIVATE -Wl,--no-as-needed PkgConfig::openblas)

stridescope_data(include cuda_legacy.h cuda_texture_references.h nvToolsExt.h)
