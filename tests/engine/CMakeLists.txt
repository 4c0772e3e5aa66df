stridescope_test(engine SOURCES *_test.cpp LINK stridescope_engine)
stridescope_python_test(hopper hopper/hopper_test.py)
