stridescope_library(ptx
  SOURCES *.cpp LINK stridescope_support)
