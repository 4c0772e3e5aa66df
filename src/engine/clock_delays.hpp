// What the clocks in a kernel count beyond a fixed time for each instruction: the waits for loads.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/launch.hpp"

namespace stridescope::engine {

inline constexpr std::uint32_t kCyclesPerInstruction = 4;

// Within each basic block, instructions issue in order and wait for their operands, and the block's end waits for all.
void find_clock_delays(const Kernel& kernel, const ClockLatencies& latencies, std::vector<std::uint32_t>& before_sites,
                       std::vector<std::uint32_t>& in_blocks);

}  // namespace stridescope::engine
