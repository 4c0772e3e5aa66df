stridescope_library(profile
  SOURCES *.cpp
  LINK stridescope_support nlohmann_json::nlohmann_json)
