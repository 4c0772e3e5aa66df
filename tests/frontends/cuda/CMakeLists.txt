if(NOT TARGET stridescope-cuda)
  return()
endif()

stridescope_python_test(cuda cuda_test.py)
stridescope_python_test(cuda_libraries libraries_test.py)
