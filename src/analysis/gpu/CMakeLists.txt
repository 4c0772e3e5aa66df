stridescope_library(array_names SOURCES array_names.cpp LINK stridescope_support)
add_subdirectory(checks)
add_subdirectory(cost)
add_subdirectory(registers)
