// Guesses the parts of an unmarked pool from the ranges that were copied or filled. That is too weak for an error, but
// a gate must not pass a kernel that writes from its own part into the beginning of the next.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>

#include "analysis/gpu/ordering/footprint.hpp"
#include "runtime/queues/call.hpp"

namespace stridescope::runtime {

class PoolParts {
 public:
  void add(const engine::Allocation& allocation, analysis::AddressRange range);
  void check(const CallSite& launch, std::span<const std::byte> arguments, const analysis::Footprint& footprint) const;
  void forget(std::uint32_t allocation) { parts_.erase(allocation); }

 private:
  std::map<std::uint32_t, std::map<std::uint64_t, std::uint64_t>> parts_;  // Ends by their starts, by allocation.
};

}  // namespace stridescope::runtime
