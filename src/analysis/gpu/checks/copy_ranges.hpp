// The global memory that a block's asynchronous copies read or write. A copy may do that at any time until it ends, so
// an access that conflicts with it must follow a wait, even in the thread that issued it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "analysis/gpu/checks/conflicts.hpp"

namespace stridescope::analysis::checks {

struct CopyRange {
  const engine::Allocation* allocation = nullptr;
  std::uint64_t begin = 0, end = 0;
};

// Adds the lanes' bytes, joining those that follow each other.
void add_ranges(std::vector<CopyRange>& ranges, const engine::Access& access);

class CopyRanges {
 public:
  struct Copy {
    Party party;
    bool writes = false;
    std::optional<Completion> completion;  // A cp.async has none, unless it is handed to an mbarrier.
  };

  explicit CopyRanges(unsigned warp_width = 32) : warp_width_(warp_width) {}

  bool empty() const { return uses_.empty(); }
  void add(const CopyRange& range, const Copy& copy);
  // For a commit of cp.async, a wait for its groups, or its hand-over to the phase that ends at `completion`.
  void follow(const engine::Site& site, const Viewpoint& from, const std::optional<Completion>& completion);
  void check(const engine::Access& access, const Viewpoint& from, Conflicts& conflicts) const;

 private:
  struct Use {
    CopyRange range;
    Copy copy;
    std::uint32_t commits = 0;  // Since it was issued.
    std::optional<Time> waited_at;
  };

  bool has_ended(const Use& use, const Viewpoint& from, unsigned lane) const;

  unsigned warp_width_;
  std::map<const engine::Allocation*, std::deque<Use>> uses_;
};

}  // namespace stridescope::analysis::checks
