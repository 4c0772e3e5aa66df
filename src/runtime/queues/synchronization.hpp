// Finds uses of memory that nothing orders: between commands, and between a command and the host.
//
// All the host's threads share one clock. They tell each other of their waits in ways that cannot be seen, so what one
// has waited for counts for all.
#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "analysis/gpu/ordering/history.hpp"
#include "runtime/queues/queue.hpp"

namespace stridescope::runtime {

class Synchronization {
 public:
  const analysis::VectorClock& host() const { return host_; }
  // Returns whether that is news.
  bool host_follows(const analysis::VectorClock& clock) { return host_.join(clock); }
  // Only when no command is still to run.
  void forget_what_the_host_follows() { history_.forget_before(host_); }
  void forget(std::uint32_t allocation) { history_.forget(allocation); }

  // Reports what a command that has run conflicts with.
  void check(Completion& command, const analysis::Footprint& footprint) const;
  // The same, and gives it its place in the order.
  void add(const Ticket& command, const analysis::Footprint& footprint);

  // Reports the access if it conflicts, and returns whether it does. Reading a kernel's flag counts as waiting for it.
  bool host_accesses(std::uint32_t allocation, analysis::AddressRange range, bool writes,
                     const std::function<const CallSite&()>& site);
  // Calls visit(use) for all that a command does to an allocation and that the host must keep away from.
  void for_each_pending(std::uint32_t allocation, const std::function<void(const analysis::Use&)>& visit) const;

 private:
  analysis::VectorClock host_;
  analysis::Chains chains_;
  analysis::History history_;
  std::vector<std::uint32_t> chain_of_queue_ = std::vector<std::uint32_t>(256);  // By the queue's lowest bits.
};

}  // namespace stridescope::runtime
