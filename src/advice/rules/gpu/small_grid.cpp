#include <fmt/core.h>

#include <algorithm>

#include "advice/gpu_lines.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

// In units of a launch's fixed cost: a short launch has little to gain. One that is near its floor is reported only if
// a replay shows a gain.
constexpr double kShortLaunch = 2, kNearTheFloor = 3;

constexpr double kManyThreads = 0.2;  // Of those that the device has room for.

bool is_limited_outside_the_sms(const profile::Kernel& kernel) {
  using enum profile::Limit;
  return kernel.limit == l2_reads || kernel.limit == l2_writes || kernel.limit == dram || kernel.limit == atomics;
}

// Whether the fix for another cause launches more threads already.
bool spreads_anyway(const Context& context, const profile::Kernel& kernel) {
  return std::ranges::any_of(context.trials(kernel.symbol), [](const profile::Trial* trial) {
    return std::holds_alternative<profile::SpreadLoop>(trial->changes.front().details);
  });
}

void advise(const profile::Change* change, const Terms& terms, double sms, profile::Fix& fix) {
  if (const auto* more = profile::change_as<profile::MoreBlocks>(change)) {
    const std::string shape = launch_words(more->blocks, more->threads, terms);
    fix.text = fmt::format(
        "Launch {}: the kernel's loop already spreads its work over any grid. An array with an element "
        "for each {} must grow to match.",
        shape, terms.block);
    fix.replay = "with " + shape;
  } else if (const auto* resized = profile::change_as<profile::ResizeBlocks>(change)) {
    const std::string shape = launch_words(resized->blocks, resized->threads, terms);
    fix.text = fmt::format("Launch the same {}s as {}, which reach more SMs.", terms.thread, shape);
    fix.replay = "with " + shape;
  } else {
    fix.text = fmt::format(
        "Split the work among at least {} {}s, or batch several independent problems in one launch. "
        "Work that is serial by nature runs faster on the CPU.",
        sms, terms.block);
  }
}

Findings find(const Context& context) {
  Findings findings;
  for (const profile::Kernel& kernel : context.profile().kernels) {
    profile::Finding finding{.rule = Rule::small_grid, .symbol = kernel.symbol, .where = kernel.where};
    const profile::Change* change = context.best_change(finding);
    const auto blocks = static_cast<double>(kernel.grid.count());
    const double sms = kernel.facts.sms;
    const double duration = kernel.metrics[Metric::duration_ns];
    const double fixed = static_cast<double>(kernel.launches) * kernel.facts.launch_ns;
    if (change == nullptr && (spreads_anyway(context, kernel) || 2 * blocks > sms ||
                              is_limited_outside_the_sms(kernel) || duration < kNearTheFloor * fixed))
      continue;

    const double threads = blocks * static_cast<double>(kernel.block.count());
    const double room = sms * kernel.facts.max_warps_per_sm * kernel.facts.warp_width;
    if (change == nullptr && threads >= kManyThreads * room) continue;
    const Terms& terms = terms_for(context, kernel.symbol);
    finding.message = fmt::format(
        "The launch has {} of {}, {}. A {} never spreads over several SMs, and the device has room for {} {}s.",
        counted(blocks, terms.block), counted(static_cast<double>(kernel.block.count()), terms.thread),
        2 * blocks <= sms ? fmt::format("so {} of the {} SMs stay idle", sms - blocks, sms)
                          : fmt::format("which fill {} of the {} SMs' places", format_share(threads / room), sms),
        terms.block, format_count(room), terms.thread);
    if (const auto* spread = profile::change_as<profile::SpreadLoop>(change)) {
      advise_spreading(*spread, kernel, terms, finding.fix);
      finding.related = change->related;
    } else {
      advise(change, terms, sms, finding.fix);
    }

    if (duration < kShortLaunch * fixed) finding.severity = profile::Severity::note;
    // Nothing shows that the work can be split, so the estimate claims half of what a full grid would save.
    const double variable = duration > 0 ? std::max(0.0, 1 - fixed / duration) : 0;
    finding.cost_share = context.time_share(kernel.metrics) * variable * std::max(0.0, 1 - blocks / sms) / 2;
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

extern const RuleDefinition small_grid_rule = {Rule::small_grid, "A launch has too few blocks to keep the device busy.",
                                               find};

}  // namespace stridescope::advice
