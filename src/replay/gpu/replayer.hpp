// Proposes changes to a kernel from its counters, and prices them by running a sample of its blocks again.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/gpu/array_names.hpp"
#include "analysis/gpu/cost/cost_model.hpp"
#include "profile/profile.hpp"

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

// Serves all the launches of one device, within a budget that grows with their work.
class GpuReplayer {
 public:
  // Both must outlive this.
  GpuReplayer(const device::Gpu& gpu, analysis::CostModel& model) : gpu_(gpu), model_(model) {}

  // This launch's part of its kernel's trials; the parts add up to totals for the run. Only the first launch of each
  // shape is replayed. Device memory is left as it was.
  std::vector<profile::Trial> trials(const MeasuredLaunch& measured);

 private:
  using Shape = std::tuple<Dim3, Dim3, std::uint32_t>;

  // What one replayed launch showed.
  struct Verdict {
    double duration_ns = 0;
    std::map<std::size_t, double> ratios;  // Of the time beyond the fixed cost of a launch, by index of the trial.
  };

  struct History {
    double total_ns = 0;
    std::vector<profile::Trial> trials;
    std::size_t reported = 0;  // How many of the trials the profile has.
    std::map<Shape, Verdict> verdicts;
    Shape longest;
  };

  bool worth_replaying(const History& history, const Shape& shape, double duration_ns) const;
  void replay(const MeasuredLaunch& measured, const Shape& shape, History& history);

  const device::Gpu& gpu_;
  analysis::CostModel& model_;
  std::map<std::string, History> kernels_;
  double executed_ = 0, spent_ = 0;  // Warp instructions.
};

}  // namespace stridescope::replay
