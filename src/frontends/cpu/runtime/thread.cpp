#include "frontends/cpu/runtime/thread.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "frontends/cpu/runtime/blocks.hpp"
#include "frontends/cpu/runtime/model_link.hpp"
#include "frontends/cpu/runtime/ordering.hpp"
#include "frontends/cpu/runtime/windows.hpp"

using Cursor = std::atomic<std::uintptr_t>;

namespace stridescope::cpu {
namespace {

constinit Cursor full_cursor = kFullAt;

}  // namespace
}  // namespace stridescope::cpu

// A thread's first record finds this cursor full, and so attaches the thread.
extern "C" {
[[gnu::visibility("default")]] STRIDESCOPE_THREAD_LOCAL Cursor* __stridescope_cursor = &stridescope::cpu::full_cursor;
[[gnu::visibility("default")]] STRIDESCOPE_THREAD_LOCAL std::uint32_t __stridescope_library_caller = 0;
[[gnu::visibility("default")]] STRIDESCOPE_THREAD_LOCAL std::uint32_t __stridescope_caller = 0;
}

namespace stridescope::cpu {

STRIDESCOPE_THREAD_LOCAL Thread thread;

namespace {

// Short threads take slots in turn, since two that follow each other in one slot cannot be modelled side by side.
constexpr std::size_t kSlotsInTurn = 32;

// Records go here when there is no model.
char waste[2 * kChunkBytes];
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
    write({control(Op::thread_begin, gettid()), control(Op::operand, reinterpret_cast<std::uintptr_t>(&attaching))});
    acquire(kThreadStart);
    begin_windows(state_of_slot(header, thread.slot - header.slots));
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

void forget_slot() {
  __stridescope_cursor = &full_cursor;
  thread.slot = nullptr;
  forget_windows();
}

void detach_thread(void* /*thread*/) {
  if (!thread.slot || !running_session()) return;
  end_windows();
  release(kThreadExit);
  append({control(Op::thread_end)});
  ThreadSlot* slot = thread.slot;
  forget_slot();
  slot->in_use = 0;
}

void after_fork_in_child() {
  forget_slot();
  threads_attached = 0;
  forget_releases();
  restart_windows();
  leave_session();
}

[[gnu::constructor]] void load() {
  pthread_key_create(&thread_key, detach_thread);
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
  remember_environment();
  __stridescope_cursor = &full_cursor;
}

[[gnu::destructor]] void unload() {
  Header* header = running_session();
  if (!header) return;
  report_zero_pages();
  if (thread.state) report_branches();
  header->exited = 1;
}

}  // namespace

bool attach() {
  if (!thread.slot) refill();
  return thread.state && running_session();
}

void append(std::initializer_list<Record> records) {
  if (__stridescope_cursor->load(std::memory_order_relaxed) % kChunkBytes >= kFullAt) refill();
  write(records);
}

STRIDESCOPE_EXPORT void __stridescope_refill() { refill(); }

STRIDESCOPE_EXPORT void __stridescope_load(const ModuleRecord* module, const GlobalRecord* globals,
                                           ModuleNumbers* numbers) {
  const int error = errno;
  if (const ModuleRecord* known = add_module(*module, globals)) {
    *numbers = {known->first_site << Record::kSiteShift, known->first_counter};
    if (known->marks_regions != 0) expect_regions();
    for (std::uint32_t i = 0; i < known->globals; ++i) watch_for_zero_pages(globals[i].address, globals[i].bytes);
    if (running_session()) append({control(Op::load, 0, known->first_site)});
  }
  session();
  errno = error;
}

// Objects that an older version built call this. They are counted as dropped.
STRIDESCOPE_EXPORT std::uint32_t __stridescope_register(const ModuleRecord* module, const GlobalRecord* globals) {
  ModuleNumbers numbers{};
  __stridescope_load(module, globals, &numbers);
  return numbers.first_tag;
}

}  // namespace stridescope::cpu
