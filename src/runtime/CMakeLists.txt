stridescope_library(runtime
  SOURCES *.cpp launching/*.cpp queues/*.cpp
  LINK stridescope_source_questions stridescope_array_names stridescope_toolchain
       stridescope_checks stridescope_ordering stridescope_registers stridescope_gpu_replay stridescope_cost stridescope_engine stridescope_profile
       stridescope_device)

add_subdirectory(preload)
