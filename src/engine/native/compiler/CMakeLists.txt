execute_process(COMMAND ${STRIDESCOPE_LLVM_CONFIG} --includedir --libfiles
  OUTPUT_VARIABLE llvm_paths OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" llvm_paths "${llvm_paths}")
list(POP_FRONT llvm_paths llvm_headers)

add_executable(stridescope-compiler main.cpp widen.cpp)
set_target_properties(stridescope-compiler PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_include_directories(stridescope-compiler SYSTEM PRIVATE ${llvm_headers})
target_link_libraries(stridescope-compiler PRIVATE stridescope_options ${llvm_paths})

# The functions are to be widened, so they should have few branches, no calls and no vectors.
set(library ${STRIDESCOPE_DATA_DIRECTORY}/lane-library.bc)
add_custom_command(OUTPUT ${library}
  COMMAND ${STRIDESCOPE_CLANG} -std=c++20 -O2 -fPIC -I${PROJECT_SOURCE_DIR}/src -ffp-contract=off -fno-math-errno
    -fno-vectorize -fno-slp-vectorize -fno-exceptions -fwrapv
    -mllvm -phi-node-folding-threshold=1000 -mllvm -two-entry-phi-node-folding-threshold=1000
    -mllvm -inline-threshold=10000 -c -emit-llvm -MD -MF lane-library.d ${CMAKE_CURRENT_SOURCE_DIR}/lane_library.cpp -o ${library}
  DEPENDS lane_library.cpp
  DEPFILE lane-library.d
  VERBATIM)
add_custom_target(stridescope_lane_library ALL DEPENDS ${library})
add_dependencies(stridescope_engine stridescope-compiler stridescope_lane_library)
