stridescope_library(advice
  SOURCES *.cpp rules/*/*.cpp
  LINK stridescope_diff stridescope_cpu_analysis stridescope_profile)

# Each file of rules/ is a rule.
file(GLOB rules CONFIGURE_DEPENDS rules/*/*.cpp)
list(TRANSFORM rules REPLACE ".*/([a-z_]+)\\.cpp$" "STRIDESCOPE_RULE(\\1)\n")
list(JOIN rules "" rules)
file(CONFIGURE OUTPUT rule_files.inc CONTENT "@rules@" @ONLY)
target_include_directories(stridescope_advice PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
