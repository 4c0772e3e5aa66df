add_executable(compiled-tier-rates rates.cpp)
set_target_properties(compiled-tier-rates PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmark-bin)
target_link_libraries(compiled-tier-rates PRIVATE stridescope_engine)
