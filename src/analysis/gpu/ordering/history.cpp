#include "analysis/gpu/ordering/history.hpp"

#include <algorithm>
#include <iterator>

namespace stridescope::analysis {
namespace {

// How far back a new use looks for an equal one, which it replaces.
constexpr std::ptrdiff_t kRecentRecords = 16;

bool is_plain(UseKind kind) { return kind == UseKind::read || kind == UseKind::write; }

}  // namespace

bool can_conflict(UseKind first, UseKind second) {
  if (first == UseKind::poll || second == UseKind::poll) return false;
  return (writes(first) || writes(second)) && (is_plain(first) || is_plain(second));
}

void History::follow_signals(VectorClock& clock, const Footprint& footprint) const {
  for (const Use& use : footprint) {
    if (use.kind != UseKind::poll) continue;
    for_each_unordered(use.allocation, clock, [&](const Record& record) {
      if (writes(record.use.kind) && record.use.bytes->first_common(*use.bytes)) clock.join(record.command->clock);
      return true;
    });
  }
}

std::vector<History::Conflict> History::conflicts(const VectorClock& clock, const Footprint& footprint) const {
  std::vector<Conflict> found;
  for (const Use& use : footprint) {
    for_each_unordered(use.allocation, clock, [&](const Record& record) {
      if (!can_conflict(record.use.kind, use.kind)) return true;
      const std::optional<std::uint64_t> address = record.use.bytes->first_common(*use.bytes);
      if (address) found.push_back({record, use, *address});
      return !address;
    });
  }
  return found;
}

void History::add(const std::shared_ptr<const Ordered>& command, const Footprint& footprint) {
  for (const Use& use : footprint) {
    std::deque<Record>& records = allocations_[use.allocation][command->epoch.chain];
    // Whatever is unordered with the earlier of two equal uses in a chain is unordered with the later.
    const auto recent = records.end() - std::min(std::ssize(records), kRecentRecords);
    const auto equal = std::find_if(recent, records.end(), [&](const Record& record) {
      return record.use.kind == use.kind && (record.use.bytes == use.bytes || *record.use.bytes == *use.bytes);
    });
    if (equal != records.end()) records.erase(equal);
    records.push_back({command, use});
    if (records.size() <= kMostRecords) continue;
    records.pop_front();
    overflowed_ = true;
  }
}

void History::forget_before(const VectorClock& clock) {
  for (auto allocation = allocations_.begin(); allocation != allocations_.end();) {
    for (auto& [chain, records] : allocation->second) {
      while (!records.empty() && clock.includes(records.front().command->epoch)) records.pop_front();
    }
    std::erase_if(allocation->second, [](const auto& chain) { return chain.second.empty(); });
    allocation = allocation->second.empty() ? allocations_.erase(allocation) : std::next(allocation);
  }
}

}  // namespace stridescope::analysis
