stridescope_test(engine SOURCES *_test.cpp LINK stridescope_engine)
