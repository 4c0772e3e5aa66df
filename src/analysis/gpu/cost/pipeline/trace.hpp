// What the warps of one block issued and waited for, in a kernel with bulk copies or wgmma.
#pragma once

#include <cstdint>
#include <vector>

namespace stridescope::analysis {

struct PipelineTrace {
  // A phase of an mbarrier, or one use of a barrier. The blocks of a cluster are taken to act alike, so what this one
  // does at a neighbour's gate stands for what the neighbour does at its own.
  struct Gate {
    enum class Kind : std::uint8_t { mbarrier, barrier, warpgroup, cluster } kind = Kind::mbarrier;
    std::uint32_t address = 0;
    std::uint32_t arrivals = 0, copies = 0;
  };

  struct Step {
    enum class Kind : std::uint8_t {
      load,
      store,
      product,
      commit,
      wait_for_groups,
      arrive,
      pass,
      end
    } kind = Kind::end;
    bool is_swizzled = false;
    std::uint32_t site = 0;
    std::uint32_t gate = 0;
    std::uint32_t bytes = 0, rows = 0;
    // Since the warp's step before: PTX instructions, and the lines that its accesses to global memory would fill.
    std::uint32_t instructions = 0, loads = 0, stores = 0;
    std::uint32_t small_copies = 0;  // The lines that cp.async brings, for which the warp waits only later.
  };

  std::vector<std::vector<Step>> warps;
  std::vector<Gate> gates;
};

}  // namespace stridescope::analysis
