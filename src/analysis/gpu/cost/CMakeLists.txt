stridescope_library(cost
  SOURCES *.cpp */*.cpp
  LINK stridescope_array_names stridescope_device stridescope_gpu_memory stridescope_profile stridescope_toolchain)
