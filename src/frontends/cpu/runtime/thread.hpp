// A thread's side of the trace: its slot, its ring, and the variables that instrumented code reads.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>

#include "analysis/cpu/trace.hpp"
#include "memory/cpu/branch_predictor.hpp"

#define STRIDESCOPE_EXPORT extern "C" [[gnu::visibility("default")]]
#define STRIDESCOPE_THREAD_LOCAL constinit thread_local __attribute__((tls_model("initial-exec")))

extern "C" {
extern STRIDESCOPE_THREAD_LOCAL stridescope::cpu::Meter* __stridescope_meter;
// The sites of the latest call into a library's template, and of the call in a loop that is in progress.
extern STRIDESCOPE_THREAD_LOCAL std::uint32_t __stridescope_library_caller, __stridescope_caller;
}

namespace stridescope::cpu {

// Lies in the shared memory, where it starts as zeros, and passes to the next thread that takes the slot.
struct SlotState {
  struct Branch {
    std::uint32_t site, executions, missed;
  };

  WindowSchedule schedule;
  Meter outside_regions;
  memory::BranchPredictor predictor;
  std::array<Branch, 512> branches;
  std::array<std::uint64_t, 1024> reported_blocks;  // Hashes of the allocations that this gap has recorded.
};
static_assert(sizeof(SlotState) <= kScheduleBytes);

struct Thread {
  struct Block {
    std::uint64_t address, bytes;
    std::uint32_t site, caller;
  };

  ThreadSlot* slot = nullptr;
  SlotState* state = nullptr;
  bool refilling = false, scheduling = false;
  bool recording = false;  // In a region, and not in a gap.
  std::uint32_t barriers = 0;
  std::int64_t exact_allowance = 0;
  std::uint32_t locks_in_gap = 0, skipped_lock = 0;
  Block unreported{};  // A gap's latest allocation, which may still be renamed.
  std::uint64_t latest_address = 0;
  std::atomic<std::uintptr_t> discarding = kFullAt;
};
extern STRIDESCOPE_THREAD_LOCAL Thread thread;

inline SlotState& state_of_slot(Header& header, std::size_t slot) {
  return *reinterpret_cast<SlotState*>(reinterpret_cast<char*>(&header) + schedule_offset(slot));
}

// Gives the thread a slot if it has none. False if there is no model, or no slot.
bool attach();
// The records go in one chunk.
void append(std::initializer_list<Record> records);

}  // namespace stridescope::cpu
