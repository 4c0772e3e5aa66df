#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "advice/gpu_terms.hpp"
#include "advice/held_registers.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

constexpr double kLowOccupancy = 0.75;

std::string cause(const profile::Kernel& kernel, const Terms& terms) {
  const profile::Resource limit = kernel.facts.occupancy_limit;
  if (limit == profile::Resource::registers)
    return fmt::format("With {} registers a {}", kernel.facts.registers, terms.thread);
  if (limit == profile::Resource::shared_memory) {
    return fmt::format("With {} of {} a {}", format_bytes(kernel.facts.shared_bytes), terms.shared, terms.block);
  }
  return fmt::format("With {}s of {}", terms.block, counted(static_cast<double>(kernel.block.count()), terms.thread));
}

void advise_register_cap(const profile::Kernel& kernel, const profile::CapRegisters& capped, profile::Fix& fix) {
  const double cap = capped.cap, spilled = capped.spill_bytes;
  fix.replay = fmt::format("with {} registers", capped.registers);
  const bool cuda = kernel.dialect == profile::Dialect::cuda;
  fix.text = fmt::format(
      "Cap the kernel at {} registers with {}; the compiler then spills {}.", cap,
      cuda ? fmt::format("__maxnreg__({})", cap) : fmt::format("the build option -cl-nv-maxrregcount={}", cap),
      spilled > 0 ? format_bytes(spilled) + ", which the replay counts" : "nothing");
}

void advise(const Context& context, const profile::Kernel& kernel, const profile::Change* change, profile::Fix& fix) {
  const Terms& terms = terms_for(context, kernel.symbol);
  if (change == nullptr) {
    const auto& step = kernel.facts.next_occupancy;
    fix.text =
        !step ? fmt::format("Choose a {} size that lets more {}s be resident, such as 256.", terms.block, terms.warp)
              : fmt::format("Make room for more {}s: {}.", terms.warp, step->text);
  } else if (const auto* less = profile::change_as<profile::LessShared>(change)) {
    const std::string bytes = format_count(less->shared_bytes);
    fix.text = fmt::format("Use at most {} bytes of {} a {}.", bytes, terms.shared, terms.block);
    fix.replay = fmt::format("with {} bytes and the same work", bytes);
  } else if (const auto* resized = profile::change_as<profile::ResizeBlocks>(change)) {
    const double threads = resized->threads;
    fix.text = fmt::format("Launch the same {}s in {}s of {}.", terms.thread, terms.block, threads);
    fix.replay = fmt::format("with {}s of {}", terms.block, threads);
  } else if (const auto* fewer = profile::change_as<profile::FewerRegisters>(change)) {
    fix.text =
        fmt::format("Keep fewer values alive at once, so that {} registers do without spilling.", fewer->registers);
    fix.replay = fmt::format("with {} registers", fewer->registers);
  } else if (const auto* capped = profile::change_as<profile::CapRegisters>(change)) {
    advise_register_cap(kernel, *capped, fix);
  }
}

void draw_pictures(const profile::Kernel& kernel, const profile::Change* change, profile::Pictures& pictures) {
  const profile::KernelFacts& facts = kernel.facts;
  const double schedulers = std::max(1.0, facts.schedulers);
  const double warps = std::max(1.0, std::round(facts.warps_per_sm / schedulers));
  // A warp is busy for its share of the issue slots, and waits for the rest of its life.
  const double busy = facts.issue_share / warps, wait = facts.wait_cycles;
  if (busy > 0 && busy < 1) {
    const double after = change != nullptr ? std::round(change->outcome.warps_per_sm / schedulers) : 0;
    pictures.warps = {warps, after, std::max(1.0, wait * busy / (1 - busy)), wait};
  }
  if (change != nullptr) pictures.occupancy = change->outcome.curve;
}

// Only where more warps would gain: a replay says so or, without replays, latency is what limits the kernel.
Findings find(const Context& context) {
  Findings findings;
  for (const profile::Kernel& kernel : context.profile().kernels) {
    profile::Finding finding{.rule = Rule::low_occupancy, .symbol = kernel.symbol, .where = kernel.where};
    const profile::Change* change = context.best_change(finding);
    const double warps = kernel.facts.warps_per_sm, most = kernel.facts.max_warps_per_sm;
    const bool waits = kernel.limit == profile::Limit::latency && kernel.facts.waves > 1;
    if (change == nullptr && (!waits || warps >= kLowOccupancy * most)) continue;

    const Terms& terms = terms_for(context, kernel.symbol);
    finding.message = fmt::format(
        "{}, an SM holds {} of its {} {}s ({} occupancy). While one {} waits for memory the others should run, and "
        "here there are too few to fill the wait.",
        cause(kernel, terms), warps, most, terms.warp, format_share(warps / most), terms.warp);
    const double next = kernel.facts.next_occupancy ? kernel.facts.next_occupancy->warps_per_sm : warps;
    finding.cost_share = context.time_share(kernel.metrics) * (1 - warps / (next > warps ? next : most)) / 2;
    advise(context, kernel, change, finding.fix);
    if (kernel.facts.occupancy_limit == profile::Resource::registers) {
      finding.message += held_at_peak(kernel.facts.register_use);
      if (change == nullptr || profile::change_as<profile::FewerRegisters>(change) != nullptr)
        finding.fix.text += shorten_a_life(kernel.facts.register_use);
    }
    draw_pictures(kernel, change, finding.pictures);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

extern const RuleDefinition low_occupancy_rule = {Rule::low_occupancy,
                                                  "Too few warps are resident to cover their waits.", find};

}  // namespace stridescope::advice
