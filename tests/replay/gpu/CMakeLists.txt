stridescope_test(gpu_replay SOURCES pricing_test.cpp restate_test.cpp LINK stridescope_gpu_replay)
target_compile_definitions(gpu_replay_test PRIVATE DEVICES="${PROJECT_SOURCE_DIR}/devices")
