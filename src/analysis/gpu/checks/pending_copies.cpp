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

void PendingCopies::check_word(std::uint64_t address, const Party& party, std::uint64_t block,
                               Conflicts& conflicts) const {
  if (address / 4 >= words_.size() || words_[address / 4].site == Writer::kNone) return;
  const Writer& writer = words_[address / 4];
  add_conflict(conflicts, {{writer.site, {block, writer.thread}},
                           party,
                           Conflict::Reach::warps,
                           Conflict::Cause::missing_wait,
                           nullptr,
                           address,
                           1});
}

void PendingCopies::check(const engine::Access& read, unsigned warp_width, Conflicts& conflicts) const {
  if (words_.empty()) return;
  const std::uint64_t block = read.warp->block->index, owner = read.owner != nullptr ? read.owner->index : block;
  for (const unsigned lane : SetBits(read.pattern->lanes)) {
    const Party reader{read.site, {block, read.warp->index * warp_width + lane}};
    for (unsigned byte = 0; byte < read.width; byte += 4)
      check_word(read.address(lane) + byte, reader, owner, conflicts);
  }
}

void PendingCopies::check(const engine::AsyncAccess& access, unsigned warp_width, Conflicts& conflicts) const {
  if (std::ranges::all_of(warps_, [](const Warp& warp) { return warp.copies.empty(); })) return;
  const Party party{access.site, {access.warp->block->index, access.warp->index * warp_width + access.lane}};
  for (const engine::SharedPiece& piece : access.pieces) {
    for (const std::uint64_t word : SetBits(piece.words))
      check_word(std::uint64_t{piece.index} * engine::SharedPiece::kBytes + 4 * word, party, access.owner->index,
                 conflicts);
  }
}

}  // namespace stridescope::analysis::checks
