// The bytes of asynchronous copies to the host's ordinary memory that share a page with other data, and so cannot be
// watched. They arrive when the host has waited, so that a program which does not wait sees old values, as on a card.
#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "runtime/queues/queue.hpp"

namespace stridescope::runtime {

class Deliveries {
 public:
  void defer(const Ticket& copy, std::uint64_t address, std::span<const std::byte> bytes);
  // For a later command that uses the same memory.
  void make_within(analysis::AddressRange range);
  void make_due();
  // A program may poll the memory itself.
  void make_overdue();
  bool are_due_later() const;
  // At the end of the process.
  void report_unawaited();

 private:
  struct Delivery {
    Ticket copy;
    std::vector<std::byte> bytes;
  };

  std::map<std::uint64_t, Delivery> waiting_;  // By address.
};

}  // namespace stridescope::runtime
