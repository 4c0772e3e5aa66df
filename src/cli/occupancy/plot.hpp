// Occupancy as one need varies and the others stay.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/gpu/cost/occupancy.hpp"

namespace stridescope::cli {

struct Curve {
  // A range of amounts that all give the same number of warps.
  struct Step {
    std::uint64_t from = 0, to = 0;
    std::uint32_t warps = 0;
  };

  std::string key, title;
  std::uint64_t amount = 0;  // The kernel's own.
  std::vector<Step> steps;
};

// Against registers, block size and shared memory.
std::vector<Curve> curves_of(const device::Gpu& gpu, const analysis::BlockNeeds& needs);

// A bar for each step, for the terminal.
std::string plot(const device::Gpu& gpu, const Curve& curve);

}  // namespace stridescope::cli
