stridescope_library(gpu_memory SOURCES *.cpp LINK stridescope_simd)
target_compile_options(stridescope_gpu_memory PRIVATE -O3)
# Lane masks are counted all the time, and every x86-64 since 2008 has the instruction.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(stridescope_gpu_memory PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-mpopcnt>)
endif()
