stridescope_test(checks SOURCES *_test.cpp LINK stridescope_checks stridescope_engine)
stridescope_python_test(fault_suite suite_test.py)
