stridescope_test(cost SOURCES machine_code_test.cpp counters_test.cpp LINK stridescope_cost)
# NVIDIA's occupancy calculator is a header of the toolkit.
if(STRIDESCOPE_CUDA_HEADERS)
  target_sources(cost_test PRIVATE occupancy_test.cpp)
  target_include_directories(cost_test SYSTEM PRIVATE ${STRIDESCOPE_CUDA_HEADERS})
endif()
stridescope_python_test(cost_model model_test.py)
