#pragma once

#include <memory>
#include <vector>

#include "analysis/gpu/cost/pipeline/trace.hpp"
#include "engine/launch.hpp"

namespace stridescope::analysis {

// Traces a few of the first blocks, and keeps the longest. One host thread at a time has an SM or its cluster, so all
// threads share this observer.
class PipelineRecorder final : public engine::LaunchObserver, engine::Observer {
 public:
  static bool applies_to(const engine::Kernel& kernel);

  explicit PipelineRecorder(const engine::Launch& launch);
  ~PipelineRecorder() override;

  engine::Observer& observer(unsigned /*thread*/) override { return *this; }
  std::shared_ptr<const PipelineTrace> finish();

 private:
  class BlockRecorder;

  void block_started(const engine::BlockInfo& block) override;
  void block_finished(const engine::BlockInfo& block, std::span<const std::uint64_t> instructions) override;
  bool follows(const engine::Access& load) const override { return load.space == engine::Space::global; }
  void access(const engine::Access& access) override;
  void async_access(const engine::AsyncAccess& access) override;
  void phase(const engine::PhaseEvent& event) override;
  void fence(const engine::WarpInfo& warp, std::uint32_t site, engine::LaneMask lanes) override;
  void barrier(const engine::BlockInfo& block, std::uint32_t site, std::uint64_t arrived,
               std::uint64_t waited) override;

  // That of the block's cluster, or null.
  BlockRecorder* recorder_near(const engine::BlockInfo& block);
  // Null unless the block itself is traced.
  BlockRecorder* recorder_of(const engine::BlockInfo& block);

  std::uint32_t cluster_size_;
  std::vector<BlockRecorder> blocks_;
};

}  // namespace stridescope::analysis
