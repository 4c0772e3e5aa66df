stridescope_library(gpu_replay
  SOURCES *.cpp
  LINK stridescope_cost stridescope_array_names)
