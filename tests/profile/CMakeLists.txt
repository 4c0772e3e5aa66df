stridescope_test(profile SOURCES profile_test.cpp LINK stridescope_profile)
stridescope_python_test(released released_test.py)
