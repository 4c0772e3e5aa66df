stridescope_library(report
  SOURCES *.cpp html/*.cpp
  LINK stridescope_advice nlohmann_json::nlohmann_json)
set_source_files_properties(sarif.cpp PROPERTIES COMPILE_DEFINITIONS STRIDESCOPE_VERSION="${PROJECT_VERSION}")

# The style sheet, as a string literal.
file(READ html/page.css style)
file(CONFIGURE OUTPUT page.css.inc CONTENT "R\"css(\n@style@)css\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/page.css)
target_include_directories(stridescope_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
