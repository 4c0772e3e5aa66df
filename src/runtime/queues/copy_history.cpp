#include "runtime/queues/copy_history.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/queues/state.hpp"

namespace stridescope::runtime {
namespace {

using analysis::AddressRange;
using profile::WorkKind;

constexpr std::size_t kMostMirrors = 16, kMostAddresses = 4096;
// Watching a download costs system calls, and stops once it is plain that the host reads it.
constexpr std::uint64_t kReadsBeforeTrusting = 4;

bool overlap(AddressRange first, AddressRange second) { return first.begin < second.end && second.begin < first.end; }

AddressRange host_range(const CopyHistory::Crossing& copy) {
  return {copy.on_host, copy.on_host + copy.on_device.end - copy.on_device.begin};
}

bool sides_are_equal(const CopyHistory::Crossing& copy) {
  const auto bytes = engine::DeviceMemory::read(*copy.device, copy.on_device.begin - copy.device->address,
                                                copy.on_device.end - copy.on_device.begin);
  return std::memcmp(bytes.data(), reinterpret_cast<const void*>(copy.on_host), bytes.size()) == 0;
}

}  // namespace

void CopyHistory::before_copy(const Activity& activity, const Crossing& copy, analysis::TimelineStep& step) {
  Site& site = sites_[&activity];
  const bool is_first = site.addresses.empty();
  const bool follows_a_kernel = std::exchange(site.kernels, queues().kernels) != queues().kernels;
  for (const std::uint64_t address : {copy.on_device.begin, copy.on_host}) {
    step.repeats |= follows_a_kernel && site.addresses.contains(address);
    if (site.addresses.size() < kMostAddresses) site.addresses.insert(address);
  }
  step.joins_previous =
      !is_first && (copy.on_device.begin != site.first_on_device || copy.on_host != site.first_on_host);
  // One buffer on the device that takes each piece in turn cannot take them all at once.
  step.joins_previous &= step.kind == WorkKind::download || copy.on_device.begin != site.first_on_device;
  if (!step.joins_previous)
    std::tie(site.first_on_device, site.first_on_host) = std::tie(copy.on_device.begin, copy.on_host);
  if (!is_first && activity.array.empty()) activity.array = name_of(*copy.device);

  if (step.kind == WorkKind::download) {
    const bool is_untouched = queues().watch.remove_tripwire(host_range(copy), copy.host, &site);
    if (site.is_watched) ++(is_untouched ? site.unread : site.read);
    step.is_unread = is_untouched;
  }
  if (!copy.is_flat) return;
  for (const Mirror& mirror : mirrors_[copy.device->id]) {
    const bool holds_it = mirror.on_device.begin <= copy.on_device.begin && copy.on_device.end <= mirror.on_device.end;
    const bool has_same_host = copy.on_host - copy.on_device.begin == mirror.on_host - mirror.on_device.begin;
    if (holds_it && mirror.is_current && (has_same_host || mirror.made_by == &activity) && !step.is_unchanged) {
      step.is_unchanged = sides_are_equal(copy);
    }
    if (step.kind == WorkKind::upload && mirror.made_by == &activity && mirror.on_device == copy.on_device) {
      step.is_unread = !mirror.was_read;
    }
  }
  // A loop that only copies measures the bus.
  if (!follows_a_kernel && !is_first) step.is_unchanged = step.is_unread = false;
}

void CopyHistory::after_copy(const Activity& activity, const Crossing& copy, const analysis::TimelineStep& step) {
  std::vector<Mirror>& mirrors = mirrors_[copy.device->id];
  for (Mirror& mirror : mirrors) {
    if (!overlap(mirror.on_device, copy.on_device)) continue;
    if (step.kind == WorkKind::upload) mirror.is_current &= step.is_unchanged;
    if (step.kind == WorkKind::download) mirror.was_read |= !mirror.was_overwritten;
  }
  if (!copy.is_flat) return;
  std::erase_if(
      mirrors, [&](const Mirror& mirror) { return mirror.made_by == &activity && mirror.on_device == copy.on_device; });
  if (mirrors.size() == kMostMirrors) mirrors.erase(mirrors.begin());
  mirrors.push_back({copy.on_device, copy.on_host, &activity});

  Site& site = sites_[&activity];
  site.is_watched = step.kind == WorkKind::download && step.repeats && copy.can_watch &&
                    (site.read < kReadsBeforeTrusting || site.read < site.unread) &&
                    queues().watch.add_tripwire(host_range(copy), copy.host, &site);
}

void CopyHistory::device_reads(std::uint32_t allocation) {
  const auto mirrors = mirrors_.find(allocation);
  if (mirrors == mirrors_.end()) return;
  for (Mirror& mirror : mirrors->second) mirror.was_read |= !mirror.was_overwritten;
}

void CopyHistory::device_writes(std::uint32_t allocation, const analysis::ByteSet* written) {
  const auto mirrors = mirrors_.find(allocation);
  if (mirrors == mirrors_.end()) return;
  for (Mirror& mirror : mirrors->second) {
    // Later turns of a loop, whose bytes are not collected, are taken to be like its first.
    bool& is_overwritten = sites_[mirror.made_by].is_overwritten;
    if (written != nullptr && mirror.is_current) is_overwritten = written->covers(mirror.on_device);
    mirror.was_overwritten |= mirror.is_current && is_overwritten;
    mirror.is_current = false;
  }
}

}  // namespace stridescope::runtime
