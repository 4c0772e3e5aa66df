// The program's allocations: what making and freeing them costs, and the lines whose allocations keep growing.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

#include "engine/device_memory.hpp"

namespace stridescope::runtime {

struct Activity;

enum class AllocationKind : std::uint8_t {
  device,
  pinned,
  registered,
  managed,
  pooled,       // From what a pool holds.
  pool_growth,  // From a pool that must get more.
  unpriced,     // Part of something else, such as a graph.
};

// Call these two inside the program's own calls, in place of Context::allocated and Context::free.
void note_allocation(engine::Allocation& allocation, AllocationKind kind);
void release_allocation(engine::Allocation& allocation);
// Before all is freed at once, and at the end of the process.
void report_leaks();
// What the host program calls it.
std::string name_of(const engine::Allocation& allocation);

class Allocations {
 public:
  void add(const engine::Allocation& allocation, AllocationKind kind);
  void remove(const engine::Allocation& allocation);
  void used(std::uint32_t allocation);
  void report_leaks();

 private:
  // Times count the kernels that have run.
  struct Live {
    const Activity* made_by = nullptr;
    AllocationKind kind = AllocationKind::device;
    std::uint64_t bytes = 0, made_at = 0, used_at = 0;
  };
  struct Site {
    std::uint64_t latest_at = 0, freed = 0;
  };

  // How much the driver must get or give back when these bytes come or go.
  double change_of_blocks(AllocationKind kind, std::uint64_t bytes, bool comes);

  std::unordered_map<std::uint32_t, Live> live_;
  std::unordered_map<const Activity*, Site> sites_;
  std::map<AllocationKind, std::uint64_t> small_bytes_;
};

}  // namespace stridescope::runtime
