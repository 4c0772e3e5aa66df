// What one kernel's or shader's resources come to on a device.
#pragma once

#include "analysis/gpu/cost/occupancy.hpp"
#include "cli/occupancy/kernels.hpp"
#include "profile/profile.hpp"

namespace stridescope::cli {

struct Assessment {
  KernelResources kernel;
  analysis::BlockNeeds needs;
  analysis::Occupancy fit;
  std::optional<analysis::OccupancyStep> step;
  std::optional<profile::RegisterUse> registers;
  // Of a shader: how much of its time more waves could save at most, and whether the next step gives some of that.
  double idle_share = 0;
  bool more_waves_help = false;
  std::vector<profile::Finding> findings;
};

Assessment assess(const device::Gpu& gpu, KernelResources kernel, const analysis::BlockNeeds& needs, bool by_line);

}  // namespace stridescope::cli
