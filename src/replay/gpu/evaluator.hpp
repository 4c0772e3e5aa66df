// Prices edits for one launch. The same sample of blocks runs without and with an edit, the launch's own counts are
// scaled by the difference, and the whole kernel is priced again with the resources that it then needs.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "replay/gpu/edit.hpp"
#include "replay/gpu/measured_launch.hpp"
#include "replay/gpu/restate/survey.hpp"

namespace stridescope::replay {

double instructions_in(const engine::Kernel& kernel, const analysis::Counters& counters);

// The part of a launch's time that no edit changes.
inline double fixed_ns(const analysis::Price& price) {
  return price.bounds_ns[static_cast<std::size_t>(analysis::Limit::launch)];
}

class EditEvaluator {
 public:
  struct Result {
    analysis::Price price;
    analysis::Counters sample;  // Empty if nothing had to run.

    // The time, and a little of every other limit: a gain counts even while another limit hides it.
    double score() const;
  };

  // The budget counts warp instructions. The run that exhausts it still completes.
  EditEvaluator(const device::Gpu& gpu, analysis::CostModel& model, const MeasuredLaunch& measured, double budget);

  const device::Gpu& gpu() const { return gpu_; }
  const MeasuredLaunch& measured() const { return measured_; }
  double floor_ns() const { return floor_ns_; }
  double spent() const { return spent_; }
  analysis::CostModel& model() const { return model_; }
  // A dry run of the sample, on one host thread.
  engine::Launch sample_launch() const;

  // Nothing if the budget is spent, the device cannot hold the result, or the edits break the kernel.
  std::optional<Result> evaluate(std::span<const Edit* const> edits);
  std::optional<Result> evaluate(const Edit& edit) { return evaluate(std::array{&edit}); }
  // From the launch's own counts alone.
  std::optional<analysis::Price> estimate(const Edit& edit) const;

  // Whether the sample shows an array's excess work. It may not, since it runs on the data that the launch has left.
  bool sample_shows(const Array& array);
  // The counts of the first block of another grid.
  std::optional<analysis::Counters> first_block_of(Dim3 grid);
  // The addresses of a block's threads, in its first so many warp instructions.
  std::optional<Survey> survey(std::uint64_t block, std::uint64_t instructions);
  // The kernel with its own limits on registers replaced by this one.
  std::optional<analysis::CompiledKernel> recompile(std::uint32_t register_cap);

 private:
  // The launch as a set of edits leaves it.
  struct Setup {
    analysis::CompiledKernel compiled;
    analysis::LaunchShape shape;
    Geometry geometry;
    std::vector<const Move*> moves;
    std::vector<const Edit*> restated;
    std::uint32_t blocks_per_sm = 0;
    bool reshaped = false;
    bool regrouped = false;  // Other threads make up each block.
    double added_ns = 0;
  };
  struct SampleResult {
    analysis::Counters counters;
    std::size_t faults = 0;
    bool cut_short = false;
  };

  std::optional<Setup> apply(std::span<const Edit* const> edits) const;
  std::optional<analysis::Price> price_of(const Setup& setup, analysis::Counters counters) const;
  engine::Launch dry_run(const Setup& setup, std::vector<std::uint64_t> blocks) const;
  std::optional<SampleResult> run(const Setup& setup, std::vector<std::uint64_t> blocks);
  const SampleResult* baseline();
  void plan_sample();
  std::vector<std::uint64_t> sample_of(Dim3 grid) const;

  const device::Gpu& gpu_;
  analysis::CostModel& model_;
  const MeasuredLaunch& measured_;
  double budget_, floor_ns_, spent_ = 0;
  std::uint32_t sample_sms_ = 1, sample_depth_ = 1;  // The depth counts the blocks of each SM.
  bool has_run_baseline_ = false;
  std::optional<SampleResult> baseline_;
};

}  // namespace stridescope::replay
