stridescope_library(engine
  SOURCES *.cpp */*.cpp interpret/*/*.cpp
  LINK stridescope_gpu_memory stridescope_ptx stridescope_support stridescope_toolchain hwy::hwy TBB::tbb)
add_subdirectory(native/compiler)

target_include_directories(stridescope_engine PRIVATE ${xxhash_INCLUDE_DIRS})

# Registers are read as any type, and results must be rounded exactly where the PTX says.
target_compile_options(stridescope_engine PRIVATE -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math)
# Its vectors pass only between inlined functions.
set_source_files_properties(interpret/simd/tile_product.cpp PROPERTIES COMPILE_OPTIONS "-O3;-Wno-psabi")
# Their loops run once or twice, which does not repay what GCC sets up to step through them.
set_source_files_properties(interpret/simd/operations.cpp interpret/simd/primitives.cpp interpret/transfers.cpp
  interpret/reductions.cpp native/lane_moves.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;$<$<CXX_COMPILER_ID:GNU>:-fno-ivopts>")
