add_library(stridescope_options INTERFACE)
target_include_directories(stridescope_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(stridescope_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wno-missing-field-initializers>)
target_link_libraries(stridescope_options INTERFACE fmt::fmt)

# Few machines stop at SSE, and each instruction set costs a compilation.
add_library(stridescope_simd INTERFACE)
target_link_libraries(stridescope_simd INTERFACE hwy::hwy)
target_compile_definitions(stridescope_simd INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

# stridescope_library(NAME SOURCES pattern... LINK target...) makes the static library stridescope_NAME.
function(stridescope_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_library(stridescope_${name} STATIC ${sources})
  target_link_libraries(stridescope_${name} PUBLIC stridescope_options ${arg_LINK})
endfunction()

# stridescope_test(NAME SOURCES pattern... LINK target...) makes the GoogleTest program NAME_test.
function(stridescope_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_executable(${name}_test ${sources})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name}_test PRIVATE -O1)
  target_link_libraries(${name}_test PRIVATE stridescope_options ${arg_LINK} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS unit ENVIRONMENT STRIDESCOPE_CACHE=${PROJECT_BINARY_DIR}/test-cache)
endfunction()

# stridescope_data(FOLDER file...) copies files to share/stridescope/FOLDER, from where they are also installed.
function(stridescope_data folder)
  foreach(file ${ARGN})
    get_filename_component(name ${file} NAME)
    configure_file(${file} ${STRIDESCOPE_DATA_DIRECTORY}/${folder}/${name} COPYONLY)
  endforeach()
endfunction()

# stridescope_python_test(NAME FILE) runs a unittest file, which can import support.end_to_end.
function(stridescope_python_test name file)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B -m unittest ${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
    "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests;STRIDESCOPE_PROGRAM=${PROJECT_BINARY_DIR}/bin/stridescope"
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()
