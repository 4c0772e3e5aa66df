#include "engine/device_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "engine/address_map.hpp"
#include "engine/host_memory.hpp"
#include "support/bits.hpp"

namespace stridescope::engine {
namespace {

constexpr std::uint64_t kGranule = 512, kLargePage = 2 << 20;
// No round number, so that a pointer with a round bias does not lie at the start of another allocation.
constexpr std::uint64_t kWideGap = (1ULL << 30) + 7 * kLargePage, kNarrowGap = 2 * kLargePage;
constexpr std::size_t kMostWideGaps = 16384;  // So that they fill at most a third of the address range.
constexpr std::size_t kRememberedFrees = 8192;

bool host_visible(MemoryKind kind) { return kind == MemoryKind::managed || kind == MemoryKind::pinned; }
bool is_mapped(MemoryKind kind, std::uint64_t size) { return host_visible(kind) || size >= kLargePage; }
std::uint64_t footprint(MemoryKind kind, std::uint64_t size) {
  return round_up(size, kind == MemoryKind::heap ? 16 : kGranule);
}

std::byte* obtain(MemoryKind kind, std::uint64_t size, std::uint64_t address) {
  size = std::max<std::uint64_t>(size, 1);
  if (!is_mapped(kind, size)) return static_cast<std::byte*>(std::calloc(size, 1));
  void* const hint = host_visible(kind) ? reinterpret_cast<void*>(address) : nullptr;
  void* const memory = mmap(hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, size, size <= kLargestAlwaysDense ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return static_cast<std::byte*>(memory);
}

void release(Allocation& allocation) {
  if (allocation.kind == MemoryKind::host || allocation.freed()) return;
  if (is_mapped(allocation.kind, allocation.size)) {
    munmap(allocation.data, std::max<std::uint64_t>(allocation.size, 1));
  } else {
    std::free(allocation.data);
  }
}

}  // namespace

DeviceMemory::~DeviceMemory() {
  for (const auto& [address, allocation] : allocations_) release(*allocation);
}

std::uint64_t* DeviceMemory::usage_of(MemoryKind kind) {
  if (kind == MemoryKind::heap) return &heap_used_;
  return kind == MemoryKind::device || kind == MemoryKind::constant ? &used_ : nullptr;
}

// Next fit, so that a freed address comes round again as late as possible.
std::uint64_t DeviceMemory::next_address(std::uint64_t size) {
  const std::uint64_t gap = allocations_.size() < kMostWideGaps ? kWideGap : kNarrowGap;
  for (int laps = 0; laps < 2;) {
    const std::uint64_t address = round_up(kFirstAllocation + cursor_ + gap, kLargePage);
    if (address + size + gap > kAllocationsEnd) {
      cursor_ = 0;
      ++laps;
      continue;
    }
    const auto after = allocations_.lower_bound(address + size + gap);
    const Allocation* const before = after == allocations_.begin() ? nullptr : std::prev(after)->second.get();
    const std::uint64_t taken_to = before != nullptr ? before->address + before->size : 0;
    const bool fits = taken_to + gap <= address;
    cursor_ = (fits ? address + size : taken_to) - kFirstAllocation;
    if (fits) return address;
  }
  return 0;
}

Allocation& DeviceMemory::insert(Allocation allocation) {
  // The host's addresses do come round again, and then replace the records of freed memory.
  auto stale = allocations_.lower_bound(allocation.address);
  while (stale != allocations_.end() && stale->first <= allocation.address + allocation.size &&
         stale->second->freed()) {
    stale = allocations_.erase(stale);
  }
  allocation.id = next_id_++;
  allocation.physical = round_up(physical_cursor_, allocation.size >= kLargePage / 2 ? kLargePage : kGranule);
  allocation.physical += allocation.address % kGranule;
  physical_cursor_ = allocation.physical + allocation.size;
  allocation.defined.reset(allocation.size);
  allocation.exposed = usage_of(allocation.kind) == nullptr;
  if (allocation.exposed) allocation.defined.define(0, allocation.size);
  const std::uint64_t address = allocation.address;
  return *(allocations_[address] = std::make_unique<Allocation>(std::move(allocation)));
}

Allocation* DeviceMemory::allocate(std::uint64_t size, MemoryKind kind, std::string name) {
  std::uint64_t* const usage = usage_of(kind);
  const std::uint64_t limit = kind == MemoryKind::heap ? heap_capacity_ : capacity_;
  if (size > kAllocationsEnd - kFirstAllocation) return nullptr;
  if (usage != nullptr && *usage + footprint(kind, size) > limit) return nullptr;
  std::uint64_t address = next_address(size);
  std::byte* const data = address == 0 ? nullptr : obtain(kind, size, address);
  if (data == nullptr) return nullptr;
  if (host_visible(kind)) address = reinterpret_cast<std::uint64_t>(data);
  if (usage != nullptr) *usage += footprint(kind, size);
  return &insert({.kind = kind, .address = address, .size = size, .data = data, .name = std::move(name)});
}

Allocation* DeviceMemory::adopt(void* host, std::uint64_t size) {
  const auto address = reinterpret_cast<std::uint64_t>(host);
  if (find(address) != nullptr) return nullptr;
  for (auto other = allocations_.lower_bound(address); other != allocations_.lower_bound(address + size); ++other) {
    if (!other->second->freed()) return nullptr;
  }
  return &insert({.kind = MemoryKind::host, .address = address, .size = size, .data = static_cast<std::byte*>(host)});
}

void DeviceMemory::free(Allocation& allocation) {
  if (allocation.freed()) return;
  if (std::uint64_t* const usage = usage_of(allocation.kind)) *usage -= footprint(allocation.kind, allocation.size);
  release(allocation);
  allocation.data = nullptr;
  allocation.defined = {};
  allocation.pending.reset();
  freed_.emplace_back(allocation.address, allocation.id);
  // A running launch's observers may still point at what its kernel frees.
  if (allocation.kind != MemoryKind::heap) forget_old_frees();
}

void DeviceMemory::forget_old_frees() {
  for (; freed_.size() > kRememberedFrees; freed_.pop_front()) {
    const auto found = allocations_.find(freed_.front().first);
    if (found != allocations_.end() && found->second->id == freed_.front().second) allocations_.erase(found);
  }
}

Allocation* DeviceMemory::find(std::uint64_t address) const {
  Allocation* const near = nearest(address);
  if (near == nullptr || near->freed()) return nullptr;
  return address == near->address || near->holds(address, 1) ? near : nullptr;
}

Allocation* DeviceMemory::nearest(std::uint64_t address) const {
  Allocation* best = nullptr;
  std::uint64_t best_distance = ~0ULL;
  const auto consider = [&](Allocation& candidate, std::uint64_t distance) {
    // The host's other data lies right beside adopted memory, and has nothing to do with it.
    const std::uint64_t reach = candidate.kind == MemoryKind::host ? 4096 : kWideGap / 2;
    if (distance > reach || distance >= best_distance) return;
    best = &candidate;
    best_distance = distance;
  };
  const auto after = allocations_.upper_bound(address);
  if (after != allocations_.begin()) {
    Allocation& before = *std::prev(after)->second;
    consider(before, address - before.address - std::min(address - before.address, before.size));
  }
  if (after != allocations_.end()) consider(*after->second, after->first - address);
  return best;
}

}  // namespace stridescope::engine
