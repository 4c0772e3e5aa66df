// Which allocation or variable lies at an address. Large objects keep their bounds. Small heap objects may number in
// the millions, so only their origins are kept, by page.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "analysis/cpu/site_table.hpp"
#include "analysis/cpu/trace.hpp"
#include "memory/cpu/access.hpp"
#include "memory/cpu/dense_index.hpp"

namespace stridescope::cpu {

class Objects {
 public:
  // Where objects come from: a declaration or an allocating call, and for a call inside a library, its caller.
  struct Origin {
    std::uint32_t site = 0, caller = 0;
    std::uint32_t alive = 0;  // Objects with bounds.
    bool repeated = false;    // Several were alive at once, so its name does not tell them apart.
    bool has_small = false;
    std::uint64_t largest = 0;
    std::uint64_t fresh_bytes = 0;  // Of its objects, less those that lay where it had one before.
    double zero_page_bytes = 0;     // What was only ever the kernel's page of zeros.
  };

  struct Found {
    std::uint32_t origin = 0;    // 0 for memory that no instrumented code has allocated.
    memory::AddressRange range;  // The answer holds for all of it, until the generation changes.
    bool bounded = false;        // The range is the object.
    bool among_others = false;   // It is a small object in a page with several origins, and has no range.
  };

  void allocate(memory::AddressRange range, std::uint32_t site, std::uint32_t caller, SiteKind kind);
  // Gives the latest allocation, if it is at this address, to the site that it was returned to.
  void rename(std::uint64_t address, std::uint32_t site);
  void free(std::uint64_t address);
  // Windows see only some of the starts and ends of small frames, so each window begins without any.
  void forget_small_locals();
  void note_zero_pages(std::uint64_t address, double share);
  void add_stack(std::uint64_t address_in_it);

  Found find(std::uint64_t address);
  // The stretch around a small object that holds none with bounds, up to 256 MiB.
  memory::AddressRange between_bounded(std::uint64_t address);
  bool is_stack(std::uint64_t address) const;
  const Origin& origin(std::uint32_t number) const { return origins_[number]; }
  std::size_t origins() const { return origins_.size(); }
  std::uint32_t generation() const { return generation_; }

  bool is_latest(std::uint64_t address) const { return address == latest_.base && address != 0; }
  bool has_bounded_at(std::uint64_t address) const { return bounded_.contains(address); }

 private:
  static constexpr unsigned kPageShift = 12, kGrainShift = 4;
  static constexpr std::uint64_t kPageBytes = 1 << kPageShift;

  struct Bounded {
    std::uint64_t bytes;
    std::uint32_t origin;
  };
  struct Page {
    std::uint16_t origin = 0;  // Of all its small objects, unless it has grains.
    bool near_bounded = false;
    std::uint32_t run = 0;
    std::uint32_t checked = 0;  // The generation in which near_bounded was worked out.
    std::unique_ptr<std::array<std::uint16_t, (kPageBytes >> kGrainShift)>> grains;
  };
  using BoundedMap = std::map<std::uint64_t, Bounded>;

  std::uint32_t origin_of(std::uint32_t site, std::uint32_t caller);
  BoundedMap::iterator first_ending_after(std::uint64_t address);
  memory::AddressRange clipped(memory::AddressRange gap, BoundedMap::iterator next) const;
  void remove_overlapping(memory::AddressRange range);
  bool is_near_bounded(Page& page, std::uint64_t address);
  std::uint32_t add_page(std::uint64_t address, std::uint16_t origin);
  void give_grains(Page& page, std::uint64_t address);
  void count_fresh(memory::AddressRange range, std::uint32_t origin);
  void mark_small(memory::AddressRange range, std::uint32_t origin);

  std::vector<Origin> origins_{1};
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> origin_numbers_;
  BoundedMap bounded_;
  memory::DenseIndex page_numbers_{memory::Access::kAddressBits - kPageShift};
  std::vector<Page> pages_{1};
  // Stretches of pages with one origin, so that a walk through a tree's nodes stays in one range.
  std::vector<memory::AddressRange> runs_{1};
  std::map<std::uint64_t, std::uint64_t> stacks_;  // Bottom by top.
  std::vector<memory::AddressRange> spans_{1};     // From each origin's lowest address to its highest.
  std::set<std::uint64_t> small_locals_;
  memory::AddressRange latest_;
  std::uint32_t generation_ = 1;
};

}  // namespace stridescope::cpu
