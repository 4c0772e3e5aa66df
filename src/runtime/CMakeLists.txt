stridescope_library(source_names
  SOURCES declarations.cpp early_return.cpp host_names.cpp parameter_names.cpp source_files.cpp
  LINK stridescope_array_names stridescope_toolchain)

stridescope_library(runtime
  SOURCES children.cpp context.cpp interruption.cpp launch.cpp launching/*.cpp module.cpp observation.cpp quick.cpp refusal.cpp
  LINK stridescope_source_names stridescope_checks stridescope_gpu_replay stridescope_cost stridescope_engine stridescope_profile
       stridescope_device)
