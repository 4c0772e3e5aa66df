// Finds library calls whose outputs already hold what they would write, as in a benchmark's loop.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "engine/device_memory.hpp"

namespace stridescope::cuda::libraries {

class RepeatedCalls {
 public:
  using Allocations = std::span<engine::Allocation* const>;

  // Runs `compute` unless it would change nothing. `command` stands for all that the result depends on but the contents
  // of `reads`. `bytes` are those of the operands.
  void run(const engine::ContentVersion& command, Allocations reads, Allocations writes, double bytes,
           const std::function<void()>& compute);

 private:
  // By command: the versions that its latest run read, and then those that it left.
  std::map<engine::ContentVersion, std::vector<engine::ContentVersion>> latest_;
};

}  // namespace stridescope::cuda::libraries
