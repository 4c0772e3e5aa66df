#include "frontends/cpu/runtime/ordering.hpp"

#include <utility>

#include "frontends/cpu/runtime/thread.hpp"
#include "frontends/cpu/runtime/windows.hpp"

namespace stridescope::cpu {
namespace {

// A gap records only its first few locks, which are the ones that order the window before it.
constexpr std::uint32_t kMostLocksInGap = 16;

std::atomic<std::uint64_t> releases[kChannels];

std::uint64_t hash_of(const void* object) {
  return reinterpret_cast<std::uintptr_t>(object) * 0x9e3779b97f4a7c15 >> 40;
}
std::uint32_t lock_channel(const void* lock) { return kFirstLock + hash_of(lock) % (kChannels - kFirstLock); }

// Rounds alternate between two channels, or a slow thread would wait for a fast one's next arrival.
std::uint32_t barrier_channel(const void* barrier, std::uint32_t round) {
  return kFirstBarrier + (hash_of(barrier) + round % 2) % (kFirstLock - kFirstBarrier);
}

bool skips_lock(std::uint32_t taken) {
  if (thread.recording || !thread.state) return false;
  if (thread.locks_in_gap < kMostLocksInGap) {
    ++thread.locks_in_gap;
    return false;
  }
  if (taken != 0) thread.skipped_lock = taken;
  return true;
}

}  // namespace

void release(std::uint32_t channel) { append({control(Op::release, releases[channel]++, channel)}); }
void acquire(std::uint32_t channel) { append({control(Op::acquire, releases[channel], channel)}); }

void catch_up_on_locks() {
  thread.locks_in_gap = 0;
  if (const std::uint32_t channel = std::exchange(thread.skipped_lock, 0)) acquire(channel);
}

void forget_releases() {
  for (auto& count : releases) count = 0;
}

STRIDESCOPE_EXPORT void __stridescope_sync(Sync event, const void* object) {
  switch (event) {
    case Sync::none: break;
    case Sync::lock:
      if (!skips_lock(lock_channel(object))) acquire(lock_channel(object));
      break;
    case Sync::unlock:
      if (!skips_lock(0)) release(lock_channel(object));
      break;
    case Sync::barrier_arrive: release(barrier_channel(object, ++thread.barriers)); break;
    case Sync::barrier_leave: acquire(barrier_channel(object, thread.barriers)); break;
    case Sync::thread_create:
      share_exact_part();
      release(kThreadStart);
      break;
    case Sync::thread_join:
      acquire(kThreadExit);
      take_back_exact_part();
      break;
    case Sync::parallel_start:
      share_exact_part();
      release(kParallelStart);
      break;
    case Sync::parallel_enter:
      thread.barriers = 0;
      acquire(kParallelStart);
      take_share_of_exact_part();
      break;
    case Sync::parallel_leave: release(kParallelEnd); break;
    case Sync::parallel_end:
      acquire(kParallelEnd);
      take_back_exact_part();
      break;
  }
}

}  // namespace stridescope::cpu
