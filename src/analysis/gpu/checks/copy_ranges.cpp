#include "analysis/gpu/checks/copy_ranges.hpp"

#include "support/bits.hpp"

namespace stridescope::analysis::checks {
namespace {

// For each array. A missing wait shows in the latest copies as well as in the first.
constexpr std::size_t kMostUses = 256;

}  // namespace

void add_ranges(std::vector<CopyRange>& ranges, const engine::Access& access) {
  for (const unsigned lane : SetBits(access.pattern->lanes)) {
    const std::uint64_t address = access.address(lane);
    if (ranges.empty() || ranges.back().end != address) ranges.push_back({access.allocation, address});
    ranges.back().end = address + access.width;
  }
}

void CopyRanges::add(const CopyRange& range, const Copy& copy) {
  std::deque<Use>& uses = uses_[range.allocation];
  if (uses.size() == kMostUses) uses.pop_front();
  uses.push_back({range, copy});
}

void CopyRanges::follow(const engine::Site& site, const Viewpoint& from, const std::optional<Completion>& completion) {
  for (auto& [allocation, uses] : uses_) {
    for (Use& use : uses) {
      if (use.copy.completion || use.waited_at || use.copy.party.thread.thread / warp_width_ != from.warp) continue;
      if (site.is(engine::SiteKind::commit_copies)) {
        ++use.commits;
      } else if (completion) {
        use.copy.completion = completion;
      } else if (!site.pending_groups || use.commits > *site.pending_groups) {
        use.waited_at = from.now;
      }
    }
  }
}

bool CopyRanges::has_ended(const Use& use, const Viewpoint& from, unsigned lane) const {
  if (use.copy.completion) return use.copy.completion->is_known(from.extra, lane);
  if (!use.waited_at) return false;
  const std::uint32_t thread = use.copy.party.thread.thread;
  return thread / warp_width_ == from.warp || *use.waited_at < from.barrier ||
         (from.extra != nullptr &&
          from.extra->covers(lane, {from.block, thread / warp_width_, thread % warp_width_}, *use.waited_at));
}

void CopyRanges::check(const engine::Access& access, const Viewpoint& from, Conflicts& conflicts) const {
  const auto found = uses_.find(access.allocation);
  if (found == uses_.end()) return;
  const std::uint64_t begin = access.base + access.pattern->lowest,
                      end = access.base + access.pattern->highest + access.width;
  for (const Use& use : found->second) {
    if (use.range.end <= begin || end <= use.range.begin) continue;
    if (!use.copy.writes && access.kind == engine::AccessKind::load) continue;
    for (const unsigned lane : SetBits(access.pattern->lanes)) {
      const std::uint64_t address = access.address(lane);
      if (use.range.end <= address || address + access.width <= use.range.begin || has_ended(use, from, lane)) continue;
      add_conflict(conflicts, {use.copy.party,
                               {access.site, {from.block, from.warp * warp_width_ + lane}},
                               Conflict::Reach::warps,
                               use.copy.writes ? Conflict::Cause::missing_wait : Conflict::Cause::unfinished_store,
                               access.allocation,
                               address,
                               1});
    }
  }
}

}  // namespace stridescope::analysis::checks
