# The module stridescope_kernels._native. The build folder gets the whole package, so that tests can import it.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/stridescope_kernels)
nanobind_add_module(stridescope_kernels_python NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS
  src/arrays.cpp src/logic.cpp src/module.cpp)
set_target_properties(stridescope_kernels_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(stridescope_kernels_python PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(stridescope_kernels_python PRIVATE -Wall -Wextra)
target_link_libraries(stridescope_kernels_python PRIVATE stridescope::kernels TBB::tbb Python::NumPy)
target_link_options(stridescope_kernels_python PRIVATE LINKER:--exclude-libs,ALL)
if(STRIDESCOPE_KERNELS_CUDA)
  target_link_libraries(stridescope_kernels_python PRIVATE stridescope::kernels_cuda)
  target_compile_definitions(stridescope_kernels_python PRIVATE STRIDESCOPE_KERNELS_CUDA)
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} stridescope_kernels/*.py)
foreach(source IN LISTS sources)
  configure_file(${source} ${source} COPYONLY)
endforeach()
install(TARGETS stridescope_kernels_python DESTINATION stridescope_kernels COMPONENT python EXCLUDE_FROM_ALL)
