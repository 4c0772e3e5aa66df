stridescope_test(cpu_analysis SOURCES *.cpp LINK stridescope_cpu_analysis)
