// Sorts a CPU profile's stalls into causes. The replays try a fix for each, and the rules put each into words.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/cpu/time_model.hpp"
#include "profile/profile.hpp"

namespace stridescope::replay {

enum class CpuCause : std::uint8_t { conflict, strided, capacity, tlb, false_sharing, true_sharing };

profile::Rule rule_of(CpuCause cause);

struct Diagnosis {
  CpuCause cause;
  std::vector<const profile::CpuLine*> lines;  // The costliest first. They point into the profile.
  double stall_cycles = 0;
  double time_share = 0;        // That ending those stalls would save, by the model alone.
  bool between_arrays = false;  // A conflict among the arrays of one loop, rather than within one.
  profile::Walk walk;           // The first line's walk that is strided, or that crowds an outer cache.
  CyclesByLoop stalls_by_loop;

  // Where the edit belongs.
  SourceLine where() const;
  const profile::CpuLine& line() const { return *lines.front(); }
};

// The costliest first, without those that cost next to nothing.
std::vector<Diagnosis> diagnose(const profile::Cpu& cpu);

// Whether a strided walk goes from one struct's field to the next's, and not down a column.
bool walks_structs(const Diagnosis& diagnosis);

// Whether the line's "array" is a group of heap blocks, none of them large.
bool is_many_small_blocks(const profile::CpuLine& line);

// Of false sharing: whether a long array's elements are dealt to the threads in turn, so that padding is no cure.
bool threads_take_turns(const Diagnosis& diagnosis, const profile::Cpu& cpu);

}  // namespace stridescope::replay
