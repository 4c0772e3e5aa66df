// L1 is write-through, and starts each launch empty. A store leaves the sectors that it covers there. On their way to
// L2, a warp's back-to-back stores to one line merge in a small buffer, unless they write the same bytes again.
#include "analysis/gpu/cost/measure/sm_observer.hpp"

#include <algorithm>
#include <utility>

#include "memory/gpu/l2.hpp"

namespace stridescope::analysis {
namespace {

using engine::AccessKind;
using engine::Space;
using memory::LineTouch;

constexpr unsigned kConstantFetchBytes = 64;
constexpr unsigned kMostMergedStores = 3;  // The buffer lets a line go after about this many.
constexpr unsigned kRankShift = 48;
constexpr std::size_t kTouchesWorthWarming = 32, kMostPrefetchedRequests = 64;

// Local memory takes the upper half of the line numbers, which lies above any allocation.
constexpr std::uint32_t kFirstLocalLine = 1U << 31;
constexpr std::uint32_t kLocalLinesPerWarp = 4099;

// A structure of pointers may have any number of parts. Those that one instruction reaches count as one array.
std::uint32_t array_of(const engine::Site& site, const engine::Allocation* allocation) {
  constexpr std::uint32_t kMostSeparateArrays = 256, kLaterArrays = ~0U, kHeap = ~1U;
  if (allocation == nullptr) return 0;
  if (allocation->kind == engine::MemoryKind::heap) return kHeap;
  const bool is_named = site.origin.kind != engine::Origin::Kind::unknown;
  return is_named || allocation->id <= kMostSeparateArrays ? allocation->id : kLaterArrays;
}

}  // namespace

void SmObserver::start(const MeterSetup& setup) {
  setup_ = &setup;
  rows_.clear();
  row_of_site_.assign(setup.kernel->sites.size(), nullptr);
  latest_.assign(setup.kernel->sites.size(), {});
  blocks_ = {};
  started_blocks_ = 0;
  patterns_.forget();
}

std::deque<AccessAccumulator>& SmObserver::rows() {
  for (Latest& latest : latest_) add_to_row(latest);
  return rows_;
}

void SmObserver::begin_quantum(std::uint32_t sm, bool ordered_phase) {
  sm_ = &setup_->sms[sm];
  if (!ordered_phase && sm_->touches >= kTouchesWorthWarming) {
    sm_->l1.warm();
    const std::size_t expected = std::min({sm_->touches, sm_->passed_on.capacity(), kMostPrefetchedRequests});
    for (std::size_t i = 0; i < expected; i += 4) __builtin_prefetch(sm_->passed_on.data() + i, 1);
  }
  if (!ordered_phase) sm_->touches = 0;
  ++sm_->group;
  warp_ = nullptr;
  block_ = nullptr;
}

void SmObserver::block_started(const engine::BlockInfo& /*block*/) {
  ++started_blocks_;
  warp_ = nullptr;
  block_ = nullptr;
}

void SmObserver::barrier(const engine::BlockInfo& /*block*/, std::uint32_t /*site*/, std::uint64_t /*arrived*/,
                         std::uint64_t /*waited*/) {
  ++sm_->group;
  warp_ = nullptr;
  block_ = nullptr;
}

void SmObserver::block_finished(const engine::BlockInfo& block, std::span<const std::uint64_t> warp_instructions) {
  blocks_.add(block, warp_instructions, setup_->block_work);
}

void SmObserver::switch_warp(const engine::WarpInfo& warp) {
  if (warp.block != block_ && !setup_->is_one_wave) ++sm_->group;
  warp_ = &warp;
  block_ = warp.block;
  reader_ = {sm_->group, static_cast<std::uint8_t>(block_->slot * block_->warps + warp.index)};
  ++turn_;
  recent_stores_.fill(~0ULL);
  buffered_from_ = sm_->passed_on.size();
  warp_rank_ = ~(block_->index * 64 + warp.index) & ((1ULL << kRankShift) - 1);
}

AccessAccumulator& SmObserver::find_row(const engine::Access& access) {
  const bool is_vector_load = access.space == Space::constant && !setup_->gpu->constant.serializes &&
                              access.pattern->shape != memory::LanePattern::Shape::uniform;
  const Space space = is_vector_load ? Space::global : access.space;
  const std::uint32_t array = array_of(setup_->kernel->sites[access.site], access.allocation);
  AccessAccumulator*& first = row_of_site_[access.site];
  for (AccessAccumulator** link = &first; *link != nullptr; link = &(*link)->next_of_site) {
    AccessAccumulator& row = **link;
    if (row.array != array || row.space != space || row.kind != access.kind) continue;
    *link = row.next_of_site;
    row.next_of_site = std::exchange(first, &row);
    return row;
  }
  const SiteCode& code = setup_->schedule->sites[access.site];
  AccessAccumulator& row = rows_.emplace_back();
  row.allocation = access.allocation;
  row.array = array;
  row.space = space;
  row.kind = access.kind;
  row.width = access.width;
  row.bypasses_l1 = code.bypasses_l1;
  row.combines_lanes = code.combines_lanes;
  row.exists = space != Space::local || !code.accesses.empty();
  row.site = access.site;
  row.next_of_site = std::exchange(first, &row);
  return row;
}

void SmObserver::add_to_row(Latest& latest) {
  if (latest.repeats == 0) return;
  for (std::size_t i = 0; i < kPatternCounts; ++i) latest.row->on_sm.values[i] += latest.counts[i] * latest.repeats;
  latest.repeats = 0;
}

[[gnu::noinline]] void SmObserver::renew(Latest& latest, const engine::Access& access) {
  add_to_row(latest);
  if (latest.allocation != access.allocation || latest.space != access.space || latest.kind != access.kind ||
      (access.space == Space::constant && !setup_->gpu->constant.serializes)) {
    change_row(latest, access);
  }
  const PatternCost& cost = patterns_.of(*latest.row, access);
  latest.pattern = access.pattern->id;
  latest.rank = std::uint64_t{cost.excess} << kRankShift;
  latest.digest = cost.digest;
  latest.significant_bits = PatternCosts::significant_bits(*latest.row, *access.pattern);
  latest.alignment = access.base & latest.significant_bits;
  latest.within_sector = cost.whole_sectors ? memory::kSectorBytes - 1 : 0;
  latest.has_one_line = cost.footprint.line_count == 1;
  latest.line = cost.footprint.touches[0];
  latest.counts = cost.counts;
  latest.cost = &cost;
  latest.cost_key = cost.key;
}

void SmObserver::change_row(Latest& latest, const engine::Access& access) {
  AccessAccumulator& row = find_row(access);
  latest.row = &row;
  latest.allocation = access.allocation;
  latest.space = access.space;
  latest.kind = access.kind;
  latest.example_rank = row.example_rank;
  latest.to_physical = access.allocation != nullptr ? access.allocation->physical - access.allocation->address : 0;
  latest.path = row.space == Space::local ? Path::local_load : Path::global_load;
  if (row.kind == AccessKind::atomic || row.bypasses_l1) latest.path = Path::past_l1;
  if (row.kind == AccessKind::store) latest.path = Path::store;
  if (row.space == Space::constant) latest.path = Path::constant;
  if (row.space == Space::shared || !row.exists) latest.path = Path::none;
}

// Of equally bad accesses the earliest warp's lowest wins, whichever thread sees it.
[[gnu::noinline]] void SmObserver::keep_example(Latest& latest, const engine::Access& access, std::uint64_t rank) {
  AccessAccumulator& row = *latest.row;
  if (rank == row.example_rank && access.base >= row.example_base) return;
  latest.example_rank = row.example_rank = rank;
  row.allocation = access.allocation;
  row.example_base = access.base;
  row.example = *access.pattern;
}

// The usual access calls nothing but at its end, and so saves no registers.
void SmObserver::access(const engine::Access& access) {
  Latest& latest = latest_[access.site];
  if (access.warp != warp_ || !latest.fits(access) || access.continues ||
      (latest.rank | warp_rank_) >= latest.example_rank) [[unlikely]] {
    return unusual_access(latest, access);
  }
  count(latest, access);
}

[[gnu::noinline]] void SmObserver::unusual_access(Latest& latest, const engine::Access& access) {
  if (access.warp != warp_) switch_warp(*access.warp);
  if (!latest.fits(access)) renew(latest, access);
  if (access.continues) --latest.row->on_sm[Count::requests];
  if (const std::uint64_t rank = latest.rank | warp_rank_; rank >= latest.example_rank) {
    keep_example(latest, access, rank);
  }
  count(latest, access);
}

[[gnu::always_inline]] inline void SmObserver::count(Latest& latest, const engine::Access& access) {
  ++latest.repeats;
  if (latest.path == Path::none) return;
  const std::uint64_t address = access.base + latest.to_physical;
  if (latest.path == Path::global_load) {
    if (repeats_recent_load(latest, address)) return;
    if (latest.has_one_line) return load_one_line(latest, address);
  }
  go_to_caches(latest, access, address);
}

[[gnu::noinline]] void SmObserver::load_one_line(const Latest& latest, std::uint64_t address) {
  ++sm_->touches;
  load(*latest.row,
       {{&latest.line, 1}, static_cast<std::uint32_t>(address / memory::kLineBytes), latest.sector_shift(address)});
}

[[gnu::noinline]] void SmObserver::go_to_caches(Latest& latest, const engine::Access& access, std::uint64_t address) {
  Lines lines{{&latest.line, 1}};
  if (!latest.has_one_line) {
    if (latest.cost->id != latest.pattern || latest.cost->key != latest.cost_key) renew(latest, access);
    lines.touches = latest.cost->footprint.lines();
  }
  lines.first = access.space == Space::local ? first_local_line(access) : address / memory::kLineBytes;
  lines.sector_shift = latest.sector_shift(address);
  AccessAccumulator& row = *latest.row;
  sm_->touches += lines.touches.size();
  // A local array that is read between two stores is being updated in place.
  if (latest.path == Path::local_load) buffered_from_ = sm_->passed_on.size();
  if (latest.path <= Path::local_load) return load(row, lines);
  if (latest.path == Path::store && access.space == Space::global) {
    if (std::ranges::count(recent_stores_, address) != 0) buffered_from_ = sm_->passed_on.size();
    std::shift_right(recent_stores_.begin(), recent_stores_.end(), 1);
    recent_stores_.front() = address;
  }
  if (latest.path == Path::store) return store(row, lines);
  latest.path == Path::constant ? load_constant(row, lines) : pass_on(row, lines);
}

std::uint32_t SmObserver::first_local_line(const engine::Access& access) const {
  const std::uint32_t warp = (block_->sm * setup_->blocks_per_sm + block_->slot) * block_->warps + warp_->index;
  const std::uint32_t lines_per_word = setup_->kernel->warp_width * 4 / memory::kLineBytes;
  return kFirstLocalLine + (warp * kLocalLinesPerWarp + access.base / 4) * lines_per_word;
}

inline bool SmObserver::repeats_recent_load(const Latest& latest, std::uint64_t address) {
  const std::uint64_t place = address & ~std::uint64_t{latest.within_sector};
  RecentLoad& recent = recent_loads_[latest.digest >> 61];
  const bool same = recent.place == place && recent.pattern == latest.digest && recent.turn == turn_;
  if (same && misses_ - recent.misses < setup_->l1_lines / 4) return true;
  recent = {latest.digest, place, turn_, misses_};
  return false;
}

[[gnu::always_inline]] inline void SmObserver::load(AccessAccumulator& row, const Lines& lines) {
  SmCaches& sm = *sm_;
  const memory::Reader reader = reader_;
  bool waits = false, missed = false;
  for (const LineTouch& touch : lines.touches) {
    const std::uint32_t line = lines.line(touch);
    const memory::SectorMask sectors = lines.sectors(touch);
    memory::SectoredLine& entry = sm.l1.touch(line);
    waits |= entry.waits(reader, sectors);
    if (entry.missing(sectors) == 0) continue;
    const memory::SectorMask fetched = entry.missing(memory::widen(sectors, setup_->gpu->l1.fetch_bytes));
    entry.fetch(reader, fetched);
    sm.passed_on.emplace_back(&row, line, fetched);
    missed = true;
    ++misses_;
  }
  if (missed) sm.passed_on.back().ends_request = true;
  if (!missed && !waits) return;
  ++row.on_sm[Count::waiting_requests];
  buffered_from_ = sm.passed_on.size();
}

bool SmObserver::merges_in_write_buffer(std::uint32_t line, memory::SectorMask sectors, unsigned bytes) {
  std::vector<L2Request>& requests = sm_->passed_on;
  const std::size_t held = std::min<std::size_t>(requests.size() - buffered_from_, setup_->gpu->l1.write_buffer_lines);
  for (L2Request& request : std::span(requests).last(held)) {
    if (request.line != line || request.passes == kMostMergedStores) continue;
    request.sectors |= sectors;
    request.bytes = std::min(request.bytes + bytes, memory::kLineBytes);
    ++request.passes;
    return true;
  }
  return false;
}

void SmObserver::store(AccessAccumulator& row, const Lines& lines) {
  const bool may_merge = lines.touches.size() <= setup_->gpu->l1.write_buffer_lines;
  for (const LineTouch& touch : lines.touches) {
    const std::uint32_t line = lines.line(touch);
    if (!row.bypasses_l1 && memory::partial_sectors(lines.sectors(touch), touch.bytes) == 0) {
      sm_->l1.touch(line).valid |= lines.sectors(touch);
      ++misses_;
    }
    if (may_merge && merges_in_write_buffer(line, lines.sectors(touch), touch.bytes)) continue;
    sm_->passed_on.emplace_back(&row, line, lines.sectors(touch), touch.bytes, 1);
  }
}

void SmObserver::pass_on(AccessAccumulator& row, const Lines& lines) {
  for (const LineTouch& touch : lines.touches) {
    sm_->passed_on.emplace_back(&row, lines.line(touch), lines.sectors(touch), touch.bytes, touch.passes,
                                touch.sector_passes);
  }
  sm_->passed_on.back().ends_request = true;
  ++row.on_sm[Count::waiting_requests];
  buffered_from_ = sm_->passed_on.size();
}

void SmObserver::load_constant(AccessAccumulator& row, const Lines& lines) {
  for (const LineTouch& touch : lines.touches) {
    memory::SectoredLine& entry = sm_->constant.touch(lines.line(touch));
    const memory::SectorMask fetched = entry.missing(memory::widen(lines.sectors(touch), kConstantFetchBytes));
    entry.valid |= fetched;
    row.on_sm[Count::l2_requests] += memory::count_sectors(fetched) * memory::kSectorBytes / kConstantFetchBytes;
  }
}

}  // namespace stridescope::analysis
