stridescope_library(ordering
  SOURCES *.cpp
  LINK stridescope_engine)
