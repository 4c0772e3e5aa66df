#include "analysis/gpu/checks/pending_copies.hpp"

#include <algorithm>

#include "support/bits.hpp"

namespace stridescope::analysis::checks {

void PendingCopies::clear() {
  warps_.clear();
  words_.clear();
}

void PendingCopies::mark(const engine::Access& store, std::uint32_t site, std::uint32_t first_thread) {
  for (const unsigned lane : SetBits(store.pattern->lanes)) {
    const std::uint64_t first = store.address(lane) / 4, count = store.width / 4;
    if (first + count > words_.size()) words_.resize(first + count);
    std::fill_n(&words_[first], count, Writer{site, first_thread + lane});
  }
}

void PendingCopies::start(const engine::Access& store, unsigned warp_width) {
  warps_.resize(store.warp->block->warps);
  Warp& warp = warps_[store.warp->index];
  const std::size_t bytes = std::bit_width(store.pattern->lanes) * store.width;
  warp.copies.push_back({store, *store.pattern, {store.stored, store.stored + bytes}, warp.groups});
  mark(store, store.site, store.warp->index * warp_width);
}

void PendingCopies::follow(const engine::WarpInfo& info, const engine::Site& site,
                           const std::function<void(const engine::Access&)>& complete) {
  if (warps_.empty()) return;
  Warp& warp = warps_[info.index];
  if (site.is(engine::SiteKind::commit_copies)) {
    ++warp.groups;
    return;
  }
  for (; !warp.copies.empty(); warp.copies.pop_front()) {
    Copy& copy = warp.copies.front();
    if (site.pending_groups && copy.group + *site.pending_groups >= warp.groups) break;
    copy.store.pattern = &copy.pattern;
    copy.store.stored = copy.values.data();
    mark(copy.store, Writer::kNone, 0);
    complete(copy.store);
  }
}

void PendingCopies::check(const engine::Access& read, unsigned warp_width, Conflicts& conflicts) const {
  if (words_.empty()) return;
  const std::uint64_t block = read.warp->block->index;
  for (const unsigned lane : SetBits(read.pattern->lanes)) {
    const std::uint64_t address = read.address(lane);
    if (address / 4 >= words_.size() || words_[address / 4].site == Writer::kNone) continue;
    const Writer& writer = words_[address / 4];
    add_conflict(conflicts, {.earlier = {writer.site, {block, writer.thread}},
                             .later = {read.site, {block, read.warp->index * warp_width + lane}},
                             .reach = Conflict::Reach::warps,
                             .cause = Conflict::Cause::unawaited,
                             .address = address,
                             .count = 1});
  }
}

}  // namespace stridescope::analysis::checks
