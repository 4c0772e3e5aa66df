#include "analysis/gpu/cost/pipeline/recorder.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "memory/gpu/coalescer.hpp"
#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using engine::PhaseEvent;
using engine::SiteKind;
using Step = PipelineTrace::Step;
using Gate = PipelineTrace::Gate;

constexpr std::size_t kMostSteps = 50'000;  // A longer block goes on as it began.

}  // namespace

class PipelineRecorder::BlockRecorder {
 public:
  explicit BlockRecorder(const engine::Kernel& kernel) : kernel_(kernel) {}

  bool is_over() const { return is_over_; }
  std::size_t steps() const { return steps_; }
  PipelineTrace take() { return std::move(trace_); }

  void start(std::uint32_t warps) {
    trace_.warps.resize(warps);
    progress_.resize(warps);
  }

  void finish(std::span<const std::uint64_t> instructions) {
    for (std::uint32_t warp = 0; warp < progress_.size(); ++warp) {
      progress_[warp].info = nullptr;
      add(warp, {.instructions = static_cast<std::uint32_t>(instructions[warp] - progress_[warp].instructions)});
    }
    is_over_ = true;
  }

  void access(const engine::Access& access) {
    if (access.space != engine::Space::global || kernel_.sites[access.site].is(SiteKind::bulk_copy)) return;
    Progress& progress = progress_[access.warp->index];
    progress.info = access.warp;
    const engine::Site& site = kernel_.sites[access.site];
    std::uint32_t& lines = site.is(SiteKind::async_copy)             ? progress.small_copies
                           : access.kind == engine::AccessKind::load ? progress.loads
                                                                     : progress.stores;
    lines += divide_up(site.width * kernel_.warp_width, memory::kLineBytes);
  }

  void async_access(const engine::AsyncAccess& access) {
    Step step{.kind = Step::Kind::store,
              .is_swizzled = access.is_swizzled,
              .site = access.site,
              .bytes = access.bytes,
              .rows = access.rows};
    if (kernel_.sites[access.site].is(SiteKind::warpgroup_product)) {
      step.kind = Step::Kind::product;
    } else if (access.kind != engine::AccessKind::load) {
      step.kind = Step::Kind::load;
      step.gate = gate_at(access.mbarrier, phases_[{access.owner->rank, access.mbarrier}]);
    }
    add(*access.warp, step);
  }

  void phase(const PhaseEvent& event, bool is_own) {
    std::uint32_t& completed = phases_[{event.owner->rank, event.address}];
    const bool passes = event.kind == PhaseEvent::Kind::pass;
    if (is_own && event.lanes != 0 && event.kind != PhaseEvent::Kind::bytes) {
      // A wait for the phase before the first finds a gate with no arrivals, which is open.
      add(*event.warp, {.kind = passes ? Step::Kind::pass : Step::Kind::arrive,
                        .site = event.site,
                        .gate = gate_at(event.address, completed - (passes ? 1 : 0))});
    }
    completed += event.completes ? 1 : 0;
  }

  void fence(const engine::WarpInfo& warp, std::uint32_t site) {
    const engine::Site& code = kernel_.sites[site];
    const bool commits = code.is(SiteKind::commit_products, SiteKind::commit_bulk_copies, SiteKind::commit_copies);
    if (!commits && !code.is(SiteKind::wait_for_products, SiteKind::wait_for_bulk_copies, SiteKind::wait_for_copies))
      return;
    add(warp, {.kind = commits ? Step::Kind::commit : Step::Kind::wait_for_groups, .site = site});
  }

  void barrier(std::uint32_t site, std::uint64_t warps) {
    const auto gate = static_cast<std::uint32_t>(trace_.gates.size());
    trace_.gates.push_back({kernel_.sites[site].is(SiteKind::barrier) ? Gate::Kind::barrier : Gate::Kind::warpgroup});
    for (const unsigned warp : SetBits(warps)) {
      add(warp, {.kind = Step::Kind::arrive, .site = site, .gate = gate});
      add(warp, {.kind = Step::Kind::pass, .site = site, .gate = gate});
    }
  }

 private:
  // What a warp has done since its last step.
  struct Progress {
    const engine::WarpInfo* info = nullptr;
    std::uint64_t instructions = 0;
    std::uint32_t loads = 0, stores = 0, small_copies = 0;
  };

  void add(std::uint32_t warp, Step step) {
    Progress& progress = progress_[warp];
    const std::uint64_t now = progress.info != nullptr ? *progress.info->instructions : progress.instructions;
    step.instructions += static_cast<std::uint32_t>(now - std::exchange(progress.instructions, now));
    step.small_copies = std::exchange(progress.small_copies, 0);
    step.loads = std::exchange(progress.loads, 0);
    step.stores = std::exchange(progress.stores, 0);
    if (step.kind == Step::Kind::arrive) ++trace_.gates[step.gate].arrivals;
    if (step.kind == Step::Kind::load) ++trace_.gates[step.gate].copies;
    trace_.warps[warp].push_back(step);
    is_over_ |= ++steps_ >= kMostSteps;
  }

  void add(const engine::WarpInfo& warp, const Step& step) {
    progress_[warp.index].info = &warp;
    add(warp.index, step);
  }

  std::uint32_t gate_at(std::uint32_t address, std::uint32_t phase) {
    const auto [found, is_new] = gates_.try_emplace({address, phase}, trace_.gates.size());
    if (is_new)
      trace_.gates.push_back(
          {address == PhaseEvent::kClusterBarrier ? Gate::Kind::cluster : Gate::Kind::mbarrier, address});
    return found->second;
  }

  const engine::Kernel& kernel_;
  PipelineTrace trace_;
  std::vector<Progress> progress_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> phases_;  // Completed ones, by rank and address.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> gates_;   // By address and phase.
  std::size_t steps_ = 0;
  bool is_over_ = false;
};

bool PipelineRecorder::applies_to(const engine::Kernel& kernel) {
  return std::ranges::any_of(
      kernel.sites, [](const engine::Site& site) { return site.is(SiteKind::bulk_copy, SiteKind::warpgroup_product); });
}

PipelineRecorder::PipelineRecorder(const engine::Launch& launch)
    : cluster_size_(launch.cluster_size()),
      blocks_(cluster_size_ > 1 ? 1 : std::bit_width(std::max(launch.sms, 1U)), BlockRecorder(*launch.kernel)) {}

PipelineRecorder::~PipelineRecorder() = default;

std::shared_ptr<const PipelineTrace> PipelineRecorder::finish() {
  return std::make_shared<const PipelineTrace>(std::ranges::max_element(blocks_, {}, &BlockRecorder::steps)->take());
}

// SMs 0, 1, 3, 7 and so on get the last block of a row of the grid, which in a triangle is the longest.
PipelineRecorder::BlockRecorder* PipelineRecorder::recorder_near(const engine::BlockInfo& block) {
  const std::uint32_t cluster = block.sm / cluster_size_;
  const std::size_t index = std::bit_width(cluster);
  if (block.slot != 0 || !std::has_single_bit(cluster + 1) || index >= blocks_.size()) return nullptr;
  return blocks_[index].is_over() ? nullptr : &blocks_[index];
}

PipelineRecorder::BlockRecorder* PipelineRecorder::recorder_of(const engine::BlockInfo& block) {
  return block.sm % cluster_size_ == 0 ? recorder_near(block) : nullptr;
}

void PipelineRecorder::block_started(const engine::BlockInfo& block) {
  if (BlockRecorder* recorder = recorder_of(block)) recorder->start(block.warps);
}

void PipelineRecorder::block_finished(const engine::BlockInfo& block, std::span<const std::uint64_t> instructions) {
  if (BlockRecorder* recorder = recorder_of(block)) recorder->finish(instructions);
}

void PipelineRecorder::access(const engine::Access& access) {
  if (BlockRecorder* recorder = recorder_of(*access.warp->block)) recorder->access(access);
}

void PipelineRecorder::async_access(const engine::AsyncAccess& access) {
  if (BlockRecorder* recorder = recorder_of(*access.warp->block)) recorder->async_access(access);
}

void PipelineRecorder::phase(const PhaseEvent& event) {
  if (BlockRecorder* recorder = recorder_near(*event.owner))
    recorder->phase(event, recorder_of(*event.warp->block) == recorder);
}

void PipelineRecorder::fence(const engine::WarpInfo& warp, std::uint32_t site, engine::LaneMask /*lanes*/) {
  if (BlockRecorder* recorder = recorder_of(*warp.block)) recorder->fence(warp, site);
}

void PipelineRecorder::barrier(const engine::BlockInfo& block, std::uint32_t site, std::uint64_t arrived,
                               std::uint64_t waited) {
  // A warp that only arrived has run on since, so its place in its trace is not known.
  if (BlockRecorder* recorder = recorder_of(block)) recorder->barrier(site, arrived & waited & low_bits(block.warps));
}

}  // namespace stridescope::analysis
