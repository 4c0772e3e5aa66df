// Which allocations a launch reads and writes.
#pragma once

#include <unordered_map>
#include <vector>

#include "engine/launch.hpp"

namespace stridescope::engine {

class TouchedAllocations {
 public:
  void add(Allocation& allocation, AccessKind kind) {
    add({&allocation, kind != AccessKind::store, kind != AccessKind::load});
  }
  void add(const Touch& touch);
  void add(const TouchedAllocations& others);
  // In order of creation.
  std::vector<Touch> list() const;

 private:
  std::unordered_map<const Allocation*, Touch> touches_;
};

// Adds to Outcome::touched what the executed instructions reach straight from an argument or a variable, so that
// execution need only note the others.
void add_named_allocations(const Launch& launch, Outcome& outcome);

}  // namespace stridescope::engine
