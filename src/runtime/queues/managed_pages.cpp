#include "runtime/queues/managed_pages.hpp"

#include <algorithm>
#include <utility>

#include "runtime/queues/state.hpp"
#include "support/bits.hpp"

namespace stridescope::runtime {

using analysis::AddressRange;

void advise_managed(engine::Allocation& allocation, ManagedAdvice advice, bool holds) {
  if (advice == ManagedAdvice::read_mostly) queues().managed.set_read_mostly(allocation, holds);
  if (advice == ManagedAdvice::stays_on_host) allocation.is_across_the_bus = holds;
}

ManagedPages::Pages& ManagedPages::pages_of(const engine::Allocation& allocation) {
  Pages& pages = allocations_[allocation.id];
  pages.blocks.resize(divide_up(allocation.size, kBlockBytes));
  return pages;
}

void ManagedPages::for_each_block(const engine::Allocation& allocation, AddressRange range, const auto& visit) {
  std::vector<std::uint8_t>& blocks = pages_of(allocation).blocks;
  const std::uint64_t end =
      std::min<std::uint64_t>(divide_up(range.end - allocation.address, kBlockBytes), blocks.size());
  for (std::uint64_t block = (range.begin - allocation.address) / kBlockBytes; block < end; ++block) {
    visit(blocks[block], static_cast<double>(std::min(kBlockBytes, allocation.size - block * kBlockBytes)));
  }
}

void ManagedPages::to_device(const engine::Allocation& allocation, AddressRange range, bool writes, Moved& moved) {
  const Pages& pages = pages_of(allocation);
  const std::uint8_t kept = pages.read_mostly && !writes ? kOnHost : 0;
  bool changed = false;
  for_each_block(allocation, range, [&](std::uint8_t& flags, double bytes) {
    if ((flags & kOnDevice) == 0) moved.bytes += bytes;
    if ((flags & (kOnDevice | kWasOnDevice)) == kWasOnDevice) moved = {moved.bytes, true, pages.taken_by};
    const std::uint8_t before = std::exchange(flags, (flags & kept) | kOnDevice | kWasOnDevice);
    changed |= before != flags;
  });
  if (changed) queues().watch.changed(allocation.id);
}

double ManagedPages::to_host(const engine::Allocation& allocation, AddressRange range, bool writes) {
  const std::uint8_t kept = kWasOnDevice | (pages_of(allocation).read_mostly && !writes ? kOnDevice : 0);
  double moved = 0;
  for_each_block(allocation, range, [&](std::uint8_t& flags, double bytes) {
    if ((flags & (kOnDevice | kOnHost)) == kOnDevice) moved += bytes;
    flags = (flags & kept) | kOnHost;
  });
  return moved;
}

bool ManagedPages::host_faults(const engine::Allocation& allocation, AddressRange range, bool writes,
                               const CallSite& site) {
  const double bytes = to_host(allocation, range, writes);
  const bool is_copied = !writes && pages_of(allocation).read_mostly;
  if (bytes == 0) return is_copied;
  const Activity& activity = activity_of(site, profile::WorkKind::host_access);
  // One line is often several instructions.
  if (faulting_ != nullptr && faulting_ != &activity && faulting_->site->line() != site.line()) place_host_faults();
  if (faulting_ == nullptr) faulting_ = &activity;
  if (faulting_->array.empty()) faulting_->array = name_of(allocation);
  pages_of(allocation).taken_by = faulting_;
  faulted_bytes_ += bytes;
  return is_copied;
}

void ManagedPages::place_host_faults() {
  if (faulting_ == nullptr) return;
  const Activity& activity = *std::exchange(faulting_, nullptr);
  // It repeats once a kernel has had to fetch back what it took.
  queues().timeline.place_on_host({.kind = profile::WorkKind::host_access,
                                   .faulted_bytes = std::exchange(faulted_bytes_, 0),
                                   .repeats = activity.partner != nullptr},
                                  activity);
}

void ManagedPages::list_guards(const engine::Allocation& allocation, std::vector<AddressRange>& no_access,
                               std::vector<AddressRange>& read_only) {
  std::uint64_t address = allocation.address;
  for_each_block(allocation, {address, address + allocation.size}, [&](std::uint8_t flags, double bytes) {
    const AddressRange block{address, address + static_cast<std::uint64_t>(bytes)};
    address = block.end;
    if ((flags & kOnDevice) == 0) return;
    std::vector<AddressRange>& list = (flags & kOnHost) != 0 ? read_only : no_access;
    if (!list.empty() && list.back().end == block.begin) return void(list.back().end = block.end);
    list.push_back(block);
  });
}

}  // namespace stridescope::runtime
