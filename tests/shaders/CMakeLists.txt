stridescope_python_test(registers registers_test.py)
if(TARGET stridescope-shader-compiler)
  stridescope_python_test(shaders shaders_test.py)
endif()
