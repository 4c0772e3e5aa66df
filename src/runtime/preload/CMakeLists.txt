add_library(stridescope-preload MODULE exits.c other_calls.c signals.c system_calls.c)
target_include_directories(stridescope-preload PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(stridescope-preload PRIVATE _GNU_SOURCE)
set_target_properties(stridescope-preload PROPERTIES C_VISIBILITY_PRESET hidden)
