stridescope_library(advice
  SOURCES *.cpp rules/*/*.cpp
  LINK stridescope_cpu_analysis stridescope_profile)
