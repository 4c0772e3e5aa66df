// Everything that an L1 miss meets: the TLBs, the prefetcher, and the private and shared caches behind L1. Misses go
// through one structure at a time, a few hundred together, so that each loop is short and has no branch to mispredict.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <span>
#include <unordered_set>
#include <vector>

#include "device/cpu.hpp"
#include "memory/cpu/blocks.hpp"
#include "memory/cpu/miss_batch.hpp"
#include "memory/cpu/prefetcher.hpp"
#include "memory/cpu/tag_cache.hpp"

namespace stridescope::memory {

class OuterLevels {
 public:
  OuterLevels(const device::Cpu& cpu, MissObserver observer);

  void add_core();

  // Tells the observer what became of each miss, and fills in the batch's recalls.
  void serve(MissBatch& batch);

  // Notes that the core uses the line, and gives what is known of the line's block.
  Blocks::Block& share(std::uint64_t line, unsigned core);

  // The TLBs will use huge pages for the whole ones that lie in the range.
  void use_huge_pages(AddressRange range);

 private:
  static constexpr std::size_t kMostLevels = 2, kTogether = Prefetcher::kMostAtOnce;

  // Between levels, a request's tag and victim are the ids of lines, or 0 once a level has had the one or kept the
  // other.
  using Request = TagCache::Request;
  using Requests = std::span<Request>;

  struct Level {
    SetIndex sets;
    unsigned shift;  // From L1's lines to this level's.
    device::Inclusion inclusion;
    bool random;
    bool by_block;  // A block's first set gives those of all its lines.
  };
  struct Tlb {
    SetIndex sets;
    TagCache pages;
  };
  // What one core has done to a block.
  struct Visits {
    std::uint64_t seen;  // A bit for each line.
    Prefetcher::Region region;
  };
  struct Core {
    std::uint32_t index;
    Prefetcher prefetcher;
    std::vector<Tlb> tlbs;
    std::array<TagCache*, kMostLevels> caches{};
    std::vector<TagCache::Tag> last_pages;  // Of each set of the first TLB.
    ZeroedArray<Visits> visits{1024};
  };
  // Misses that go through together.
  struct Group {
    Core& core;
    std::span<const std::uint64_t> lines;
    const MissTag* tags;
    const std::uint64_t* victims;
    Outcome* outcomes;
  };

  [[gnu::noinline]] std::uint32_t add_block(std::uint64_t line);
  std::uint32_t id_of(std::uint64_t line);
  std::uint32_t set_of(const Level& level, std::uint64_t line) const;
  void place(std::size_t level, Requests requests) const;

  bool serve(MissBatch& batch, Core& core, std::size_t begin, std::size_t end);
  void repeat(MissBatch& batch, Core& core, const MissBatch::Stretch& stretch);
  void report(const MissBatch& batch, const Core& core, std::size_t begin, std::size_t end, std::uint64_t times) const;

  Requests admit(const Group& group);
  Requests pages_to_translate(const Group& group, const auto& page_of);
  void translate(const Group& group);
  Requests look_up(const Group& group, std::size_t level, Requests requests);
  Requests exchange(const Group& group, std::size_t level, Requests requests);
  void recall(const Group& group, std::size_t level, Requests requests, std::vector<Recall>& recalls);
  void remove_from_other_cores(const Core& core, std::uint32_t id);
  void remove(TagCache& cache, std::size_t level, std::uint32_t id);

  device::Cpu cpu_;
  MissObserver observer_;
  unsigned line_shift_, page_shift_, huge_shift_;  // The last two from lines.
  std::unordered_set<std::uint64_t> huge_pages_;
  PagePlacement placement_;
  Blocks blocks_;
  std::vector<Level> levels_;
  std::array<std::deque<TagCache>, kMostLevels> caches_;  // Each level's instances.
  std::deque<Core> cores_;

  std::array<Request, kTogether> requests_{}, others_{};
  Prefetcher::Evidence evidence_{};
  std::vector<Outcome> outcomes_, last_outcomes_;
};

}  // namespace stridescope::memory
