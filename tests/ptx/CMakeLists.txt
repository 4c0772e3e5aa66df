stridescope_test(ptx SOURCES *_test.cpp LINK stridescope_ptx)
