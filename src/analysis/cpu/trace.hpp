// The trace that an instrumented program writes and its model reads, and the memory that the two processes share.
//
// The program only appends records to a ring; a second process runs the model. So the model never touches the
// program's heap, stack or signals, works on another core meanwhile, and still has the whole trace after a crash.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "analysis/cpu/window_schedule.hpp"
#include "memory/cpu/access.hpp"

namespace stridescope::cpu {

using Record = memory::Access;

// A record that is not an access has one of these in its address's top byte, a value below that, and an argument in
// place of a tag.
enum class Op : std::uint8_t {
  loop = memory::Loop::kKind,
  nothing,       // An inactive vector lane.
  operand,       // value: belongs to the record before.
  range,         // value: bytes; argument: ranges. Then the first access of each.
  allocate,      // value: address; argument: site. Then the size as an operand.
  rename,        // value: an address that a function returned; argument: site.
  free,          // value: address.
  huge_pages,    // value: address, or 0 if the program asked for none. Then the size as an operand.
  call_library,  // argument: the site of a call into a library's template.
  release,       // value: ticket; argument: channel.
  acquire,       // value: the number of releases that came before; argument: channel.
  thread_begin,  // value: the thread's id; argument: unused. Then an address in its stack as an operand.
  thread_end,
  region_begin,  // value: the time, as RegionTimes counts it.
  region_end,    // The same.
  call,          // argument: the site of the call that led to this function, or 0 if that was not in a loop.
  load,          // argument: the first site of a module that was loaded while the program ran.
  phase,         // value: the window's weight; argument: Phase.
  work,          // value: work that was recorded in the phase that now ends; argument: counter.
  divide,        // value: the work of the next loop or range; argument: counter.
  at,            // value: the phases and work that follow come after so much of it.
  branches,      // value: executions, and above kMissedShift those that were mispredicted; argument: site.
  zero_pages,    // value: an object's address; argument: the percentage of its pages that are the kernel's zero page.
};
inline constexpr unsigned kMissedShift = 28;
inline constexpr unsigned kOpShift = Record::kKindShift;

constexpr Record control(Op op, std::uint64_t value = 0, std::uint32_t argument = 0) {
  return {static_cast<std::uint64_t>(op) << kOpShift | (value & ((1ULL << kOpShift) - 1)), argument};
}
constexpr Op op_of(Record record) { return static_cast<Op>(record.address >> kOpShift); }
constexpr std::uint64_t value_of(Record record) { return record.address << 8 >> 8; }

// A release on a channel happens before every later acquire on it. Barriers and locks hash to theirs.
enum Channel : std::uint32_t {
  kThreadStart,
  kThreadExit,
  kParallelStart,
  kParallelEnd,
  kFirstBarrier,
  kFirstLock = 64,
  kChannels = 1024,
};

// What the pass tells the runtime about a call that orders threads.
enum class Sync : std::uint32_t {
  none,
  lock,
  unlock,
  barrier_arrive,
  barrier_leave,
  thread_create,
  thread_join,
  parallel_start,
  parallel_enter,
  parallel_leave,
  parallel_end,
};

// Chunks are aligned to their size, so a cursor alone says how full its chunk is. Even one that a signal handler has
// left stale cannot lead a write out of bounds.
inline constexpr std::size_t kChunkBytes = 1 << 16;
inline constexpr std::size_t kMostRecordsAtOnce = 129;
inline constexpr std::size_t kFullAt = kChunkBytes - (kMostRecordsAtOnce + 1) * sizeof(Record);
inline constexpr std::size_t kMostStreams = (kMostRecordsAtOnce - 1) / 2;
// A loop this long ends its chunk, which keeps the program from running minutes ahead of its model.
inline constexpr std::uint64_t kLongLoop = 8192;

inline constexpr std::size_t kThreadSlots = 512, kMostChunks = 64;
constexpr std::size_t chunks_in_slot(std::size_t slot) { return slot == 0 ? kMostChunks : kMostChunks / 4; }

// Heap blocks below this size have no bounds in the model. A stack array below the second is recorded only in windows.
inline constexpr std::uint64_t kSmallestBounded = 512, kSmallestLastingLocal = 4096;

// One thread's ring. A later thread may carry on where an ended one stopped.
struct ThreadSlot {
  alignas(128) std::atomic<std::uintptr_t> cursor;    // First, for the pass. An address in the program.
  alignas(128) std::atomic<std::uint64_t> published;  // Chunks.
  std::atomic<std::uint32_t> in_use;
  std::uint32_t records[kMostChunks];
  alignas(128) std::atomic<std::uint64_t> consumed;
};

struct Header {
  pthread_mutex_t model_alive;  // Robust, and held by the model.
  std::atomic<std::uint32_t> model_started, slots_used, exited, threads_dropped, modules_dropped;
  std::int32_t pid;
  std::uintptr_t program_address;  // Of this header.
  std::atomic<std::uint64_t> table_bytes;
  std::uint64_t first_table_bytes;  // The modules that were there when the model started, and have no Op::load.
  ThreadSlot slots[kThreadSlots];
};

inline constexpr std::size_t kTableOffset = 1 << 20, kTableBytes = std::size_t{3} << 27;
// Each slot's WindowSchedule, and then what the runtime keeps for itself.
inline constexpr std::size_t kSchedulesOffset = kTableOffset + kTableBytes, kScheduleBytes = 10 * kChunkBytes;
constexpr std::size_t schedule_offset(std::size_t slot) { return kSchedulesOffset + slot * kScheduleBytes; }
inline constexpr std::size_t kRingsOffset = schedule_offset(kThreadSlots);
constexpr std::size_t chunk_offset(std::size_t slot, std::uint64_t chunk) {
  const std::size_t first = slot == 0 ? 0 : chunks_in_slot(0) + (slot - 1) * chunks_in_slot(slot);
  return kRingsOffset + (first + chunk % chunks_in_slot(slot)) * kChunkBytes;
}
inline constexpr std::size_t kSharedBytes = chunk_offset(kThreadSlots, 0);
static_assert(sizeof(Header) <= kTableOffset);

// The model finds these open: the shared memory, which the program keeps locked until it ends or calls exec, and a
// file in the run folder that stays locked while any model works.
inline constexpr int kSharedDescriptor = 3, kBusyDescriptor = 4;
inline constexpr const char* kBusyFile = "cpu.busy";
// Once this file exists in the run folder, models stop waiting for programs that are still running.
inline constexpr const char* kStopFile = "cpu.stop";
// Once this one does, they report what they have at once.
inline constexpr const char* kInterruptFile = "cpu.interrupt";
// A process that cannot start its model says why in this one.
inline constexpr const char* kFailureFile = "cpu.failure";
// The models of programs that mark regions append their RegionTimes to this one.
inline constexpr const char* kRegionsFile = "cpu.regions";
struct RegionTimes {
  std::uint64_t begin, end;  // Microseconds of CLOCK_MONOTONIC.
};
inline constexpr const char* kModelProgram = "stridescope-cpu-model";

}  // namespace stridescope::cpu
