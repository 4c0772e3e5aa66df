stridescope_library(cpu_replay SOURCES *.cpp LINK stridescope_cpu_analysis)
