// A launch's machine code and counts, open to change. An edit that gives the threads other work cannot be run without
// its source, so it is priced by restating what the launch measured: which instructions run how often, and what each
// access then moves.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "analysis/gpu/cost/price.hpp"
#include "analysis/gpu/cost/schedule/dataflow.hpp"
#include "analysis/gpu/cost/schedule/schedule.hpp"
#include "replay/gpu/restate/loops.hpp"

namespace stridescope::replay {

// What one warp-wide global access touches.
struct RequestShape {
  double lanes = 0, sectors = 0, lines = 0, wavefronts = 0;
};
// Of `lanes` lanes in groups of `group`. The lanes of a group are `stride` bytes apart, and the groups far apart.
RequestShape request_shape(double lanes, double group, double stride, double width);

class Work {
 public:
  // Machine code uses the first six.
  static constexpr std::uint8_t kFirstFreeScoreboard = 8;

  Work(const analysis::CompiledKernel& compiled, const analysis::LaunchShape& shape, analysis::Counters counters);

  analysis::LaunchShape shape;
  toolchain::Resources resources;
  analysis::Counters counters;

  const engine::Kernel& kernel() const { return own_kernel_ ? *own_kernel_ : *kernel_; }
  std::vector<analysis::Step>& steps() { return schedule_.steps; }
  const analysis::Schedule& schedule() const { return schedule_; }
  std::span<analysis::AccessCounters> accesses_of(std::uint32_t site);
  // How often warps execute each step, its copies included.
  std::vector<double> step_executions() const;

  // The blocks execute `factor` times as often. Their accesses do too, but move the same data past L1.
  void scale_blocks(const std::function<bool(std::uint32_t block)>& chosen, double factor);
  // Each instruction of a site executes `factor(site)` times as often within its block, with the same proviso.
  void repeat_sites(const std::function<double(std::uint32_t site)>& factor);
  // One trip does the work of several, and steps its counters once.
  void unroll(const LoopFacts& loop, double factor);
  // The loop's loads start as early as their addresses allow, as they do when no store stands in their way.
  void hoist_loads(const LoopFacts& loop, const analysis::Dataflow& flow);

  // A site for instructions that the edit adds beside those of `like`.
  std::uint32_t add_site(std::uint32_t like);
  // Puts steps before the busiest code that has a step of a chosen site. Their `copies` are given as totals for the
  // launch.
  void add_steps(const std::function<bool(std::uint32_t site)>& chosen, std::vector<analysis::Step> added);
  // `times` times in all, a warp combines `values` values over this many threads by shuffles.
  void add_reduction(const std::function<bool(std::uint32_t site)>& chosen, double times, unsigned values,
                     std::uint32_t threads);

  // It refers to this.
  analysis::CompiledKernel compiled() const;

 private:
  void index_steps();

  const engine::Kernel* kernel_;
  std::shared_ptr<engine::Kernel> own_kernel_;
  analysis::Schedule schedule_;
};

// The access is made `factor` times as often, and the same data moves past L1.
void scale_requests(analysis::AccessCounters& access, double factor);
// `factor` times as much data moves between L1 and L2, and the same to and from DRAM.
void scale_l2_traffic(analysis::AccessCounters& access, double factor);
void scale_dram_traffic(analysis::AccessCounters& access, double factor);
// The access becomes so many requests of this shape. It moves no more data past L1 than it did.
void reshape(analysis::AccessCounters& access, double requests, const RequestShape& shape);

}  // namespace stridescope::replay
