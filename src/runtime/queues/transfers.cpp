#include "runtime/queues/transfers.hpp"

#include <cstring>
#include <optional>
#include <span>

#include "runtime/context.hpp"
#include "runtime/queues/state.hpp"
#include "runtime/quick.hpp"
#include "runtime/state.hpp"
#include "runtime/unwritten_memory.hpp"

namespace stridescope::runtime {
namespace {

using analysis::AddressRange;
using analysis::UseKind;
using engine::Allocation;
using engine::DeviceMemory;
using profile::WorkKind;

std::byte* on_host(std::uint64_t address) { return reinterpret_cast<std::byte*>(address); }

Allocation* allocation_of(const Region& region) {
  return region.is_allocated ? Context::get().memory().find(region.address) : nullptr;
}

bool is_on_device(const Allocation* allocation) { return allocation != nullptr && !allocation->is_across_the_bus; }

AddressRange hull_of(const Region& region, const Extent& extent) {
  return {region.address, region.row(extent.rows - 1, extent.slices - 1) + extent.row_bytes};
}

bool is_packed(const Region& region, const Extent& extent) {
  return hull_of(region, extent).end - region.address == extent.bytes();
}

void for_each_row(const Extent& extent, const auto& visit) {
  for (std::uint64_t z = 0; z < extent.slices; ++z) {
    for (std::uint64_t y = 0; y < extent.rows; ++y) visit(y, z);
  }
}

// False, with a report, if the memory is gone.
bool is_there(const Region& region, const Extent& extent, const Allocation* allocation, const Activity& activity) {
  const AddressRange hull = hull_of(region, extent);
  if (!region.is_allocated || (allocation != nullptr && allocation->holds(hull.begin, hull.end - hull.begin)))
    return true;
  const profile::FailedCall failure{std::string(activity.site->function), "",
                                    "the memory was freed before its turn came"};
  Context::get().record({.faults = {{.details = failure, .where = activity.site->line()}}});
  return false;
}

void add_use(const Region& region, const Extent& extent, const Allocation* allocation, UseKind kind,
             analysis::Footprint& footprint) {
  const auto bytes = std::make_shared<analysis::ByteSet>();
  for_each_row(extent, [&](std::uint64_t y, std::uint64_t z) {
    bytes->append({region.row(y, z), region.row(y, z) + extent.row_bytes});
  });
  footprint.push_back({allocation != nullptr ? allocation->id : 0, kind, bytes});
  if (allocation == nullptr) return;
  queues().allocations.used(allocation->id);
  if (analysis::writes(kind)) queues().pools.add(*allocation, bytes->hull());
  if (allocation->kind == engine::MemoryKind::managed && analysis::writes(kind) && is_on_device(allocation)) {
    ManagedPages::Moved moved;
    queues().managed.to_device(*allocation, bytes->hull(), true, moved);
  }
}

// The pages that lie wholly in the row are watched, and get their bytes at once.
void deliver_later(const Ticket& ticket, std::uint64_t to, std::span<const std::byte> bytes) {
  const AddressRange whole = watchable_pages({to, to + bytes.size()});
  if (whole.begin == whole.end) return queues().deliveries.defer(ticket, to, bytes);
  std::memcpy(on_host(whole.begin), bytes.data() + (whole.begin - to), whole.end - whole.begin);
  queues().deliveries.defer(ticket, to, bytes.first(whole.begin - to));
  queues().deliveries.defer(ticket, whole.end, bytes.subspan(whole.end - to));
}

void move_bytes(const Copy& copy, const Extent& extent, Allocation* target, const Allocation* source,
                const Ticket& ticket) {
  const std::byte* staged = copy.staged.data();
  for_each_row(extent, [&](std::uint64_t y, std::uint64_t z) {
    const std::uint64_t to = copy.to.row(y, z), from = copy.from.row(y, z), size = extent.row_bytes;
    if (source != nullptr && (target == nullptr || target->kind == engine::MemoryKind::pinned)) {
      check_copy_to_host(*source, from - source->address, size, [&] { return ticket->activity->site->line(); });
    }
    if (target != nullptr && source != nullptr) {
      DeviceMemory::copy(*target, to - target->address, *source, from - source->address, size);
    } else if (target != nullptr) {
      DeviceMemory::write(*target, to - target->address,
                          {staged != nullptr ? std::exchange(staged, staged + size) : on_host(from), size});
    } else {
      const auto bytes = source != nullptr ? DeviceMemory::read(*source, from - source->address, size)
                                           : std::span<const std::byte>(on_host(from), size);
      copy.is_staged ? void(std::memmove(on_host(to), bytes.data(), size)) : deliver_later(ticket, to, bytes);
    }
    if (is_on_device(target)) Context::get().written(*target, to - target->address, size);
  });
}

}  // namespace

WorkKind kind_of(const Copy& copy) {
  const bool to_device = is_on_device(allocation_of(copy.to)), from_device = is_on_device(allocation_of(copy.from));
  if (to_device == from_device) return to_device ? WorkKind::copy : WorkKind::marker;
  return to_device ? WorkKind::upload : WorkKind::download;
}

void stage(Copy& copy) {
  if (!copy.is_staged || copy.from.is_allocated || !copy.to.is_allocated) return;
  copy.staged.reserve(copy.extent.bytes());
  for_each_row(copy.extent, [&](std::uint64_t y, std::uint64_t z) {
    const std::byte* const row = on_host(copy.from.row(y, z));
    copy.staged.insert(copy.staged.end(), row, row + copy.extent.row_bytes);
  });
}

void run(const Copy& copy, const Ticket& ticket, analysis::TimelineStep& step, analysis::Footprint& footprint) {
  const Activity& activity = *ticket->activity;
  Allocation* const target = allocation_of(copy.to);
  const Allocation* const source = allocation_of(copy.from);
  const bool is_flat = is_packed(copy.to, copy.extent) && is_packed(copy.from, copy.extent);
  const Extent extent = is_flat ? Extent{copy.extent.bytes()} : copy.extent;
  if (extent.bytes() == 0 || !is_there(copy.to, extent, target, activity) ||
      !is_there(copy.from, extent, source, activity))
    return;
  Context::get().state().replayer.note_other_work();
  step.bytes = static_cast<double>(extent.bytes());
  step.rows = static_cast<double>(extent.rows * extent.slices);
  const bool is_upload = step.kind == WorkKind::upload, is_download = step.kind == WorkKind::download;
  step.is_pageable = (is_upload && source == nullptr) || (is_download && target == nullptr);

  if (source != nullptr && (target == nullptr || target->is_shared_with_host())) before_host_reads(*source);
  if (target == nullptr) queues().deliveries.make_within(hull_of(copy.to, extent));
  if (source == nullptr) queues().deliveries.make_within(hull_of(copy.from, extent));
  std::optional<CopyHistory::Crossing> crossing;
  if (is_upload || is_download) {
    crossing = {is_upload ? target : source,
                hull_of(is_upload ? copy.to : copy.from, extent),
                (is_upload ? copy.from : copy.to).address,
                is_upload ? source : target,
                is_flat && copy.staged.empty() && !(is_upload ? target : source)->is_shared_with_host(),
                target != nullptr || copy.is_staged};
    queues().copies.before_copy(activity, *crossing, step);
  }
  if (target != nullptr) queues().watch.open_for_device(*target);
  move_bytes(copy, extent, target, source, ticket);

  if (source != nullptr || !copy.is_staged) add_use(copy.from, extent, source, UseKind::read, footprint);
  if (target != nullptr || !copy.is_staged) add_use(copy.to, extent, target, UseKind::write, footprint);
  if (crossing) return queues().copies.after_copy(activity, *crossing, step);
  if (source != nullptr) queues().copies.device_reads(source->id);
  if (target != nullptr) queues().copies.device_writes(target->id, footprint.back().bytes.get());
}

void run(const Fill& fill, const Ticket& ticket, analysis::TimelineStep& step, analysis::Footprint& footprint) {
  Allocation* const target = allocation_of(fill.to);
  const Extent extent = is_packed(fill.to, fill.extent) ? Extent{fill.extent.bytes()} : fill.extent;
  if (extent.bytes() == 0 || !is_there(fill.to, extent, target, *ticket->activity)) return;
  Context::get().state().replayer.note_other_work();
  step.bytes = static_cast<double>(extent.bytes());
  queues().watch.open_for_device(*target);
  for_each_row(extent, [&](std::uint64_t y, std::uint64_t z) {
    const std::uint64_t offset = fill.to.row(y, z) - target->address;
    DeviceMemory::fill(*target, offset, extent.row_bytes, fill.pattern);
    if (is_on_device(target)) Context::get().state().cost_model.note_transfer(*target, offset, extent.row_bytes, true);
  });
  add_use(fill.to, extent, target, fill.is_signal ? UseKind::signal : UseKind::write, footprint);
  queues().copies.device_writes(target->id, footprint.back().bytes.get());
}

}  // namespace stridescope::runtime
