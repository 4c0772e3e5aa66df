if(TARGET stridescope-cuda)
  stridescope_python_test(queues queues_test.py)
  stridescope_python_test(timeline timeline_test.py)
endif()
