stridescope_library(device
  SOURCES *.cpp
  LINK stridescope_support)
target_link_libraries(stridescope_device PRIVATE tomlplusplus::tomlplusplus PkgConfig::hwloc)

file(GLOB device_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/devices/*.toml)
stridescope_data(devices ${device_files})
