// The changes that give a kernel's threads other work, each with the parameters that it was priced with.
#pragma once

#include <string>
#include <vector>

#include "profile/schema.hpp"

namespace stridescope::profile {

// A direction in the grid. `threads_apart` is one that the kernel derives from a flat index.
STRIDESCOPE_ENUM(Axis, x, y, z, threads_apart, block_x, block_y, block_z)

struct ReuseAxis {
  Axis axis = Axis::x;
  double distance = 1;              // In threads.
  double results = 1;               // That each thread takes along it.
  std::vector<std::string> arrays;  // Whose elements the threads along it share.

  STRIDESCOPE_FIELDS(axis, distance, results, arrays)
};

struct ArrayReuse {
  std::string array;
  double loads_per_element = 1;
  bool is_shared = false;

  STRIDESCOPE_FIELDS(array, loads_per_element, is_shared)
};

struct ReuseLoads {
  std::vector<ArrayReuse> arrays;
  std::vector<ReuseAxis> axes;
  bool tiles = false;  // The block stages the arrays in shared memory.
  double blocks = 0, threads = 0;

  STRIDESCOPE_ALTERNATIVE("reuse-loads", arrays, axes, tiles, blocks, threads)
};

struct KeepInRegister {
  double stores_per_element = 0;
  bool reloads = false, is_atomic = false;

  STRIDESCOPE_ALTERNATIVE("keep-in-register", stores_per_element, reloads, is_atomic)
};

// Each thread takes several neighbouring elements in one access.
struct WidenAccesses {
  double width = 0, elements = 0, blocks = 0;
  bool in_loop = false;  // The grid stays, and the loop makes fewer trips.

  STRIDESCOPE_ALTERNATIVE("widen-accesses", width, elements, blocks, in_loop)
};

// A thread's accesses to neighbouring fields become one.
struct MergeAccesses {
  double width = 0, merged_width = 0;

  STRIDESCOPE_ALTERNATIVE("merge-accesses", width, merged_width)
};

// Several threads share the trips of a loop that one thread made.
struct SpreadLoop {
  double trips = 0, threads_each = 0, blocks = 0, threads = 0;
  bool across_lanes = false;  // Neighbouring lanes take neighbouring trips.
  bool reduces = false;       // Their results have to be combined.
  bool cooperates = false;    // The block shares the loop already, and only grows.

  STRIDESCOPE_ALTERNATIVE("spread-loop", trips, threads_each, blocks, threads, across_lanes, reduces, cooperates)
};

struct EvenOutWork {
  STRIDESCOPE_ALTERNATIVE("even-out-work")
};

struct GroupLanes {
  STRIDESCOPE_ALTERNATIVE("group-lanes")
};

struct CombineAtomics {
  bool in_block = false;  // Or else in each warp.

  STRIDESCOPE_ALTERNATIVE("combine-atomics", in_block)
};

struct UseFloats {
  double share = 0;  // Of the kernel's instructions, those in double precision.
  bool takes_double_argument = false;

  STRIDESCOPE_ALTERNATIVE("use-floats", share, takes_double_argument)
};

STRIDESCOPE_ENUM(SlowFunction, divide, square_root, exp, log, sin_cos, pow, tanh)

struct UseFastFunctions {
  std::vector<SlowFunction> functions;  // The costliest first.
  double share = 0;                     // Of the kernel's instructions, those that go.

  STRIDESCOPE_ALTERNATIVE("fast-functions", functions, share)
};

// A divisor that is the same in the whole launch is prepared once.
struct PrepareDivisors {
  double share = 0;  // As above.
  double bits = 32;
  bool is_float = false;

  STRIDESCOPE_ALTERNATIVE("prepare-divisors", share, bits, is_float)
};

// With the kernel that runs before this one. The trial's times are those of both.
struct FuseKernels {
  std::string producer;  // Its symbol.
  double bytes = 0;      // Of the array between them.
  bool drops_store = false;

  STRIDESCOPE_ALTERNATIVE("fuse-kernels", producer, bytes, drops_store)
};

}  // namespace stridescope::profile
