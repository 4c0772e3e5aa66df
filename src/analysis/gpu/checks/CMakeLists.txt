stridescope_library(checks
  SOURCES *.cpp
  LINK stridescope_array_names stridescope_profile)
