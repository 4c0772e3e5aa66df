stridescope_test(source SOURCES *.cpp LINK stridescope_source)
stridescope_python_test(source_verdicts verdicts_test.py)
stridescope_python_test(source_patches patches_test.py)
