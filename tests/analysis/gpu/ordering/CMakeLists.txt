stridescope_test(ordering SOURCES *.cpp LINK stridescope_ordering)
