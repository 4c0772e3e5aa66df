// Sees the host's own accesses to memory that the device uses. The pages that a command has used and the host has not
// waited for are protected, and so are managed pages that the device has. The preloaded library (../preload) passes
// their faults here, keeps the program's own handlers working, and announces system calls, which cannot fault.
#pragma once

#include <signal.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "engine/device_memory.hpp"
#include "runtime/queues/call.hpp"
#include "runtime/queues/first_writes.hpp"
#include "runtime/queues/page_guards.hpp"

namespace stridescope::runtime {

// The pages of a range of ordinary memory that can be protected: those that hold nothing else, and no stack.
AddressRange watchable_pages(AddressRange range);

class HostWatch {
 public:
  // While one lives, faults are the model's own, on whichever thread, and only open the pages.
  class DeviceAccess {
   public:
    explicit DeviceAccess(HostWatch& watch) : watch_(watch) { ++watch_.device_accesses_; }
    DeviceAccess(const DeviceAccess&) = delete;
    DeviceAccess& operator=(const DeviceAccess&) = delete;
    ~DeviceAccess() { --watch_.device_accesses_; }

   private:
    HostWatch& watch_;
  };

  void add(const engine::Allocation& allocation);
  void remove(const engine::Allocation& allocation);
  bool has_shared_memory() const { return !shared_.empty(); }
  bool has_foreign_memory() const;

  // What must be protected of this allocation, or of ordinary memory for 0, may have changed.
  void changed(std::uint32_t allocation);
  void host_has_waited() { stale_.insert(pending_.begin(), pending_.end()); }
  // Saves the fault that the model's own access would take.
  void open_for_device(const engine::Allocation& allocation);
  // Brings the protection up to date. Call it before the program's code runs again.
  void arm();

  // To learn whether the host touches a range, which lies in `allocation` or else in ordinary memory.
  bool add_tripwire(AddressRange range, const engine::Allocation* allocation, const void* key);
  bool remove_tripwire(AddressRange range, const engine::Allocation* allocation, const void* key);

  // To learn which bytes of new managed or pinned memory the host writes, on some of its pages.
  void follow_first_writes(engine::Allocation& allocation);
  bool follows_first_writes(std::uint64_t address) const { return first_writes_.follows(address); }

  // For the preloaded library. The first two return whether the signal was the watch's.
  bool on_fault(const siginfo_t& signal, ucontext_t& state);
  bool on_step(ucontext_t& state);
  // An empty range stands for whatever lies at its address.
  bool system_call_begins(AddressRange range, bool writes);
  void system_call_ends();
  void open_all();
  // For good: if the memory is shared with the device, or for null in any case.
  void stop(const void* memory);

 private:
  using Site = std::function<const CallSite&()>;

  bool is_enabled();
  void arm(std::uint32_t owner);
  void note_opened(std::uint32_t owner);
  // Returns the protection that the range's pages still need.
  Protection host_accesses(const PageGuards::Guard& guard, AddressRange range, bool writes, const Site& site);

  bool step_first_write(std::uint64_t address, ucontext_t& state);

  PageGuards guards_;
  FirstWrites first_writes_{guards_};
  bool has_stopped_ = false;
  std::map<std::uint32_t, const engine::Allocation*> shared_;
  std::set<std::uint32_t> stale_;
  std::set<std::uint32_t> pending_;  // Those that are protected until the host waits.
  std::multimap<pid_t, AddressRange> in_system_calls_;
  std::uint64_t steps_ = 0, steps_since_armed_ = 0;

  std::atomic<int> device_accesses_ = 0;
  // The owners whose pages a handler opened without the device's lock.
  std::array<std::atomic<std::uint32_t>, 64> opened_{};
  std::atomic<std::size_t> opened_count_ = 0;
};

}  // namespace stridescope::runtime
