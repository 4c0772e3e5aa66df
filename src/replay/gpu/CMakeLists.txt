stridescope_library(gpu_replay
  SOURCES *.cpp */*.cpp
  LINK stridescope_timeline stridescope_checks stridescope_source_questions stridescope_cost stridescope_array_names
       stridescope_engine)
