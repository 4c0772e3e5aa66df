// The loops that a launch executed, and what one trip hands to the next.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/gpu/cost/schedule/dataflow.hpp"
#include "analysis/gpu/cost/schedule/schedule.hpp"
#include "replay/gpu/restate/survey.hpp"

namespace stridescope::replay {

struct LoopFacts {
  std::uint32_t header = 0, latch = 0;  // Basic blocks. Those between them belong to it.
  SourceLine where;
  bool innermost = true;
  double instructions = 0;       // By warps, with those of inner loops.
  double visits = 0, trips = 0;  // By warps; the trips are those of one visit.
  double unrolled = 1;           // The source's trips in one of the PTX.
  double lanes = 0;              // Active ones, on average.
  unsigned sums = 0;             // Registers that gather a sum, maximum or the like,
  unsigned carried_words = 0;    // and the words of all that carry data.
  bool has_recurrence = false;   // Some other value depends on the trip before, or the data ends the loop.
  bool data_ends_it = false;
  bool synchronises = false;  // It holds a barrier, fence, shuffle or call.

  bool holds(std::uint32_t block) const { return block >= header && block <= latch; }
  bool holds(const LoopFacts& other) const { return holds(other.header) && holds(other.latch); }
};

// Outer loops come before those within them.
std::vector<LoopFacts> loops_of(const analysis::CompiledKernel& compiled, const analysis::Counters& counters,
                                const analysis::Dataflow& flow);

// Whether a thread loads, within the loop, an address that it has stored to there.
bool passes_through_memory(const LoopFacts& loop, const engine::Kernel& kernel, const Survey& survey);

}  // namespace stridescope::replay
