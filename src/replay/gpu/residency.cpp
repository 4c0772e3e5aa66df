// Changes to how many warps the device has to choose from.
#include <algorithm>
#include <utility>

#include "replay/gpu/proposals.hpp"
#include "support/bits.hpp"

namespace stridescope::replay {
namespace {

using analysis::BlockNeeds;
using analysis::Count;
using analysis::Resource;

// An estimate that leaves out spills and L1 has to promise this much before the compiler is asked.
constexpr double kPromising = 0.95;
constexpr double kNearlyAsGood = 1.05;
constexpr std::uint32_t kUsualBlock = 256, kFewestRegisters = 24;

BlockNeeds needs_of(const MeasuredLaunch& measured) {
  return {measured.compiled.resources, static_cast<std::uint32_t>(measured.launch.block.count()),
          measured.launch.dynamic_shared_bytes};
}

template <class Details>
Edit reshaped(Rule rule, const MeasuredLaunch& measured, std::uint64_t blocks, std::uint32_t threads) {
  return {.change = {rule, Details{1.0 * blocks, 1.0 * threads}},
          .shape = analysis::LaunchShape{blocks, threads, measured.launch.dynamic_shared_bytes}};
}

Edit with_block_size(Rule rule, const MeasuredLaunch& measured, std::uint32_t threads) {
  const std::uint64_t all = measured.launch.grid.count() * measured.launch.block.count();
  return reshaped<profile::ResizeBlocks>(rule, measured, divide_up(all, threads), threads);
}

// Drops the steps that promise nothing, and those past the smallest that is nearly as good as any.
std::vector<Edit> promising_steps(EditEvaluator& evaluator, std::vector<Edit> steps) {
  const double now = evaluator.measured().price.duration_ns;
  std::vector<double> durations;
  for (const Edit& step : steps) {
    const std::optional<analysis::Price> price = evaluator.estimate(step);
    durations.push_back(price ? price->duration_ns : now);
  }
  std::vector<Edit> kept;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    if (durations[index] > kPromising * now) continue;
    kept.push_back(std::move(steps[index]));
    if (durations[index] <= kNearlyAsGood * std::ranges::min(durations)) break;
  }
  return kept;
}

void cap_registers(EditEvaluator& evaluator, Best& best) {
  const MeasuredLaunch& measured = evaluator.measured();
  std::vector<Edit> steps;
  BlockNeeds needs = needs_of(measured);
  for (std::uint32_t warps = measured.price.occupancy.warps_per_sm; --needs.resources.registers >= kFewestRegisters;) {
    const std::uint32_t more = occupancy(evaluator.gpu(), needs).warps_per_sm;
    if (more <= std::exchange(warps, more)) continue;
    analysis::CompiledKernel compiled = measured.compiled;
    compiled.resources.registers = needs.resources.registers;
    steps.push_back({.change = {Rule::low_occupancy, profile::FewerRegisters{1.0 * needs.resources.registers}},
                     .compiled = compiled});
  }
  if (steps.empty()) return;
  const Edit nearest = steps.front();
  steps = promising_steps(evaluator, std::move(steps));
  // Where latency is the limit, the report should say that more warps were tried and gain little.
  if (steps.empty()) return measured.price.limit == analysis::Limit::latency ? best.consider(nearest) : void();
  // Without the device's compiler the spills are unknown, so only the nearest step is offered.
  if (measured.units.empty()) return best.consider(steps.front());

  // The deepest cut first. If its spills eat the gain, a milder one may still pay.
  for (const Edit* step : {&steps.back(), &steps[(steps.size() - 1) / 3]}) {
    const std::uint32_t cap = step->compiled->resources.registers;
    const std::optional<analysis::CompiledKernel> compiled = evaluator.recompile(cap);
    if (!compiled) return;
    const toolchain::Resources& used = compiled->resources;
    best.consider({.change = {Rule::low_occupancy,
                              profile::CapRegisters{1.0 * cap, 1.0 * used.registers, 1.0 * used.spill_store_bytes}},
                   .compiled = compiled});
    const bool kept_promise =
        best.get() && best.get()->result.price.duration_ns <= 1.15 * evaluator.estimate(*step)->duration_ns;
    if (kept_promise || steps.size() == 1) return;
  }
}

void cut_shared_memory(EditEvaluator& evaluator, Best& best) {
  const BlockNeeds original = needs_of(evaluator.measured());
  std::vector<Edit> steps;
  BlockNeeds needs = original;
  // Below a quarter it would be another algorithm.
  for (auto step = next_step(evaluator.gpu(), needs);
       step && step->registers == needs.resources.registers && step->shared_bytes < needs.shared_bytes() &&
       (steps.empty() || 4 * step->shared_bytes >= original.shared_bytes());
       step = next_step(evaluator.gpu(), needs)) {
    Edit edit{.change = {Rule::low_occupancy, profile::LessShared{1.0 * step->shared_bytes}}};
    edit.shared_bytes = static_cast<std::int64_t>(step->shared_bytes - original.shared_bytes());
    steps.push_back(std::move(edit));
    needs.resources.shared_bytes = 0;
    needs.dynamic_shared_bytes = static_cast<std::uint32_t>(step->shared_bytes);
  }
  steps = promising_steps(evaluator, std::move(steps));
  if (!steps.empty()) best.consider(steps.back());
}

// For the picture: occupancy against the resource that the edit changes.
void add_curve(const EditEvaluator& evaluator, Edit& edit) {
  BlockNeeds needs = needs_of(evaluator.measured());
  profile::OccupancyPicture& curve = edit.change.outcome.curve.emplace();
  const auto& limits = evaluator.gpu().limits;
  const auto sweep = [&](const char* resource, std::uint32_t& amount, double after, std::uint32_t step,
                         std::uint32_t most) {
    curve.resource = resource;
    curve.before = amount;
    curve.after = after;
    for (amount = step; amount <= most; amount += step) {
      curve.amounts.push_back(amount);
      curve.percents.push_back(occupancy(evaluator.gpu(), needs).percent);
    }
  };
  if (edit.compiled) {
    sweep("registers per thread", needs.resources.registers, edit.compiled->resources.registers, 8,
          limits.registers_per_thread);
  } else if (edit.shape) {
    sweep("threads per block", needs.threads, edit.shape->threads, evaluator.gpu().warp_width,
          limits.threads_per_block);
  } else {
    needs.dynamic_shared_bytes += std::exchange(needs.resources.shared_bytes, 0);
    sweep("shared bytes per block", needs.dynamic_shared_bytes,
          std::get<profile::LessShared>(edit.change.details).shared_bytes, 2048, limits.shared_per_block_optin);
  }
}

double global_lanes(const analysis::Counters& counters) {
  double lanes = 0;
  for (const analysis::AccessCounters& access : counters.accesses)
    lanes += access.space == engine::Space::global ? access[Count::lanes] : 0;
  return lanes;
}

// A loop that strides by the size of the grid does the same work on any grid. A run of one block shows whether it does.
std::optional<Edit> with_more_blocks(EditEvaluator& evaluator) {
  const MeasuredLaunch& measured = evaluator.measured();
  const Dim3 grid = measured.launch.grid;
  const auto threads = static_cast<std::uint32_t>(measured.launch.block.count());
  const double work = global_lanes(measured.counters);
  const double full = 1.0 * evaluator.gpu().sms * measured.price.occupancy.blocks_per_sm;
  const auto arrays = static_cast<double>(std::max<std::size_t>(1, arrays_of(measured).size()));
  const auto blocks = static_cast<std::uint32_t>(std::min(full, work / arrays / threads / 2));
  if (grid.count() != grid.x || blocks < 2 * grid.x) return std::nullopt;
  const std::optional<analysis::Counters> first = evaluator.first_block_of({blocks});
  if (!first || global_lanes(*first) * blocks > 1.6 * work || global_lanes(*first) * blocks < 0.6 * work)
    return std::nullopt;
  // The first block may also just happen to have little to do.
  const std::optional<analysis::Counters> of_larger = evaluator.first_block_of({2 * blocks});
  if (!of_larger || global_lanes(*of_larger) > 0.8 * global_lanes(*first)) return std::nullopt;
  return reshaped<profile::MoreBlocks>(Rule::small_grid, measured, blocks, threads);
}

}  // namespace

std::optional<Candidate> raise_occupancy(EditEvaluator& evaluator) {
  const MeasuredLaunch& measured = evaluator.measured();
  const analysis::Occupancy& now = measured.price.occupancy;
  if (now.warps_per_sm >= evaluator.gpu().sm.warps || measured.price.waves <= 1) return std::nullopt;
  Best best(evaluator);
  if (now.limit == Resource::registers) {
    cap_registers(evaluator, best);
  } else if (now.limit == Resource::shared_memory) {
    cut_shared_memory(evaluator, best);
  } else if (!cooperates(*measured.launch.kernel)) {
    std::vector<Edit> sizes;
    for (const std::uint32_t threads : {kUsualBlock / 4, kUsualBlock / 2, kUsualBlock})
      sizes.push_back(with_block_size(Rule::low_occupancy, measured, threads));
    sizes = promising_steps(evaluator, std::move(sizes));
    if (!sizes.empty()) best.consider(sizes.back());
  }
  if (best.get()) add_curve(evaluator, best.get()->edit);
  return best.get();
}

std::optional<Candidate> spread_grid(Study& study) {
  EditEvaluator& evaluator = study.evaluator;
  const MeasuredLaunch& measured = evaluator.measured();
  const double now = measured.price.duration_ns;
  if (measured.price.waves > 0.5 || now < 1.2 * fixed_ns(measured.price)) return std::nullopt;
  Best best(evaluator);
  if (std::optional<Edit> edit = with_more_blocks(evaluator)) {
    best.consider(std::move(*edit));
  } else if (!cooperates(*measured.launch.kernel) && measured.launch.grid.count() < evaluator.gpu().sms) {
    for (std::uint32_t threads = kUsualBlock; threads >= evaluator.gpu().warp_width; threads /= 2) {
      if (2 * threads <= measured.launch.block.count())
        best.consider(with_block_size(Rule::small_grid, measured, threads));
    }
  }
  // Sharing the loops out means editing the kernel, so it has to gain clearly more than a new launch.
  if (!best.get() || !std::holds_alternative<profile::MoreBlocks>(best.get()->edit.change.details)) {
    std::optional<Candidate> shared_out = give_loops_to_more_threads(study, Rule::small_grid);
    const double so_far = best.get() ? best.get()->result.price.duration_ns : now;
    if (shared_out && is_worth_rewriting(measured, *shared_out) &&
        shared_out->result.price.duration_ns < Best::kWorthTheTrouble * so_far)
      best.get() = std::move(shared_out);
  }
  // Where nothing helps, the advice to find more parallel work still stands.
  if (best.get() && best.get()->result.price.duration_ns > 0.8 * now) return std::nullopt;
  return best.get();
}

std::optional<Candidate> stop_spilling(EditEvaluator& evaluator) {
  const MeasuredLaunch& measured = evaluator.measured();
  const auto& limits = evaluator.gpu().limits;
  const auto threads = static_cast<std::uint32_t>(
      round_up(measured.launch.block.count(), evaluator.gpu().warp_width * evaluator.gpu().sm.partitions));
  const std::uint32_t cap = std::min(limits.registers_per_thread, limits.registers_per_block / threads / 8 * 8);
  double spilling_ns = 0;
  for (const analysis::SiteCost& cost : measured.price.sites)
    spilling_ns += cost.local == analysis::LocalKind::spill ? cost.duration_ns : 0;
  if (spilling_ns < 0.02 * measured.price.duration_ns || measured.compiled.resources.registers >= cap)
    return std::nullopt;
  Best best(evaluator);
  if (const auto compiled = evaluator.recompile(cap))
    best.consider({.change = {Rule::local_memory,
                              profile::MoreRegisters{1.0 * compiled->resources.registers},
                              {},
                              "spilled registers"},
                   .compiled = compiled});
  return best.get();
}

}  // namespace stridescope::replay
