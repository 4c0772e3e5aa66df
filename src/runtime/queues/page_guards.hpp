// Pages of the host's memory that are protected so that an access to them can be seen. Signal handlers use this too.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analysis/gpu/ordering/byte_set.hpp"

namespace stridescope::runtime {

using analysis::AddressRange;

// The pages that a range reaches, and those that lie wholly in it.
AddressRange pages_around(AddressRange range);
AddressRange pages_within(AddressRange range);
enum class Protection : std::uint8_t { none, read_only, no_access };
bool protect(AddressRange pages, Protection protection);

class PageGuards {
 public:
  struct Guard {
    AddressRange pages;
    std::uint32_t owner = 0;  // An allocation's id, or 0 for ordinary memory.
  };

  // Replaces an owner's guards. The lists hold whole pages, and may overlap.
  void set(std::uint32_t owner, std::vector<AddressRange> no_access, std::vector<AddressRange> read_only);
  // The first guard in a range. Some of its pages may have been opened since it was set.
  std::optional<Guard> find(AddressRange range) const;
  // Changes whenever guards come or go.
  std::uint64_t generation() const { return generation_; }

  // A tripwire only tells whether its pages were touched. It takes no lock and no memory, so it may lie on memory that
  // the program is free to give back to malloc.
  bool add_tripwire(AddressRange pages, const void* key);
  // Removes the key's and all in the range. Returns whether the key had one there that nothing had touched.
  bool remove_tripwire(AddressRange range, const void* key);
  bool has_tripwire(const void* key) const;
  // Returns whether there was one in the range.
  bool trip(AddressRange range);

 private:
  class Lock;
  struct Tripwire {
    AddressRange pages;
    const void* key = nullptr;
    std::atomic<bool> is_set = false;
  };

  mutable std::atomic_flag locked_;
  std::map<std::uint64_t, Guard> guards_;  // By their end.
  std::map<std::uint32_t, std::vector<AddressRange>> owned_;
  std::atomic<std::uint64_t> generation_ = 1;
  std::array<Tripwire, 48> tripwires_;
};

}  // namespace stridescope::runtime
