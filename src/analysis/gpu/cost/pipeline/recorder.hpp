#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "analysis/gpu/cost/pipeline/trace.hpp"
#include "engine/launch.hpp"

namespace stridescope::analysis {

// Traces the first block that runs. One host thread at a time has its cluster, so all threads share this observer.
class PipelineRecorder final : public engine::LaunchObserver, engine::Observer {
 public:
  static bool applies_to(const engine::Kernel& kernel);

  explicit PipelineRecorder(const engine::Launch& launch)
      : kernel_(*launch.kernel), cluster_size_(launch.cluster_size()) {}

  engine::Observer& observer(unsigned /*thread*/) override { return *this; }
  std::shared_ptr<const PipelineTrace> finish() { return std::make_shared<const PipelineTrace>(std::move(trace_)); }

 private:
  using Step = PipelineTrace::Step;
  using Gate = PipelineTrace::Gate;

  // What a warp has done since its last step.
  struct Progress {
    const engine::WarpInfo* info = nullptr;
    std::uint64_t instructions = 0;
    std::uint32_t loads = 0, stores = 0, small_copies = 0;
  };

  void block_started(const engine::BlockInfo& block) override;
  void block_finished(const engine::BlockInfo& block, std::span<const std::uint64_t> instructions) override;
  bool follows(const engine::Access& load) const override { return load.space == engine::Space::global; }
  void access(const engine::Access& access) override;
  void async_access(const engine::AsyncAccess& access) override;
  void phase(const engine::PhaseEvent& event) override;
  void fence(const engine::WarpInfo& warp, std::uint32_t site, engine::LaneMask lanes) override;
  void barrier(const engine::BlockInfo& block, std::uint32_t site, std::uint64_t arrived,
               std::uint64_t waited) override;

  bool is_in_cluster(const engine::BlockInfo& block) const {
    return block.sm < cluster_size_ && block.slot == 0 && !is_over_;
  }
  bool is_traced(const engine::BlockInfo& block) const { return block.sm == 0 && is_in_cluster(block); }
  std::uint32_t gate_at(std::uint32_t address, std::uint32_t phase);
  void add(std::uint32_t warp, Step step);
  void add(const engine::WarpInfo& warp, const Step& step);

  const engine::Kernel& kernel_;
  std::uint32_t cluster_size_;
  PipelineTrace trace_;
  std::vector<Progress> progress_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> phases_;  // Completed ones, by rank and address.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> gates_;   // By address and phase.
  std::size_t steps_ = 0;
  bool is_over_ = false;
};

}  // namespace stridescope::analysis
