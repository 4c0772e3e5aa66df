stridescope_library(cpu_memory
  SOURCES *.cpp
  LINK stridescope_device Threads::Threads)
target_link_libraries(stridescope_cpu_memory PRIVATE stridescope_simd)
set_source_files_properties(miss_counts.cpp outer_levels.cpp prefetcher.cpp repeats.cpp PROPERTIES COMPILE_OPTIONS -O3)
