#pragma once

#include <span>
#include <string>

#include "analysis/gpu/array_names.hpp"
#include "analysis/gpu/cost/cost_model.hpp"

namespace stridescope::source {
struct KernelSource;
}

namespace stridescope::replay {

// A launch that has just ended, with what was measured.
struct MeasuredLaunch {
  const engine::Launch& launch;
  const analysis::CompiledKernel& compiled;
  const analysis::Counters& counters;
  const analysis::Price& price;
  const analysis::ArrayNames& names;
  // What the kernel was compiled from. Without units it cannot be compiled again.
  std::span<const std::string> units, ptxas_options;
  // For patches: the PTX that runs, on any device, and where the command finds its source.
  std::span<const std::string> ptx;
  const source::KernelSource* source = nullptr;
};

}  // namespace stridescope::replay
