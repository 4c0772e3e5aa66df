#include "analysis/gpu/checks/async_uses.hpp"

#include <algorithm>
#include <bit>

namespace stridescope::analysis::checks {
namespace {

using Cause = Conflict::Cause;

void report(const Party& earlier, const Party& later, Cause cause, std::uint32_t part, std::uint64_t words,
            Conflicts& conflicts) {
  const auto reach = earlier.thread.block == later.thread.block ? Conflict::Reach::warps : Conflict::Reach::blocks;
  const std::uint64_t address = std::uint64_t{part} * engine::SharedPiece::kBytes + 4ULL * std::countr_zero(words);
  add_conflict(conflicts, {earlier, later, reach, cause, nullptr, address, 1});
}

// Takes words away from the entries that `applies` picks, and drops those that have none left.
template <class Entry>
void supersede(std::vector<Entry>& entries, std::uint64_t words, auto applies) {
  for (Entry& entry : entries) entry.words &= applies(entry) ? ~words : ~0ULL;
  std::erase_if(entries, [](const Entry& entry) { return entry.words == 0; });
}

constexpr auto kAll = [](const auto&) { return true; };

}  // namespace

AsyncUses::Part& AsyncUses::part_at(const engine::SharedPiece& piece) {
  if (piece.index >= parts_.size()) parts_.resize(piece.index + 1);
  return parts_[piece.index];
}

void AsyncUses::check(Pieces pieces, bool is_write, const Visitor& visitor, Conflicts& conflicts) const {
  Completion known;
  const auto check_uses = [&](const std::vector<Use>& uses, const engine::SharedPiece& piece) {
    for (const auto& [words, work] : uses) {
      if ((words & piece.words) == 0 || work.end == known) continue;
      if (work.end.is_known(visitor.knowledge, visitor.lane)) {
        known = work.end;
        continue;
      }
      // Bytes that nothing expected tell of a short count only to a thread that has waited for the phase before.
      const bool has_waited = work.end.count != 0 &&
                              Completion{work.end.agent, work.end.count - 1}.is_known(visitor.knowledge, visitor.lane);
      report(work.party, visitor.party,
             work.cause == Cause::short_byte_count && !has_waited ? Cause::missing_phase : work.cause, piece.index,
             words & piece.words, conflicts);
    }
  };
  for (const engine::SharedPiece& piece : pieces) {
    if (piece.index >= parts_.size()) continue;
    check_uses(parts_[piece.index].writes, piece);
    if (is_write) check_uses(parts_[piece.index].reads, piece);
  }
}

void AsyncUses::add_write(Pieces pieces, const Work& work) {
  for (const engine::SharedPiece& piece : pieces) {
    Part& part = part_at(piece);
    supersede(part.writes, piece.words, kAll);
    supersede(part.reads, piece.words, kAll);
    supersede(part.unfenced, piece.words, kAll);
    if (part.writes.empty() || part.writes.back().work.end != work.end) part.writes.push_back({0, work});
    part.writes.back().words |= piece.words;
  }
}

void AsyncUses::add_read(Pieces pieces, const Work& work) {
  for (const engine::SharedPiece& piece : pieces) {
    std::vector<Use>& reads = part_at(piece).reads;
    const auto same = std::ranges::find_if(reads, [&](const Use& use) { return use.work.end == work.end; });
    (same == reads.end() ? reads.emplace_back(Use{0, work}) : *same).words |= piece.words;
    supersede(reads, piece.words, [&](const Use& use) {
      return use.work.end.agent == work.end.agent && use.work.end.count < work.end.count;
    });
  }
}

void AsyncUses::note_store(Pieces pieces, const Party& party, const Viewpoint& from) {
  for (const engine::SharedPiece& piece : pieces) {
    std::vector<Store>& stores = part_at(piece).unfenced;
    supersede(stores, piece.words, kAll);
    if (stores.empty() || stores.back().warp != from.warp || stores.back().time != from.now)
      stores.push_back({0, party, from.warp, from.now});
    stores.back().words |= piece.words;
  }
}

void AsyncUses::proxy_fence(const Viewpoint& from, unsigned lane, unsigned warp_width) {
  const auto is_served = [&](const Store& store) {
    return store.warp == from.warp || store.time < from.barrier ||
           (from.extra != nullptr &&
            from.extra->covers(lane, {from.block, store.warp, store.party.thread.thread % warp_width}, store.time));
  };
  for (Part& part : parts_) std::erase_if(part.unfenced, is_served);
}

void AsyncUses::check_fenced(Pieces pieces, const Party& reader, Conflicts& conflicts) const {
  for (const engine::SharedPiece& piece : pieces) {
    if (piece.index >= parts_.size()) continue;
    for (const Store& store : parts_[piece.index].unfenced) {
      if ((store.words & piece.words) != 0)
        report(store.party, reader, Cause::missing_proxy_fence, piece.index, store.words & piece.words, conflicts);
    }
  }
}

}  // namespace stridescope::analysis::checks
