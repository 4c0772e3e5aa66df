# Each library is complete by itself, so each holds the operand checks.
foreach(library stridescope_kernels stridescope_kernels_cuda stridescope_kernels_opencl)
  if(TARGET ${library})
    target_sources(${library} PRIVATE batch.cpp operands.cpp)
  endif()
endforeach()

if(STRIDESCOPE_KERNELS_CPU)
  target_sources(stridescope_kernels PRIVATE cpu/blocked.cpp cpu/converted.cpp cpu/elements.cpp cpu/matmul.cpp
    cpu/packing.cpp cpu/strassen.cpp cpu/threads.cpp cpu/tiles.cpp)
  # These loops are left to the compiler to vectorise, and read words as any type.
  set_source_files_properties(cpu/elements.cpp TARGET_DIRECTORY stridescope_kernels
    PROPERTIES COMPILE_OPTIONS "-O3;-fno-strict-aliasing")
  # GCC's own intrinsic for the sum of a vector's lanes adds signed integers, which must wrap.
  set_source_files_properties(cpu/packing.cpp cpu/tiles.cpp TARGET_DIRECTORY stridescope_kernels
    PROPERTIES COMPILE_OPTIONS -fwrapv)
endif()

if(STRIDESCOPE_KERNELS_CUDA)
  target_sources(stridescope_kernels_cuda PRIVATE cuda/matmul.cu cuda/mma.cu cuda/plain.cu cuda/split.cu cuda/wgmma.cu)
endif()

if(STRIDESCOPE_KERNELS_OPENCL)
  file(READ opencl/matmul.cl source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS opencl/matmul.cl)
  configure_file(opencl/source.hpp.in opencl/source.hpp @ONLY)
  target_include_directories(stridescope_kernels_opencl PRIVATE ${PROJECT_BINARY_DIR}/src)
  target_sources(stridescope_kernels_opencl PRIVATE opencl/matmul.cpp)
endif()
