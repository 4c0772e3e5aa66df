// Which side has each part of managed memory, and what must move when the other touches it.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "analysis/gpu/ordering/byte_set.hpp"
#include "engine/device_memory.hpp"

namespace stridescope::runtime {

struct Activity;
struct CallSite;

// What cudaMemAdvise can change of an allocation's moves.
enum class ManagedAdvice : std::uint8_t {
  read_mostly,    // Each side that reads keeps a copy.
  stays_on_host,  // Kernels reach it over the bus.
};
void advise_managed(engine::Allocation& allocation, ManagedAdvice advice, bool holds);

class ManagedPages {
 public:
  // The driver moves this much for a fault.
  static constexpr std::uint64_t kBlockBytes = 64 << 10;

  struct Moved {
    double bytes = 0;
    bool came_back = false;  // Some of it had been on the device before.
    const Activity* taken_by = nullptr;
  };

  void set_read_mostly(const engine::Allocation& allocation, bool holds) { pages_of(allocation).read_mostly = holds; }
  void forget(std::uint32_t allocation) { allocations_.erase(allocation); }

  void to_device(const engine::Allocation& allocation, analysis::AddressRange range, bool writes, Moved& moved);
  // Returns the bytes that the device had.
  double to_host(const engine::Allocation& allocation, analysis::AddressRange range, bool writes);
  // The same for the host's own access. Faults from one place that follow each other become one step.
  // Returns whether the device keeps a copy.
  bool host_faults(const engine::Allocation& allocation, analysis::AddressRange range, bool writes,
                   const CallSite& site);
  void place_host_faults();

  // Where the host must fault when it reads, and where when it writes.
  void list_guards(const engine::Allocation& allocation, std::vector<analysis::AddressRange>& no_access,
                   std::vector<analysis::AddressRange>& read_only);

 private:
  enum Flag : std::uint8_t { kOnHost = 1, kOnDevice = 2, kWasOnDevice = 4 };
  struct Pages {
    std::vector<std::uint8_t> blocks;
    bool read_mostly = false;
    const Activity* taken_by = nullptr;  // The host's latest access that moved any.
  };

  Pages& pages_of(const engine::Allocation& allocation);
  // Calls visit(flags, bytes) for each block that the range reaches.
  void for_each_block(const engine::Allocation& allocation, analysis::AddressRange range, const auto& visit);

  std::unordered_map<std::uint32_t, Pages> allocations_;
  const Activity* faulting_ = nullptr;
  double faulted_bytes_ = 0;
};

}  // namespace stridescope::runtime
