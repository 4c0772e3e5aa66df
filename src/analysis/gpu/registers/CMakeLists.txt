stridescope_library(registers SOURCES *.cpp LINK stridescope_profile stridescope_ptx stridescope_toolchain)
