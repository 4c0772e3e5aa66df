# What a front end needs to ask the command about source.
stridescope_library(source_questions SOURCES questions.cpp diagnostics.cpp LINK stridescope_profile)

find_program(STRIDESCOPE_CLANG clang-19 REQUIRED)
execute_process(COMMAND ${STRIDESCOPE_CLANG} -print-resource-dir
  OUTPUT_VARIABLE clang_resources OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_path(STRIDESCOPE_LIBCLANG_HEADERS clang-c/Index.h HINTS ${clang_resources}/../../../include REQUIRED)
find_library(STRIDESCOPE_LIBCLANG NAMES clang-19 clang HINTS ${clang_resources}/../.. REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)

file(GLOB parser_sources CONFIGURE_DEPENDS parser/*.cpp)
add_executable(stridescope-parser ${parser_sources})
set_target_properties(stridescope-parser PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_include_directories(stridescope-parser SYSTEM PRIVATE ${STRIDESCOPE_LIBCLANG_HEADERS})
target_link_libraries(stridescope-parser PRIVATE stridescope_support ${STRIDESCOPE_LIBCLANG})
file(GLOB parser_headers CONFIGURE_DEPENDS parser/include/*.h)
stridescope_data(parser ${parser_headers})

stridescope_library(diff SOURCES diff.cpp LINK stridescope_support)
stridescope_library(source
  SOURCES early_exits.cpp host_patches.cpp kernel_patches.cpp names.cpp parse.cpp reader.cpp review.cpp rewrite.cpp
          server.cpp symbols.cpp units.cpp
  LINK stridescope_diff stridescope_source_questions stridescope_opencl_compiler PkgConfig::libdw)
set_source_files_properties(parse.cpp PROPERTIES COMPILE_DEFINITIONS STRIDESCOPE_CLANG_RESOURCES="${clang_resources}")
add_dependencies(stridescope_source stridescope-parser)
