// Compares logged accesses with the earlier ones in a shadow, and keeps the pairs that nothing orders.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>

#include "analysis/gpu/checks/access_log.hpp"
#include "analysis/gpu/checks/shadow.hpp"
#include "engine/launch.hpp"
#include "profile/faults.hpp"

namespace stridescope::analysis::checks {

struct Party {
  std::uint32_t site = 0;
  engine::ThreadId thread;
};

// All the conflicts between two instructions in one array, with an example.
struct Conflict {
  using Cause = profile::RaceCause;
  using Reach = profile::Reach;

  Party earlier, later;
  Reach reach = Reach::lanes;
  Cause cause = Cause::unordered;
  const engine::Allocation* allocation = nullptr;  // Null in shared memory.
  std::uint64_t address = 0;
  std::uint64_t count = 0;
  bool same_value = false;  // Two stores that agree, which is harmless.
};

// By the later site, the earlier site, the allocation's id and whether the values agree.
using Conflicts = std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, bool>, Conflict>;

// Keeps the example that reaches furthest, which shows what it takes to order them all. Among equals it keeps the one
// from the lowest block, which does not depend on which host thread found it.
void add_conflict(Conflicts& conflicts, const Conflict& conflict);

// The address that cell 0 of an allocation's shadow stands for.
inline std::uint64_t shadow_origin(const engine::Allocation* allocation) {
  return allocation == nullptr ? 0 : allocation->address & ~std::uint64_t{511};
}

class ConflictFinder {
 public:
  ConflictFinder(const engine::Launch& launch, const SiteRoles& facts);

  void check(const AccessLog& log, const AccessLog::Entry& entry, Shadow& shadow);
  // Compares an asynchronous access with the earlier ones in a shadow of shared memory, and leaves that as it is.
  void check(const engine::AsyncAccess& access, const Viewpoint& from, Shadow& shadow);

  const Conflicts& conflicts() const { return conflicts_; }
  // Grows whenever two accesses were found unordered, even if harmlessly.
  std::uint64_t unordered_pairs() const { return unordered_pairs_; }
  // Whether an access met a cell that more threads had used than it has room for.
  bool may_have_missed_races() const { return may_have_missed_races_; }

 private:
  // The part of one logged access that lies in one row.
  struct Piece {
    std::uint64_t row = 0;
    CellSpan run;
  };
  enum class Distance : std::uint8_t { ordered, warp, block, device };

  void take_up(const AccessLog::Entry& entry, Shadow& shadow);
  void check_contiguous();
  void check_range();
  void check_lanes(LaneMask lanes);
  LaneMask witnesses_of_broadcast();
  void visit(const Piece& piece);
  CellMask compare(const Piece& piece, Kind kind, const ShadowRow& row, CellMask cells);
  bool may_conflict(Kind kind) const;
  bool excused(const Piece& piece, unsigned cell, Stamp other) const;
  bool excused_as_strong(const Piece& piece, unsigned cell, Stamp other) const;
  bool follows_one_of_several(const Piece& piece, unsigned cell, const Role& theirs) const;
  void check_freshness(const Piece& piece);
  bool has_observed(const Piece& piece, unsigned cell) const;
  bool stores_same_value(const Piece& piece, unsigned cell) const;
  void report(const Piece& piece, unsigned cell, Stamp other, bool same_value);
  Conflict::Reach reach_of(Stamp other) const;
  void remember(const Piece& piece, CellMask cells);
  void remember_further(const Piece& piece, unsigned cell, Stamp other);
  void forget(std::uint64_t row, CellMask cells);
  void remember_store(const Piece& piece, CellMask repeated);

  bool surely_ordered(const ShadowRow& row, const CellSpan& run, CellMask cells) const;
  Distance distance(Stamp other, Stamp own) const;
  bool ordered(Stamp other, Stamp own) const;
  const std::byte* own_value(const Piece& piece, unsigned cell) const;

  std::uint64_t thread_of(Stamp stamp) const { return stamp & thread_mask_; }
  unsigned lane_of(Stamp own) const { return static_cast<unsigned>(own - lane_zero_); }
  Time time_of(Stamp stamp) const { return static_cast<Time>(stamp >> time_shift_ & time_mask_); }
  std::uint32_t site_of(Stamp stamp) const { return facts_.accesses[stamp >> site_shift_]; }
  const Role& role_of(Stamp stamp) const { return roles_[site_of(stamp)]; }
  engine::ThreadId id_of(Stamp stamp) const;
  Thread place_of(Stamp stamp) const;

  const engine::Launch& launch_;
  const SiteRoles& facts_;
  std::uint32_t warp_width_, block_threads_;
  unsigned time_shift_, site_shift_;
  std::uint64_t thread_mask_, time_mask_;

  // The access in hand.
  const AccessLog* log_ = nullptr;
  const AccessLog::Entry* entry_ = nullptr;
  const Role *roles_ = nullptr, *role_ = nullptr;
  Shadow* shadow_ = nullptr;
  std::uint64_t origin_ = 0;
  unsigned part_bytes_ = 0;  // What each lane covers in one step: all its bytes, if they are aligned.
  unsigned part_offset_ = 0;
  unsigned rivals_ = 0;  // A bit for each Kind that it may conflict with.
  Stamp lane_zero_ = 0;
  std::uint64_t block_first_ = 0, warp_first_ = 0;  // Numbers of threads in the grid.
  std::uint32_t warp_threads_ = 0;

  Conflicts conflicts_;
  std::vector<bool> races_with_a_read_;  // By Role::number; empty until there is such a store.
  std::uint64_t unordered_pairs_ = 0;
  bool may_have_missed_races_ = false;
};

}  // namespace stridescope::analysis::checks
