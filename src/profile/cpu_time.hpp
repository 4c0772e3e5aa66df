// Where a CPU run's time goes: by the model, in loops and branches, and by the clock, in functions and their callers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profile/schema.hpp"
#include "support/source_line.hpp"

namespace stridescope::profile {

// Why the compiler left a loop scalar.
STRIDESCOPE_ENUM(VectorObstacle, none, float_order, aliasing, math_errno, not_attempted, other)

// A loop of the source, with all its compiled copies and without the loops inside it. Cycles are the model's.
// What a function does outside its loops counts as one more, with no entries.
struct CpuLoop {
  SourceLine where;
  int last_line = 0;
  std::string function;
  double turns = 0, entries = 0;
  double compute_cycles = 0, stall_cycles = 0, branch_miss_cycles = 0;
  double chain_cycles = 0;   // Waiting for results of the turn before. They overlap with compute_cycles' work.
  double vector_cycles = 0;  // What compute_cycles would be without the obstacle.
  bool vectorized = false;
  VectorObstacle obstacle = VectorObstacle::none;
  std::string reason;  // In the compiler's words.
  double seconds = 0;  // By the clock.

  STRIDESCOPE_FIELDS(where, last_line, function, turns, entries, compute_cycles, stall_cycles, branch_miss_cycles,
                     chain_cycles, vector_cycles, vectorized, obstacle, reason, seconds)
};

// The conditional branches of one line.
struct CpuBranch {
  SourceLine where, loop;
  double executions = 0, misses = 0;
  bool has_short_arms = false;  // A few instructions without calls, after which the two ways meet again.

  STRIDESCOPE_FIELDS(where, loop, executions, misses, has_short_arms)
};

// The model sees instrumented code, and the copies that such code asks the C library for.
STRIDESCOPE_ENUM(CodeKind, instrumented, copy, unseen, kernel, page_fault)

struct CpuFunction {
  std::string name;
  std::string library;  // The file that holds its code.
  CodeKind kind = CodeKind::unseen;
  double time_share = 0;   // In its own code, with what was inlined into it.
  double total_share = 0;  // With its callees.

  STRIDESCOPE_FIELDS(name, library, kind, time_share, total_share)
};

// One line of a function, reached through one chain of calls. A caller comes before its callees.
struct CallNode {
  static constexpr int kRoot = -1;

  std::int64_t caller = kRoot;
  int function = 0;  // Among the CPU's.
  SourceLine where;
  double seconds = 0;  // Without its callees.

  STRIDESCOPE_FIELDS(caller, function, where, seconds)
};

// What sampling the clock found. Times are processor time.
struct Clock {
  double seconds = 0, samples = 0;
  double page_faults = 0, faulted_bytes = 0;  // The second counts each address once.
  std::vector<CallNode> calls;

  STRIDESCOPE_FIELDS(seconds, samples, page_faults, faulted_bytes, calls)
};

struct CpuTime {
  std::vector<CpuLoop> loops;
  std::vector<CpuBranch> branches;
  std::vector<CpuFunction> functions;  // By time_share, the largest first.
  std::optional<Clock> clock;          // Absent if the run was too short, or the system forbade sampling.

  void merge(const CpuTime& other);
  // Works out the functions' shares from the calls, and puts them in order.
  void rank_functions();
};

}  // namespace stridescope::profile
