// What earlier copies tell of a new one: whether it repeats them, continues them, or is needless.
#pragma once

#include <cstdint>
#include <set>
#include <unordered_map>
#include <vector>

#include "analysis/gpu/ordering/footprint.hpp"
#include "analysis/gpu/timeline/step.hpp"

namespace stridescope::runtime {

struct Activity;

class CopyHistory {
 public:
  // A copy across the bus.
  struct Crossing {
    const engine::Allocation* device = nullptr;
    analysis::AddressRange on_device;
    std::uint64_t on_host = 0;
    const engine::Allocation* host = nullptr;  // Null for ordinary memory.
    bool is_flat = false;
    bool can_watch = false;  // Whether the host's reads of it can be noticed.
  };

  // Sets the step's flags. Call the first before the bytes move, and the second after.
  void before_copy(const Activity& activity, const Crossing& copy, analysis::TimelineStep& step);
  void after_copy(const Activity& activity, const Crossing& copy, const analysis::TimelineStep& step);

  // For all other work. `written` is null if the bytes are not known.
  void device_reads(std::uint32_t allocation);
  void device_writes(std::uint32_t allocation, const analysis::ByteSet* written);
  void forget(std::uint32_t allocation) { mirrors_.erase(allocation); }

 private:
  // A range that a copy made the same on both sides.
  struct Mirror {
    analysis::AddressRange on_device;
    std::uint64_t on_host = 0;
    const Activity* made_by = nullptr;
    bool is_current = true;  // The device has not written it since.
    bool was_read = false, was_overwritten = false;
  };
  struct Site {
    std::set<std::uint64_t> addresses;
    std::uint64_t first_on_device = 0, first_on_host = 0;  // Of its run of copies.
    std::uint64_t kernels = 0;                             // That had run at its latest copy.
    std::uint64_t read = 0, unread = 0;
    bool is_watched = false, is_overwritten = false;
  };

  std::unordered_map<std::uint32_t, std::vector<Mirror>> mirrors_;
  std::unordered_map<const Activity*, Site> sites_;
};

}  // namespace stridescope::runtime
