stridescope_library(timeline
  SOURCES *.cpp
  LINK stridescope_device stridescope_profile)
