stridescope_library(support SOURCES *.cpp)
