#include "cli/occupancy/assessment.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "advice/held_registers.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace stridescope::cli {
namespace {

using profile::Rule;
using profile::Severity;

constexpr double kLowOccupancy = 0.75, kSmallestIdleShare = 0.1;

profile::Finding& add_finding(Assessment& result, Rule rule, Severity severity) {
  SourceLine where = result.registers ? result.registers->peak_line : SourceLine();
  if (where.file.empty() && result.kernel.shader) where.file = result.kernel.shader->file;
  return result.findings.emplace_back(profile::Finding{.rule = rule,
                                                       .severity = severity,
                                                       .symbol = result.kernel.name,
                                                       .where = where,
                                                       .cost_share = result.idle_share});
}

// Only a run tells whether a kernel waits, so its finding is a note.
void judge_occupancy(const device::Gpu& gpu, Assessment& result) {
  const bool is_shader = result.kernel.shader.has_value();
  if (!result.step || result.fit.warps_per_sm >= kLowOccupancy * gpu.sm.warps || (is_shader && !result.more_waves_help))
    return;
  profile::Finding& finding = add_finding(result, Rule::low_occupancy, is_shader ? Severity::warning : Severity::note);
  const bool by_registers = result.fit.limit == analysis::Resource::registers;
  finding.message = fmt::format(
      "With {}, {} has {} occupancy{}.{}",
      by_registers ? counted(result.needs.resources.registers, "register")
                   : format_bytes(static_cast<double>(result.needs.shared_bytes())) + " of shared memory",
      result.kernel.name, format_share(result.fit.percent / 100), is_shader ? ", too little to cover its fetches" : "",
      by_registers ? advice::held_at_peak(result.registers) : "");
  finding.fix.text =
      fmt::format("{}.{}", result.step->text, by_registers ? advice::shorten_a_life(result.registers) : "");
}

void judge_spills(Assessment& result) {
  const toolchain::Resources& resources = result.needs.resources;
  if (resources.spill_store_bytes == 0 && (resources.stack_bytes == 0 || !result.kernel.shader)) return;
  profile::Finding& finding = add_finding(result, Rule::local_memory, Severity::warning);
  if (resources.spill_store_bytes == 0) {
    finding.message = fmt::format("{} keeps {} a lane in scratch memory, since registers cannot be indexed.",
                                  result.kernel.name, format_bytes(resources.stack_bytes));
    finding.fix.text = "Unroll the loops until every index is a constant, or make the array smaller.";
    return;
  }
  finding.message = fmt::format("{} spills {} to memory.{}", result.kernel.name,
                                format_bytes(resources.spill_store_bytes), advice::held_at_peak(result.registers));
  finding.fix.text = "Keep fewer values alive at once." + advice::shorten_a_life(result.registers);
}

}  // namespace

Assessment assess(const device::Gpu& gpu, KernelResources kernel, const analysis::BlockNeeds& needs, bool by_line) {
  Assessment result{std::move(kernel), needs, analysis::occupancy(gpu, needs), analysis::next_step(gpu, needs)};
  if (by_line && result.kernel.register_use) result.registers = result.kernel.register_use();
  if (result.kernel.shader) {
    if (result.step) result.step->text = replace_all(result.step->text, "warp", "wave");
    const double useful =
        std::min<double>(result.kernel.shader->waits.most_waves_needed() * gpu.sm.partitions, gpu.sm.warps);
    result.idle_share = std::max(0.0, 1 - result.fit.warps_per_sm / useful);
    result.more_waves_help = result.idle_share >= kSmallestIdleShare;
  }
  if (const auto why = analysis::why_it_cannot_run(gpu, needs)) {
    add_finding(result, Rule::refused_launch, Severity::error).message =
        fmt::format("{} cannot run: {}.", result.kernel.name, *why);
    return result;
  }
  judge_occupancy(gpu, result);
  judge_spills(result);
  return result;
}

}  // namespace stridescope::cli
