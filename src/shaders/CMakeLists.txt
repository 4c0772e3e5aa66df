stridescope_library(shaders SOURCES *.cpp LINK stridescope_device stridescope_toolchain)

# The compiler is optional: without it `stridescope occupancy` refuses shaders, and `doctor` says why.
pkg_check_modules(shader_libraries IMPORTED_TARGET spirv glslang SPIRV-Tools spirv-cross-c-shared vulkan)
if(shader_libraries_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS compiler/*.cpp)
  add_executable(stridescope-shader-compiler ${sources})
  set_target_properties(stridescope-shader-compiler PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  target_link_libraries(stridescope-shader-compiler PRIVATE
    stridescope_support glslang-default-resource-limits PkgConfig::shader_libraries)
  add_dependencies(stridescope_shaders stridescope-shader-compiler)
endif()
