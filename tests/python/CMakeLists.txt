if(NOT TARGET stridescope-cuda)
  return()
endif()

stridescope_test(embedded_source
  SOURCES embedded_source_test.cpp ${PROJECT_SOURCE_DIR}/src/frontends/cuda/python/embedded_source.cpp
  LINK stridescope_toolchain)
stridescope_python_test(python python_test.py)
