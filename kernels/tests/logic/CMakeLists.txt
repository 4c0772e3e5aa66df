include_directories(${PROJECT_SOURCE_DIR}/src)

if(STRIDESCOPE_KERNELS_CPU AND TARGET GTest::gmock)
  add_executable(logic_cpu_test formats_test.cpp simulator_test.cpp)
  target_link_libraries(logic_cpu_test PRIVATE logic_command hwy::hwy TBB::tbb GTest::gmock GTest::gtest_main)
  target_compile_definitions(logic_cpu_test PRIVATE EXAMPLES="${PROJECT_SOURCE_DIR}/examples"
    $<TARGET_PROPERTY:stridescope_kernels,COMPILE_DEFINITIONS>)
  target_compile_options(logic_cpu_test PRIVATE -O0)
  gtest_discover_tests(logic_cpu_test DISCOVERY_MODE PRE_TEST)
endif()

if(TARGET stridescope-logic)
  function(add_logic_option_test name expected)
    add_test(NAME LogicOptions.${name} COMMAND stridescope-logic ${PROJECT_SOURCE_DIR}/examples/toggle.aag ${ARGN})
    set_tests_properties(LogicOptions.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}" TIMEOUT 30)
  endfunction()
  add_logic_option_test(CountsAreDecimal "^0000000000000155\n0000000000000155\n$" --cycles 010 --stimuli 2 --signatures)
  add_test(NAME LogicOptions.FailsWithAnAssertion
    COMMAND sh -c "\"$0\" \"$1\" --cycles 99 --stimuli 99 --pulse rst_n=0 --quiet; test $? = 1"
            $<TARGET_FILE:stridescope-logic> ${PROJECT_SOURCE_DIR}/examples/fifo.aig)
  add_logic_option_test(RefusesNegativeCycles "--cycles: expected a number" --cycles=-1 --signatures)
  add_logic_option_test(RefusesASeedWithAStimulus "excludes" stimulus.txt --cycles 1 --seed 1)
endif()

if(STRIDESCOPE_KERNELS_CUDA)
  add_executable(logic_cuda_test cuda_test.cpp)
  target_link_libraries(logic_cuda_test PRIVATE stridescope::kernels_cuda)
  kernels_add_cuda_test(logic_cuda_test)
endif()
