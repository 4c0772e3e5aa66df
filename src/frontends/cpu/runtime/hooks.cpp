// What instrumented code calls. It writes its records itself, and comes here when its chunk is full.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <initializer_list>
#include <utility>

#include "frontends/cpu/runtime/model_link.hpp"

#define STRIDESCOPE_EXPORT extern "C" [[gnu::visibility("default")]]
#define STRIDESCOPE_THREAD_LOCAL [[gnu::tls_model("initial-exec")]] constinit thread_local

using Cursor = std::atomic<std::uintptr_t>;

namespace stridescope::cpu {
namespace {

constinit Cursor full_cursor = kFullAt;

}  // namespace
}  // namespace stridescope::cpu

// A thread's first access finds this cursor full, and so attaches the thread.
extern "C" {
[[gnu::visibility("default")]] STRIDESCOPE_THREAD_LOCAL Cursor* __stridescope_cursor = &stridescope::cpu::full_cursor;
}

namespace stridescope::cpu {
namespace {

// Short threads take slots in turn, since two that follow each other in one slot cannot be modelled side by side.
constexpr std::size_t kSlotsInTurn = 32;

struct Thread {
  ThreadSlot* slot = nullptr;
  bool refilling = false;
  std::uint32_t barriers = 0;
  Cursor discarding = kFullAt;
};
STRIDESCOPE_THREAD_LOCAL Thread thread;

// Records go here when there is no model.
char waste[2 * kChunkBytes];
std::atomic<std::uint64_t> releases[kChannels];
std::atomic<std::uint32_t> threads_attached;
pthread_key_t thread_key;

void discard() {
  const auto start = reinterpret_cast<std::uintptr_t>(waste);
  thread.discarding.store(start + -start % kChunkBytes, std::memory_order_relaxed);
  __stridescope_cursor = &thread.discarding;
}

void write(std::initializer_list<Record> records) {
  auto* next = reinterpret_cast<Record*>(__stridescope_cursor->load(std::memory_order_relaxed));
  __stridescope_cursor->store(reinterpret_cast<std::uintptr_t>(std::ranges::copy(records, next).out),
                              std::memory_order_release);
}

std::uintptr_t open_chunk(const Header& header, const ThreadSlot& slot) {
  return header.program_address + chunk_offset(&slot - header.slots, slot.published);
}

bool publish_chunk(Header& header, ThreadSlot& slot) {
  const std::size_t index = &slot - header.slots;
  const std::uintptr_t bytes = slot.cursor.load(std::memory_order_relaxed) - open_chunk(header, slot);
  slot.records[slot.published % chunks_in_slot(index)] = bytes < kChunkBytes ? bytes / sizeof(Record) : 0;
  ++slot.published;
  if (!wait_for_room(header, index)) return false;
  slot.cursor = open_chunk(header, slot);
  return true;
}

ThreadSlot* take_slot(Header& header) {
  const std::uint32_t turn = threads_attached++;
  for (std::size_t i = 0; i < kThreadSlots; ++i) {
    const std::uint32_t index = i < kSlotsInTurn ? (turn + i) % kSlotsInTurn : i;
    ThreadSlot& slot = header.slots[index];
    if (slot.in_use.exchange(1) != 0) continue;
    if (slot.cursor == 0) slot.cursor = open_chunk(header, slot);
    std::uint32_t used = header.slots_used;
    while (used <= index && !header.slots_used.compare_exchange_weak(used, index + 1)) {
    }
    return &slot;
  }
  header.threads_dropped = 1;
  return nullptr;
}

bool next_chunk(Header& header) {
  const bool attaching = !thread.slot;
  if (attaching && !(thread.slot = take_slot(header))) return false;
  // A thread that attaches needs room for its own records besides the caller's.
  if ((!attaching || thread.slot->cursor % kChunkBytes > kChunkBytes / 2) && !publish_chunk(header, *thread.slot)) {
    return false;
  }
  __stridescope_cursor = &thread.slot->cursor;
  if (attaching) {
    pthread_setspecific(thread_key, &thread);
    write({control(Op::thread_begin, gettid()), control(Op::operand, reinterpret_cast<std::uintptr_t>(&attaching)),
           control(Op::acquire, releases[kThreadStart], kThreadStart)});
  }
  return true;
}

void refill() {
  // A signal handler that interrupts a refill loses its records, and no more.
  if (std::exchange(thread.refilling, true)) return discard();
  const int error = errno;
  Header* header = session();
  if (!header || !next_chunk(*header)) discard();
  errno = error;
  thread.refilling = false;
}

void append(Record record) {
  if (__stridescope_cursor->load(std::memory_order_relaxed) % kChunkBytes >= kFullAt) refill();
  write({record});
}

void release(std::uint32_t channel) { append(control(Op::release, releases[channel]++, channel)); }
void acquire(std::uint32_t channel) { append(control(Op::acquire, releases[channel], channel)); }

std::uint64_t hash_of(const void* object) {
  return reinterpret_cast<std::uintptr_t>(object) * 0x9e3779b97f4a7c15 >> 40;
}
std::uint32_t lock_channel(const void* lock) { return kFirstLock + hash_of(lock) % (kChannels - kFirstLock); }

// Rounds alternate between two channels, or a slow thread would wait for a fast one's next arrival.
std::uint32_t barrier_channel(const void* barrier, std::uint32_t round) {
  return kFirstBarrier + (hash_of(barrier) + round % 2) % (kFirstLock - kFirstBarrier);
}

void detach_thread(void* /*thread*/) {
  if (!thread.slot || !running_session()) return;
  release(kThreadExit);
  append(control(Op::thread_end));
  __stridescope_cursor = &full_cursor;
  std::exchange(thread.slot, nullptr)->in_use = 0;
}

void after_fork_in_child() {
  __stridescope_cursor = &full_cursor;
  thread.slot = nullptr;
  threads_attached = 0;
  for (auto& count : releases) count = 0;
  leave_session();
}

[[gnu::constructor]] void load() {
  remember_environment();
  pthread_key_create(&thread_key, detach_thread);
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
}

[[gnu::destructor]] void unload() {
  if (Header* header = running_session()) header->exited = 1;
}

}  // namespace

STRIDESCOPE_EXPORT void __stridescope_refill() { refill(); }

STRIDESCOPE_EXPORT std::uint32_t __stridescope_register(const ModuleRecord* module, const GlobalRecord* globals) {
  const int error = errno;
  const std::uint32_t first_site = add_module(*module, globals);
  session();
  errno = error;
  return first_site << Record::kSiteShift;
}

STRIDESCOPE_EXPORT void __stridescope_sync(Sync event, const void* object) {
  switch (event) {
    case Sync::none: break;
    case Sync::lock: acquire(lock_channel(object)); break;
    case Sync::unlock: release(lock_channel(object)); break;
    case Sync::barrier_arrive: release(barrier_channel(object, ++thread.barriers)); break;
    case Sync::barrier_leave: acquire(barrier_channel(object, thread.barriers)); break;
    case Sync::thread_create: release(kThreadStart); break;
    case Sync::thread_join: acquire(kThreadExit); break;
    case Sync::parallel_start: release(kParallelStart); break;
    case Sync::parallel_enter:
      thread.barriers = 0;
      acquire(kParallelStart);
      break;
    case Sync::parallel_leave: release(kParallelEnd); break;
    case Sync::parallel_end: acquire(kParallelEnd); break;
  }
}

STRIDESCOPE_EXPORT void stridescope_begin() { append(control(Op::region_begin)); }
STRIDESCOPE_EXPORT void stridescope_end() { append(control(Op::region_end)); }

}  // namespace stridescope::cpu
