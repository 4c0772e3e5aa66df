// The uses of memory that the host has not yet waited for, against which each new command and access is checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "analysis/gpu/ordering/footprint.hpp"
#include "analysis/gpu/ordering/order.hpp"

namespace stridescope::analysis {

// A command's place in the order. Callers derive from it to say which command it is.
struct Ordered {
  VectorClock clock;  // With the command itself.
  Epoch epoch;
};

class History {
 public:
  // For each allocation and chain. Past this the oldest are forgotten, which can only hide conflicts.
  static constexpr std::size_t kMostRecords = 4096;

  struct Record {
    std::shared_ptr<const Ordered> command;
    Use use;
  };
  struct Conflict {
    Record earlier;
    Use use;
    std::uint64_t address = 0;
  };

  // A command that polls what an earlier one wrote has waited for it. Call this first.
  void follow_signals(VectorClock& clock, const Footprint& footprint) const;
  // For each use, its latest conflict in each chain that the clock does not follow.
  std::vector<Conflict> conflicts(const VectorClock& clock, const Footprint& footprint) const;
  void add(const std::shared_ptr<const Ordered>& command, const Footprint& footprint);

  // Calls visit(const Record&) for the uses of an allocation that the clock does not follow, the latest of each chain
  // first, and leaves a chain when it returns false.
  void for_each_unordered(std::uint32_t allocation, const VectorClock& clock, auto visit) const {
    const auto found = allocations_.find(allocation);
    if (found == allocations_.end()) return;
    for (const auto& [chain, records] : found->second) {
      auto record = records.rbegin();
      while (record != records.rend() && !clock.includes(record->command->epoch) && visit(*record)) ++record;
    }
  }

  // Drops what all later commands will follow.
  void forget_before(const VectorClock& clock);
  void forget(std::uint32_t allocation) { allocations_.erase(allocation); }
  void clear() { allocations_.clear(); }
  bool overflowed() const { return overflowed_; }

 private:
  std::unordered_map<std::uint32_t, std::map<std::uint32_t, std::deque<Record>>> allocations_;
  bool overflowed_ = false;
};

// Whether two such uses of one byte need an order.
bool can_conflict(UseKind first, UseKind second);

}  // namespace stridescope::analysis
