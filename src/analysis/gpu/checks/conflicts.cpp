#include "analysis/gpu/checks/conflicts.hpp"

#include <algorithm>
#include <optional>

#include "support/bits.hpp"

namespace stridescope::analysis::checks {
namespace {

constexpr unsigned kWidestPart = 32;

unsigned lowest(std::uint64_t bits) { return static_cast<unsigned>(std::countr_zero(bits)); }
unsigned highest(std::uint64_t bits) { return static_cast<unsigned>(std::bit_width(bits)) - 1; }

bool guesses_for(const Role& load, const Role& atomic) {
  return atomic.conditional && (load.guesses || (atomic.is_guessed && (load.may_guess & atomic.operation) != 0));
}

}  // namespace

void add_conflict(Conflicts& conflicts, const Conflict& conflict) {
  const std::uint32_t allocation = conflict.allocation != nullptr ? conflict.allocation->id : 0;
  const auto [found, is_new] =
      conflicts.try_emplace({conflict.later.site, conflict.earlier.site, allocation, conflict.same_value}, conflict);
  if (is_new) return;
  Conflict& known = found->second;
  const std::uint64_t count = known.count + conflict.count;
  // A proxy fence is of no use until the two are ordered.
  const auto rank = [](const Conflict& some) {
    return std::tuple(some.cause != Conflict::Cause::missing_proxy_fence, some.reach, ~some.later.thread.block,
                      some.cause);
  };
  if (rank(known) < rank(conflict)) known = conflict;
  known.count = count;
}

ConflictFinder::ConflictFinder(const engine::Launch& launch, const SiteRoles& facts)
    : launch_(launch),
      facts_(facts),
      warp_width_(launch.kernel->warp_width),
      block_threads_(static_cast<std::uint32_t>(launch.block.count())),
      time_shift_(std::bit_width(launch.grid.count() * block_threads_ + warp_width_)),
      site_shift_(64 - std::bit_width(facts.accesses.size() | 1)),
      thread_mask_(low_bits(time_shift_)),
      time_mask_(low_bits(std::min(32U, site_shift_ - std::min(site_shift_, time_shift_)))) {}

void ConflictFinder::take_up(const AccessLog::Entry& entry, Shadow& shadow) {
  entry_ = &entry;
  roles_ = (entry.allocation != nullptr ? facts_.global_roles : facts_.roles).data();
  role_ = &roles_[entry.site];
  shadow_ = &shadow;
  origin_ = shadow_origin(entry.allocation);
  block_first_ = entry.from.block * block_threads_;
  warp_first_ = block_first_ + std::uint64_t{entry.from.warp} * warp_width_;
  warp_threads_ = std::min(warp_width_, block_threads_ - entry.from.warp * warp_width_);
  // A time too large for its field reads as earlier than it was, which can hide a race but never invents one.
  const std::uint64_t time = std::min<std::uint64_t>(entry.from.now, time_mask_);
  lane_zero_ = std::uint64_t{role_->number} << site_shift_ | time << time_shift_ | warp_first_;
}

void ConflictFinder::check(const engine::AsyncAccess& access, const Viewpoint& from, Shadow& shadow) {
  const AccessLog::Entry entry{.from = from, .site = access.site};
  take_up(entry, shadow);
  const Stamp own = lane_zero_ + access.lane;
  const bool is_write = access.kind != engine::AccessKind::load;
  std::optional<Stamp> known_ordered;
  const auto check_word = [&](Kind kind, std::uint64_t address) {
    const std::uint64_t position = address >> shadow.cell_shift();
    for (unsigned age = Shadow::latest;; ++age) {
      const ShadowRow* row = shadow.find(kind, age, position / kRowCells);
      if (row == nullptr || (row->cells() >> position % kRowCells & 1) == 0) return;
      const Stamp other = row->stamp(position % kRowCells);
      if (known_ordered == other || ordered(other, own)) {
        known_ordered = other;
        continue;
      }
      add_conflict(conflicts_, {{site_of(other), id_of(other)},
                                {access.site, id_of(own)},
                                reach_of(other),
                                is_write ? Conflict::Cause::early_copy : Conflict::Cause::unordered,
                                nullptr,
                                address,
                                1});
    }
  };
  for (const Kind kind : {Kind::write, Kind::strong_write, Kind::read, Kind::strong_read}) {
    if (!shadow.has(kind) || (!is_write && !writes(kind)) ||
        (access.kind == engine::AccessKind::atomic && is_strong(kind)))
      continue;
    for (const engine::SharedPiece& piece : access.pieces) {
      for (const std::uint64_t word : SetBits(piece.words))
        check_word(kind, std::uint64_t{piece.index} * engine::SharedPiece::kBytes + 4 * word);
    }
  }
}

void ConflictFinder::check(const AccessLog& log, const AccessLog::Entry& entry, Shadow& shadow) {
  log_ = &log;
  take_up(entry, shadow);

  const bool regular = entry.offsets == AccessLog::kRegular;
  std::uint64_t alignment = entry.width | entry.base | static_cast<std::uint64_t>(entry.stride) | kWidestPart;
  if (!regular) {
    for (unsigned lane : SetBits(entry.lanes)) alignment |= log.address(entry, lane);
  }
  part_bytes_ = 1U << lowest(alignment);
  part_offset_ = 0;
  shadow.fit(part_bytes_);
  rivals_ = 0;
  for (unsigned kind = 0; kind < kKinds; ++kind)
    rivals_ |= static_cast<unsigned>(may_conflict(static_cast<Kind>(kind))) << kind;
  if (entry.width > kWidestPart && role_->kind == Kind::read) return check_range();
  if (regular && entry.stride == entry.width && entry.width == 1U << shadow.cell_shift()) return check_contiguous();

  const bool lanes_differ =
      entry.from.extra != nullptr && !entry.from.extra->groups.empty() && role_->kind == Kind::read;
  const LaneMask lanes = regular && entry.stride == 0 && !lanes_differ ? witnesses_of_broadcast() : entry.lanes;
  for (; part_offset_ < entry.width; part_offset_ += part_bytes_) check_lanes(lanes);
}

void ConflictFinder::check_contiguous() {
  std::uint64_t position = (entry_->base - origin_) >> shadow_->cell_shift();
  unsigned lane = lowest(entry_->lanes);
  while (lane < memory::kMaxLanes && entry_->lanes >> lane != 0) {
    const unsigned cell = position % kRowCells;
    const auto cells = static_cast<CellMask>(entry_->lanes >> lane << cell);
    if (cells != 0) visit({position / kRowCells, {lane_zero_ + lane - cell, cells, 0}});
    lane += kRowCells - cell;
    position += kRowCells - cell;
  }
}

// The source of a bulk copy, which is all one lane's.
void ConflictFinder::check_range() {
  const std::uint64_t end = (entry_->base + entry_->width - origin_) >> shadow_->cell_shift();
  for (std::uint64_t at = (entry_->base - origin_) >> shadow_->cell_shift(); at < end;
       at += kRowCells - at % kRowCells) {
    const auto cells = static_cast<CellMask>(low_bits(std::min<std::uint64_t>(end - at, kRowCells)) << at % kRowCells);
    visit({at / kRowCells, {lane_zero_ + lowest(entry_->lanes), cells, std::countr_zero(kRowCells)}});
  }
}

void ConflictFinder::check_lanes(LaneMask lanes) {
  const unsigned cell_shift = shadow_->cell_shift();
  const unsigned shift = lowest(part_bytes_) - cell_shift;
  Piece piece;
  for (unsigned lane : SetBits(lanes)) {
    const std::uint64_t position = (log_->address(*entry_, lane) + part_offset_ - origin_) >> cell_shift;
    const Piece next{position / kRowCells, CellSpan::of_thread(lane_zero_ + lane, position % kRowCells, shift)};
    if (next.row == piece.row && next.run.first == piece.run.first && piece.run.cells != 0) {
      piece.run.cells |= next.run.cells;
      continue;
    }
    if (piece.run.cells != 0) visit(piece);
    piece = next;
  }
  if (piece.run.cells != 0) visit(piece);
}

// When all lanes have one address, two of them can stand for the rest.
LaneMask ConflictFinder::witnesses_of_broadcast() {
  const unsigned first = lowest(entry_->lanes), last = highest(entry_->lanes);
  const LaneMask ends = 1ULL << first | 1ULL << last;
  if (role_->kind != Kind::write || ends == entry_->lanes) return ends;
  // Comparing the lanes' values with themselves, one lane further on, settles the usual case at once.
  const std::size_t span = std::size_t{last - first} * entry_->width;
  if (std::memcmp(log_->value(*entry_, first), log_->value(*entry_, first + 1), span) != 0) {
    for (unsigned lane : SetBits(entry_->lanes)) {
      if (std::memcmp(log_->value(*entry_, first), log_->value(*entry_, lane), entry_->width) != 0) {
        return 1ULL << first | 1ULL << lane;
      }
    }
  }
  if (races_with_a_read_.empty() || !races_with_a_read_[role_->number]) {
    add_conflict(conflicts_, {.earlier = {entry_->site, id_of(lane_zero_ + first)},
                              .later = {entry_->site, id_of(lane_zero_ + last)},
                              .allocation = entry_->allocation,
                              .address = entry_->base,
                              .count = static_cast<std::uint64_t>(std::popcount(entry_->lanes & ~ends)),
                              .same_value = true});
  }
  return ends;
}

bool ConflictFinder::may_conflict(Kind kind) const {
  if ((kind != role_->kind && !shadow_->has(kind)) || (!writes(kind) && !writes(role_->kind))) return false;
  if (!is_strong(kind) || !is_strong(role_->kind)) return true;
  if (facts_.passes_volatile_data && (role_->passes_data || kind == Kind::strong_read)) return true;
  return entry_->allocation != nullptr && (facts_.narrow_scopes || role_->payload);
}

void ConflictFinder::visit(const Piece& piece) {
  if (role_->read_only) check_freshness(piece);
  // A store that repeats an unordered store changes nothing that another access could see.
  CellMask repeated = 0;
  bool has_past = false;
  for (unsigned rival : SetBits(rivals_)) {
    const auto kind = static_cast<Kind>(rival);
    for (unsigned age = Shadow::latest;; ++age) {
      const ShadowRow* row = shadow_->find(kind, age, piece.row);
      if (row == nullptr || (row->cells() & piece.run.cells) == 0) break;
      may_have_missed_races_ |= age == Shadow::oldest && entry_->from.extra != nullptr &&
                                !(is_strong(kind) && is_strong(role_->kind)) &&
                                !role_of(row->stamp(lowest(row->cells() & piece.run.cells))).observes;
      has_past = true;
      repeated |= compare(piece, kind, *row, row->cells() & piece.run.cells & ~repeated);
    }
  }
  if (role_->kind == Kind::write) {
    if (has_past) forget(piece.row, piece.run.cells & ~repeated);
    remember_store(piece, repeated);
  } else {
    remember(piece, piece.run.cells);
  }
}

// Reports the unordered accesses of one plane, and returns the cells where the access in hand only repeats a store.
CellMask ConflictFinder::compare(const Piece& piece, Kind kind, const ShadowRow& row, CellMask cells) {
  if (cells == 0 || surely_ordered(row, piece.run, cells)) return 0;
  CellMask repeated = 0;
  for (unsigned cell : SetBits(cells)) {
    const Stamp other = row.stamp(cell);
    if (ordered(other, piece.run.stamp(cell))) continue;
    // The lanes of a warp never race with strong accesses, whatever those hold.
    if (is_strong(kind) && is_strong(role_->kind) && reach_of(other) == Conflict::Reach::lanes) continue;
    ++unordered_pairs_;
    if (excused(piece, cell, other)) continue;
    const bool same_value = kind == Kind::write && stores_same_value(piece, cell);
    if (same_value) repeated |= 1U << cell;
    // A wide access counts once.
    const bool continues = cell % (1U << piece.run.shift) != 0 && (cells >> (cell - 1) & 1) != 0 &&
                           row.stamp(cell - 1) == other && ((repeated >> (cell - 1) & 1) != 0) == same_value;
    if (!continues) report(piece, cell, other, same_value);
  }
  return repeated;
}

bool ConflictFinder::stores_same_value(const Piece& piece, unsigned cell) const {
  // What a racing update stores depends on the schedule, so its values say nothing.
  if (role_->kind != Kind::write || (!races_with_a_read_.empty() && races_with_a_read_[role_->number])) return false;
  return std::memcmp(own_value(piece, cell), shadow_->value(piece.row, cell), 1U << shadow_->cell_shift()) == 0;
}

// The read-only cache may hold what was there before a store, however well the two are ordered.
void ConflictFinder::check_freshness(const Piece& piece) {
  for (const Kind kind : {Kind::write, Kind::strong_write}) {
    const ShadowRow* row = shadow_->find(kind, Shadow::latest, piece.row);
    for (const unsigned cell : SetBits(row == nullptr ? 0 : row->cells() & piece.run.cells)) {
      if (ordered(row->stamp(cell), piece.run.stamp(cell))) report(piece, cell, row->stamp(cell), false);
    }
  }
}

// Of several stores that agree, a reader needs to follow only one.
bool ConflictFinder::follows_one_of_several(const Piece& piece, unsigned cell, const Role& theirs) const {
  const ShadowRow* earlier = shadow_->find(theirs.kind, Shadow::earlier, piece.row);
  if (earlier == nullptr || (earlier->cells() >> cell & 1) == 0) return false;
  const Stamp reader = piece.run.stamp(cell);
  return (entry_->from.own_stores >> theirs.number % 64 & 1) != 0 || ordered(earlier->stamp(cell), reader) ||
         ordered(shadow_->find(theirs.kind, Shadow::latest, piece.row)->stamp(cell), reader);
}

bool ConflictFinder::excused_as_strong(const Piece& piece, unsigned cell, Stamp other) const {
  const Role& own = *role_;
  const Role& theirs = role_of(other);
  if (reach_of(other) == Conflict::Reach::blocks) {
    if (entry_->allocation == nullptr) return true;
    if (own.block_scope || theirs.block_scope) return false;
    if ((own.cluster_scope || theirs.cluster_scope) &&
        launch_.cluster_of(id_of(other).block) != launch_.cluster_of(entry_->from.block))
      return false;
    // Volatile data goes past L1, so it needs only the writer's fence.
    const Knowledge* extra = entry_->from.extra;
    return !own.payload || !theirs.plain_store ||
           (extra != nullptr && extra->unfenced.covers(place_of(other), time_of(other)));
  }
  // An SM keeps volatile accesses in order, so a flag needs no fence there. But data needs a flag or a barrier.
  const Role& reader = writes(own.kind) ? theirs : own;
  const Role& writer = writes(own.kind) ? own : theirs;
  if (!reader.passes_data || writer.is_mbarrier || (!writer.plain_store && !reader.payload) || entry_->from.has_waited)
    return true;
  // Other blocks may be counting too, so no barrier would settle the count.
  if (!writer.plain_store) return entry_->allocation != nullptr;
  if (reader.is_compared && writer.stores_constant) return true;
  if (reader.updates) return false;
  if (&reader == &own) return follows_one_of_several(piece, cell, theirs);
  const ShadowRow* before = shadow_->find(Kind::strong_write, Shadow::latest, piece.row);
  return before != nullptr && (before->cells() >> cell & 1) != 0 && site_of(before->stamp(cell)) == entry_->site &&
         !ordered(before->stamp(cell), piece.run.stamp(cell));
}

bool ConflictFinder::excused(const Piece& piece, unsigned cell, Stamp other) const {
  const Role& own = *role_;
  const Role& theirs = role_of(other);
  // A load is over by the time of any barrier.
  if (!writes(theirs.kind) && reach_of(other) != Conflict::Reach::blocks && time_of(other) < entry_->from.any_barrier)
    return true;
  if (is_strong(own.kind) && is_strong(theirs.kind)) return excused_as_strong(piece, cell, other);
  if (guesses_for(own, theirs) || guesses_for(theirs, own)) return true;
  if (theirs.kind == Kind::strong_write) return has_observed(piece, cell);
  return !writes(own.kind) && theirs.kind == Kind::write && follows_one_of_several(piece, cell, theirs);
}

// A strong read comes after the strong writes whose result it saw, with no fence. So the block that draws the last
// ticket may reset the counter with a plain store.
bool ConflictFinder::has_observed(const Piece& piece, unsigned cell) const {
  return std::ranges::any_of(std::array{Kind::strong_write, Kind::strong_read}, [&](Kind kind) {
    const ShadowRow* row = shadow_->find(kind, Shadow::latest, piece.row);
    if (row == nullptr || (row->cells() >> cell & 1) == 0) return false;
    return role_of(row->stamp(cell)).observes && ordered(row->stamp(cell), piece.run.stamp(cell));
  });
}

void ConflictFinder::report(const Piece& piece, unsigned cell, Stamp other, bool same_value) {
  const Role& theirs = role_of(other);
  const Knowledge* extra = entry_->from.extra;
  auto cause = Conflict::Cause::unordered;
  const Conflict::Reach reach = reach_of(other);
  const bool is_narrow = role_->block_scope || theirs.block_scope || role_->cluster_scope || theirs.cluster_scope;
  if (role_->read_only && ordered(other, piece.run.stamp(cell))) {
    cause = Conflict::Cause::stale_read;
  } else if (reach != Conflict::Reach::blocks && time_of(other) < entry_->from.any_barrier) {
    cause = Conflict::Cause::barrier_flags;
  } else if (reach == Conflict::Reach::blocks && is_strong(role_->kind) && is_strong(theirs.kind) && is_narrow) {
    cause = Conflict::Cause::narrow_scope;
  } else if (extra != nullptr && extra->unfenced.covers(place_of(other), time_of(other))) {
    cause = Conflict::Cause::missing_acquire;
  }
  if (entry_->allocation != nullptr && writes(role_->kind) != writes(theirs.kind)) {
    races_with_a_read_.resize(facts_.accesses.size());
    races_with_a_read_[writes(role_->kind) ? role_->number : theirs.number] = true;
  }
  add_conflict(conflicts_, {.earlier = {site_of(other), id_of(other)},
                            .later = {entry_->site, id_of(piece.run.stamp(cell))},
                            .reach = reach,
                            .cause = cause,
                            .allocation = entry_->allocation,
                            .address = origin_ + ((piece.row * kRowCells + cell) << shadow_->cell_shift()),
                            .count = 1,
                            .same_value = same_value});
}

Conflict::Reach ConflictFinder::reach_of(Stamp other) const {
  if (thread_of(other) - warp_first_ < warp_threads_) return Conflict::Reach::lanes;
  return thread_of(other) - block_first_ < block_threads_ ? Conflict::Reach::warps : Conflict::Reach::blocks;
}

// The access becomes the latest of its kind. Of the two before it, the one that is further from being ordered stays.
void ConflictFinder::remember(const Piece& piece, CellMask cells) {
  ShadowRow& latest = shadow_->at(role_->kind, Shadow::latest, piece.row);
  const CellMask displaced = latest.cells() & cells;
  if (displaced != 0 && !surely_ordered(latest, piece.run, displaced)) {
    ShadowRow& earlier = shadow_->at(role_->kind, Shadow::earlier, piece.row);
    const bool keeps_all = role_->kind != Kind::write && (facts_.orders_some_threads || entry_->from.extra != nullptr);
    CellMask kept = 0;
    for (unsigned cell : SetBits(displaced)) {
      const Stamp own = piece.run.stamp(cell);
      const Distance apart = distance(latest.stamp(cell), own);
      const bool is_free = (earlier.cells() >> cell & 1) == 0;
      if (apart == Distance::ordered) continue;
      const bool is_kept = is_free || apart >= distance(earlier.stamp(cell), own);
      kept |= CellMask{is_kept} << cell;
      if (keeps_all && !is_free) remember_further(piece, cell, (is_kept ? earlier : latest).stamp(cell));
    }
    if (kept != 0) earlier.copy(latest, kept, shadow_->arena());
  }
  latest.assign({piece.run.first, cells, piece.run.shift}, shadow_->arena());
}

// It takes the first place that is free, or that holds an access which a later one stands for.
void ConflictFinder::remember_further(const Piece& piece, unsigned cell, Stamp other) {
  const Stamp own = piece.run.stamp(cell);
  const ShadowRow* const last = shadow_->find(role_->kind, Shadow::oldest, piece.row);
  if ((last != nullptr && (last->cells() >> cell & 1) != 0) || distance(other, own) == Distance::ordered) return;
  for (unsigned age = Shadow::further;; ++age) {
    ShadowRow& row = shadow_->at(role_->kind, age, piece.row);
    if ((row.cells() >> cell & 1) == 0 || thread_of(row.stamp(cell)) == thread_of(other) ||
        distance(row.stamp(cell), own) == Distance::ordered)
      return row.assign(CellSpan::of_thread(other, cell, 0), shadow_->arena());
  }
}

// Whatever follows a store follows the accesses before it too, or else a race has been reported.
void ConflictFinder::forget(std::uint64_t row, CellMask cells) {
  for (unsigned rival : SetBits(rivals_)) {
    for (unsigned age = Shadow::latest;; ++age) {
      ShadowRow* const past = shadow_->find(static_cast<Kind>(rival), age, row);
      if (past == nullptr || (past->cells() & cells) == 0) break;
      past->erase(cells);
    }
  }
}

void ConflictFinder::remember_store(const Piece& piece, CellMask repeated) {
  if (repeated != 0) remember(piece, repeated);
  const CellMask fresh = piece.run.cells & ~repeated;
  if (fresh == 0) return;
  shadow_->at(Kind::write, Shadow::latest, piece.row)
      .assign({piece.run.first, fresh, piece.run.shift}, shadow_->arena());

  const unsigned cell_shift = shadow_->cell_shift(), first = lowest(fresh), count = highest(fresh) - first + 1;
  if (fresh >> first == low_bits(count) && part_bytes_ == entry_->width) {
    std::memcpy(shadow_->value(piece.row, first), own_value(piece, first), count << cell_shift);
    return;
  }
  for (unsigned cell : SetBits(fresh)) {
    std::memcpy(shadow_->value(piece.row, cell), own_value(piece, cell), 1U << cell_shift);
  }
}

// Settles a whole row without looking at its cells, where the same threads or an earlier phase of the block made it.
bool ConflictFinder::surely_ordered(const ShadowRow& row, const CellSpan& run, CellMask cells) const {
  if (!row.is_run()) return false;
  const CellSpan other = row.run();
  if (other.shift == run.shift && thread_of(other.first - run.first) == 0) return true;
  const Stamp first = other.stamp(lowest(cells)), last = other.stamp(highest(cells));
  const auto lies_within = [&](std::uint64_t start, std::uint64_t threads) {
    return thread_of(first) - start < threads && thread_of(last) - start < threads;
  };
  return (time_of(last) < entry_->from.barrier && lies_within(block_first_, block_threads_)) ||
         (time_of(last) < entry_->from.warp_barrier && lies_within(warp_first_, warp_threads_));
}

ConflictFinder::Distance ConflictFinder::distance(Stamp other, Stamp own) const {
  const std::uint64_t thread = thread_of(other);
  if (thread - block_first_ >= block_threads_) return Distance::device;
  if (time_of(other) < entry_->from.barrier || thread == thread_of(own)) return Distance::ordered;
  if (thread - warp_first_ >= warp_threads_) return Distance::block;
  return time_of(other) < entry_->from.warp_barrier ? Distance::ordered : Distance::warp;
}

bool ConflictFinder::ordered(Stamp other, Stamp own) const {
  const Distance apart = distance(other, own);
  if (apart == Distance::ordered) return true;
  if (apart == Distance::warp && warp_width_ >= kLockStepWidth && site_of(other) != entry_->site) return true;
  const Knowledge* extra = entry_->from.extra;
  return extra != nullptr && extra->covers(lane_of(own), place_of(other), time_of(other));
}

const std::byte* ConflictFinder::own_value(const Piece& piece, unsigned cell) const {
  const unsigned within = cell % (1U << piece.run.shift) << shadow_->cell_shift();
  return log_->value(*entry_, lane_of(piece.run.stamp(cell))) + part_offset_ + within;
}

engine::ThreadId ConflictFinder::id_of(Stamp stamp) const {
  return {thread_of(stamp) / block_threads_, static_cast<std::uint32_t>(thread_of(stamp) % block_threads_)};
}

Thread ConflictFinder::place_of(Stamp stamp) const {
  const engine::ThreadId id = id_of(stamp);
  return {id.block, id.thread / warp_width_, id.thread % warp_width_};
}

}  // namespace stridescope::analysis::checks
