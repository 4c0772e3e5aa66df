stridescope_library(cpu_analysis SOURCES *.cpp LINK stridescope_cpu_memory stridescope_profile Threads::Threads)
