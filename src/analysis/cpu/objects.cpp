#include "analysis/cpu/objects.hpp"

#include <algorithm>
#include <utility>

namespace stridescope::cpu {

using memory::AddressRange;

std::uint32_t Objects::origin_of(std::uint32_t site, std::uint32_t caller) {
  const auto [entry, fresh] = origin_numbers_.try_emplace({site, caller}, origins_.size());
  if (fresh) origins_.push_back({site, caller});
  return entry->second;
}

Objects::BoundedMap::iterator Objects::first_ending_after(std::uint64_t address) {
  const auto next = bounded_.upper_bound(address);
  if (next == bounded_.begin()) return next;
  const auto previous = std::prev(next);
  return address - previous->first < previous->second.bytes ? previous : next;
}

// Code that is not instrumented frees memory unseen, and an exception skips the end of a frame.
void Objects::remove_overlapping(AddressRange range) {
  auto object = first_ending_after(range.base);
  while (object != bounded_.end() && object->first < range.base + range.bytes) {
    --origins_[object->second.origin].alive;
    object = bounded_.erase(object);
    ++generation_;
  }
}

bool Objects::is_near_bounded(Page& page, std::uint64_t address) {
  if (std::exchange(page.checked, generation_) != generation_) {
    const std::uint64_t start = address & -kPageBytes;
    const auto object = first_ending_after(start);
    page.near_bounded = object != bounded_.end() && object->first < start + kPageBytes;
  }
  return page.near_bounded;
}

std::uint32_t Objects::add_page(std::uint64_t address, std::uint16_t origin) {
  const std::uint64_t start = address & -kPageBytes;
  const Page& before = pages_[page_numbers_.find((address >> kPageShift) - 1)];
  std::uint32_t run = before.run;
  if (before.origin != origin || runs_[run].base + runs_[run].bytes != start) {
    run = runs_.size();
    runs_.push_back({start, 0});
  }
  runs_[run].bytes += kPageBytes;
  pages_.push_back({.origin = origin, .run = run});
  return page_numbers_.add(address >> kPageShift);
}

// The page's run keeps its longer side.
void Objects::give_grains(Page& page, std::uint64_t address) {
  page.grains = std::make_unique<decltype(page.grains)::element_type>();
  page.grains->fill(page.origin);
  AddressRange& run = runs_[page.run];
  if (!run.contains(address)) return;
  generation_ += run.bytes > kPageBytes;
  const std::uint64_t start = address & -kPageBytes, end = start + kPageBytes;
  const AddressRange below{run.base, start - run.base}, above{end, run.base + run.bytes - end};
  run = below.bytes >= above.bytes ? below : above;
}

void Objects::mark_small(AddressRange range, std::uint32_t origin) {
  const auto mark = static_cast<std::uint16_t>(origin <= UINT16_MAX ? origin : 0);
  const std::uint64_t end = range.base + range.bytes;
  for (std::uint64_t address = range.base; address < end; address = (address | (kPageBytes - 1)) + 1) {
    std::uint32_t number = page_numbers_.find(address >> kPageShift);
    if (number == 0) number = add_page(address, mark);
    Page& page = pages_[number];
    if (is_near_bounded(page, address)) remove_overlapping(range);
    if (!page.grains && page.origin == mark) continue;
    if (!page.grains) give_grains(page, address);
    const std::uint64_t last = std::min(end - 1, address | (kPageBytes - 1));
    std::fill(page.grains->begin() + (address % kPageBytes >> kGrainShift),
              page.grains->begin() + (last % kPageBytes >> kGrainShift) + 1, mark);
  }
}

// An upper bound: an origin's objects cover no more than their sizes together, nor than the stretch that they span.
void Objects::count_fresh(AddressRange range, std::uint32_t origin) {
  constexpr std::uint64_t kBlockOverhead = 16;
  spans_.resize(origins_.size());
  AddressRange& span = spans_[origin];
  const std::uint64_t start = span.bytes == 0 ? range.base : std::min(span.base, range.base);
  span = {start, std::max(span.base + span.bytes, range.base + range.bytes) - start};
  std::uint64_t& fresh = origins_[origin].fresh_bytes;
  fresh = std::min(fresh + range.bytes + kBlockOverhead, span.bytes);
}

void Objects::allocate(AddressRange range, std::uint32_t site, std::uint32_t caller, SiteKind kind) {
  const bool on_heap = kind == SiteKind::heap, is_local = kind == SiteKind::stack;
  // A failed allocation gives null or -1.
  if (range.base == 0 || range.bytes == 0 ||
      (range.base | range.bytes | (range.base + range.bytes)) >> memory::Access::kAddressBits)
    return;
  const std::uint32_t number = origin_of(site, caller);
  count_fresh(range, number);
  if (on_heap) latest_ = range;
  if (is_local && range.bytes < kSmallestLastingLocal) small_locals_.insert(range.base);
  if (on_heap && range.bytes < kSmallestBounded) {
    origins_[number].has_small = true;
    return mark_small(range, number);
  }

  remove_overlapping(range);
  bounded_[range.base] = {range.bytes, number};
  ++generation_;
  Origin& origin = origins_[number];
  origin.repeated |= ++origin.alive > 1 && on_heap;
  origin.largest = std::max(origin.largest, range.bytes);
}

void Objects::rename(std::uint64_t address, std::uint32_t site) {
  if (is_latest(address)) allocate(latest_, site, 0, SiteKind::heap);
}

void Objects::free(std::uint64_t address) {
  if (is_latest(address)) latest_ = {};
  if (has_bounded_at(address)) remove_overlapping({address, 1});
}

void Objects::forget_small_locals() {
  for (const std::uint64_t address : std::exchange(small_locals_, {})) {
    const auto local = bounded_.find(address);
    if (local != bounded_.end() && local->second.bytes < kSmallestLastingLocal) free(address);
  }
}

void Objects::note_zero_pages(std::uint64_t address, double share) {
  const auto object = bounded_.find(address);
  if (object != bounded_.end())
    origins_[object->second.origin].zero_page_bytes += share * static_cast<double>(object->second.bytes);
}

void Objects::add_stack(std::uint64_t address_in_it) {
  constexpr std::uint64_t kAbove = 64 << 10, kBelow = 8 << 20;
  if (address_in_it > kBelow) stacks_[address_in_it + kAbove] = address_in_it - kBelow;
}

bool Objects::is_stack(std::uint64_t address) const {
  const auto stack = stacks_.lower_bound(address);
  return stack != stacks_.end() && address >= stack->second;
}

// To what lies between the object and the one before it.
AddressRange Objects::clipped(AddressRange gap, BoundedMap::iterator next) const {
  std::uint64_t end = gap.base + gap.bytes;
  if (next != bounded_.end()) end = std::min(end, next->first);
  if (next != bounded_.begin()) gap.base = std::max(gap.base, std::prev(next)->first + std::prev(next)->second.bytes);
  return {gap.base, end - gap.base};
}

AddressRange Objects::between_bounded(std::uint64_t address) {
  constexpr std::uint64_t kReach = 1 << 28;
  return clipped({address & -kReach, kReach}, first_ending_after(address));
}

Objects::Found Objects::find(std::uint64_t address) {
  const std::uint32_t number = page_numbers_.find(address >> kPageShift);
  AddressRange gap = runs_[pages_[number].run];
  if (!gap.contains(address)) gap = {address & -kPageBytes, kPageBytes};
  if (number == 0 || gap.bytes > kPageBytes || is_near_bounded(pages_[number], address)) {
    const auto object = first_ending_after(address);
    if (object != bounded_.end() && object->first <= address) {
      return {object->second.origin, {object->first, object->second.bytes}, true};
    }
    gap = clipped(gap, object);
  }
  if (number == 0) return {0, gap};
  const Page& page = pages_[number];
  if (!page.grains) return {page.origin, gap};
  return {.origin = (*page.grains)[address % kPageBytes >> kGrainShift], .among_others = true};
}

}  // namespace stridescope::cpu
