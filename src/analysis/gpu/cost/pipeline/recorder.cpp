#include "analysis/gpu/cost/pipeline/recorder.hpp"

#include <algorithm>

#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using engine::PhaseEvent;
using engine::SiteKind;

constexpr std::size_t kMostSteps = 50'000;  // A longer block goes on as it began.

}  // namespace

bool PipelineRecorder::applies_to(const engine::Kernel& kernel) {
  return std::ranges::any_of(
      kernel.sites, [](const engine::Site& site) { return site.is(SiteKind::bulk_copy, SiteKind::warpgroup_product); });
}

void PipelineRecorder::add(std::uint32_t warp, Step step) {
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

void PipelineRecorder::add(const engine::WarpInfo& warp, const Step& step) {
  progress_[warp.index].info = &warp;
  add(warp.index, step);
}

std::uint32_t PipelineRecorder::gate_at(std::uint32_t address, std::uint32_t phase) {
  const auto [found, is_new] = gates_.try_emplace({address, phase}, trace_.gates.size());
  if (is_new)
    trace_.gates.push_back(
        {address == PhaseEvent::kClusterBarrier ? Gate::Kind::cluster : Gate::Kind::mbarrier, address});
  return found->second;
}

void PipelineRecorder::block_started(const engine::BlockInfo& block) {
  if (!is_traced(block)) return;
  trace_.warps.resize(block.warps);
  progress_.resize(block.warps);
}

void PipelineRecorder::block_finished(const engine::BlockInfo& block, std::span<const std::uint64_t> instructions) {
  if (!is_traced(block)) return;
  for (std::uint32_t warp = 0; warp < block.warps; ++warp) {
    progress_[warp].info = nullptr;
    add(warp, {.instructions = static_cast<std::uint32_t>(instructions[warp] - progress_[warp].instructions)});
  }
  is_over_ = true;
}

void PipelineRecorder::access(const engine::Access& access) {
  if (access.space != engine::Space::global || !is_traced(*access.warp->block) ||
      kernel_.sites[access.site].is(SiteKind::bulk_copy))
    return;
  Progress& progress = progress_[access.warp->index];
  progress.info = access.warp;
  if (kernel_.sites[access.site].is(SiteKind::async_copy)) return void(++progress.small_copies);
  ++(access.kind == engine::AccessKind::load ? progress.loads : progress.stores);
}

void PipelineRecorder::async_access(const engine::AsyncAccess& access) {
  if (!is_traced(*access.warp->block)) return;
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

void PipelineRecorder::phase(const PhaseEvent& event) {
  if (!is_in_cluster(*event.owner)) return;
  std::uint32_t& completed = phases_[{event.owner->rank, event.address}];
  const bool passes = event.kind == PhaseEvent::Kind::pass;
  if (is_traced(*event.warp->block) && event.lanes != 0 && event.kind != PhaseEvent::Kind::bytes) {
    // A wait for the phase before the first finds a gate with no arrivals, which is open.
    add(*event.warp, {.kind = passes ? Step::Kind::pass : Step::Kind::arrive,
                      .site = event.site,
                      .gate = gate_at(event.address, completed - (passes ? 1 : 0))});
  }
  completed += event.completes ? 1 : 0;
}

void PipelineRecorder::fence(const engine::WarpInfo& warp, std::uint32_t site, engine::LaneMask /*lanes*/) {
  if (!is_traced(*warp.block)) return;
  const engine::Site& code = kernel_.sites[site];
  const bool commits = code.is(SiteKind::commit_products, SiteKind::commit_bulk_copies, SiteKind::commit_copies);
  if (!commits && !code.is(SiteKind::wait_for_products, SiteKind::wait_for_bulk_copies, SiteKind::wait_for_copies))
    return;
  add(warp, {.kind = commits ? Step::Kind::commit : Step::Kind::wait_for_groups, .site = site});
}

void PipelineRecorder::barrier(const engine::BlockInfo& block, std::uint32_t site, std::uint64_t arrived,
                               std::uint64_t waited) {
  if (!is_traced(block)) return;
  const auto gate = static_cast<std::uint32_t>(trace_.gates.size());
  trace_.gates.push_back({kernel_.sites[site].is(SiteKind::barrier) ? Gate::Kind::barrier : Gate::Kind::warpgroup});
  // A warp that only arrived has run on since, so its place in its trace is not known.
  for (const unsigned warp : SetBits(arrived & waited & low_bits(block.warps))) {
    add(warp, {.kind = Step::Kind::arrive, .site = site, .gate = gate});
    add(warp, {.kind = Step::Kind::pass, .site = site, .gate = gate});
  }
}

}  // namespace stridescope::analysis
