#include "runtime/queues/deliveries.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/context.hpp"
#include "runtime/queues/state.hpp"

namespace stridescope::runtime {
namespace {

constexpr std::chrono::seconds kLongestSilence(1);

void write(std::uint64_t address, const std::vector<std::byte>& bytes) {
  const HostWatch::DeviceAccess access(queues().watch);
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(address));
}

}  // namespace

void Deliveries::defer(const Ticket& copy, std::uint64_t address, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  waiting_[address] = {copy, {bytes.begin(), bytes.end()}};
  watch_over_queues();
}

void Deliveries::make_within(analysis::AddressRange range) {
  for (auto after = waiting_.lower_bound(range.end); after != waiting_.begin();) {
    const auto& [address, delivery] = *std::prev(after);
    if (address + delivery.bytes.size() <= range.begin) return;
    write(address, delivery.bytes);
    waiting_.erase(std::prev(after));
  }
}

void Deliveries::make_due() {
  std::erase_if(waiting_, [](const auto& entry) {
    if (!host_follows(entry.second.copy)) return false;
    write(entry.first, entry.second.bytes);
    return true;
  });
}

void Deliveries::make_overdue() {
  if (HostClock::Clock::now() < queues().host_clock.latest_call() + kLongestSilence || !are_due_later()) return;
  for (auto& [address, delivery] : waiting_) write(address, std::exchange(delivery.bytes, {}));
}

bool Deliveries::are_due_later() const {
  return std::ranges::any_of(waiting_, [](const auto& entry) { return !entry.second.bytes.empty(); });
}

void Deliveries::report_unawaited() {
  const Completion* reported = nullptr;
  for (const auto& [address, delivery] : std::exchange(waiting_, {})) {
    if (std::exchange(reported, delivery.copy.get()) == delivery.copy.get()) continue;
    const CallSite& site = *delivery.copy->activity->site;
    Context::get().record(
        {.faults = {{.details = profile::UnawaitedRead{std::string(site.function)}, .where = site.line()}}});
  }
}

}  // namespace stridescope::runtime
