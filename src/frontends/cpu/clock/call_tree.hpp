// Names the samples' code, and adds their time up by function, by caller and by loop.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "analysis/cpu/trace.hpp"
#include "frontends/cpu/clock/samples.hpp"
#include "profile/profile.hpp"

namespace stridescope::cpu {

struct ClockSettings {
  std::filesystem::path own_folder;  // Time in the libraries and programs here is stridescope's, and is left out.
  // Where the program marks regions, the times at which each began and ended, in order.
  std::optional<std::vector<RegionTimes>> regions;
  // Asked for only where the clock could not be sampled in the kernel.
  std::function<double()> seconds_of_page_fault;
};

// Gives the CPU its clock and its functions, and its loops their seconds. A run too short to sample gets none.
void add_clock(const Samples& samples, const ClockSettings& settings, profile::Cpu& cpu);

}  // namespace stridescope::cpu
