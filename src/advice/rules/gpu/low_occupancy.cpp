#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "advice/declarations.hpp"
#include "advice/gpu_terms.hpp"
#include "advice/pictures.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

constexpr double kLowOccupancy = 0.75;

std::string cause(const profile::Kernel& kernel, const Terms& terms) {
  const std::string limit = text_in(kernel.evidence, "occupancy_limit");
  if (limit.starts_with("register"))
    return fmt::format("With {} registers a {}", number_in(kernel.evidence, "registers"), terms.thread);
  if (limit.starts_with("shared")) {
    return fmt::format("With {} of {} a {}", format_bytes(number_in(kernel.evidence, "shared_bytes")), terms.shared,
                       terms.block);
  }
  return fmt::format("With {}s of {}", terms.block, counted(static_cast<double>(kernel.block.count()), terms.thread));
}

void advise_register_cap(const Context& context, const profile::Kernel& kernel, const profile::Change& change,
                         profile::Fix& fix) {
  const double cap = number_in(change.evidence, "cap"), spilled = number_in(change.evidence, "spill_bytes");
  fix.replay = fmt::format("with {} registers", number_in(change.evidence, "registers"));
  if (change.kind == "fewer-registers") {
    fix.text = fmt::format("Keep fewer values alive at once, so that {} registers do without spilling.", cap);
    return;
  }
  const bool cuda = kernel.dialect == profile::Dialect::cuda;
  fix.text = fmt::format(
      "Cap the kernel at {} registers with {}; the compiler then spills {}.", cap,
      cuda ? fmt::format("__maxnreg__({})", cap) : fmt::format("the build option -cl-nv-maxrregcount={}", cap),
      spilled > 0 ? format_bytes(spilled) + ", which the replay counts" : "nothing");
  if (cuda) fix.patch = patch_register_cap(context, kernel, cap);
}

void advise(const Context& context, const profile::Kernel& kernel, const profile::Change* change, profile::Fix& fix) {
  const Terms& terms = terms_for(context, kernel.symbol);
  if (change == nullptr) {
    const std::string step = text_in(kernel.evidence, "next_step");
    fix.text = step.empty() ? fmt::format("Choose a {} size that lets more {}s be resident, such as 256.", terms.block,
                                          terms.warp)
                            : fmt::format("Make room for more {}s: {}.", terms.warp, step);
  } else if (change->kind == "less-shared") {
    const std::string bytes = format_count(number_in(change->evidence, "shared_bytes"));
    fix.text = fmt::format("Use at most {} bytes of {} a {}.", bytes, terms.shared, terms.block);
    fix.replay = fmt::format("with {} bytes and the same work", bytes);
  } else if (change->kind == "block-size") {
    const double threads = number_in(change->evidence, "threads");
    fix.text = fmt::format("Launch the same {}s in {}s of {}.", terms.thread, terms.block, threads);
    fix.replay = fmt::format("with {}s of {}", terms.block, threads);
  } else {
    advise_register_cap(context, kernel, *change, fix);
  }
}

void draw_pictures(const profile::Kernel& kernel, const profile::Change* change, profile::Evidence& picture) {
  const profile::Evidence& facts = kernel.evidence;
  const double schedulers = std::max(1.0, number_in(facts, "schedulers"));
  const double warps = std::max(1.0, std::round(number_in(facts, "warps_per_sm") / schedulers));
  // A warp is busy for its share of the issue slots, and waits for the rest of its life.
  const double busy = number_in(facts, "issue_share") / warps, wait = number_in(facts, "wait_cycles");
  if (busy > 0 && busy < 1) {
    const double after = change != nullptr ? std::round(number_in(change->evidence, "warps_per_sm") / schedulers) : 0;
    draw(picture, WarpsPicture{warps, after, std::max(1.0, wait * busy / (1 - busy)), wait});
  }
  if (change == nullptr || !change->evidence.series.contains("amounts")) return;
  draw(picture, OccupancyPicture{series_in(change->evidence, "amounts"), series_in(change->evidence, "percents"),
                                 number_in(change->evidence, "amount_before"),
                                 number_in(change->evidence, "amount_after"), text_in(change->evidence, "resource")});
}

}  // namespace

// Only where more warps would gain: a replay says so or, without replays, latency is what limits the kernel.
Findings low_occupancy(const Context& context) {
  Findings findings;
  for (const profile::Kernel& kernel : context.profile().kernels) {
    profile::Finding finding{.rule = "low-occupancy", .symbol = kernel.symbol, .where = kernel.where};
    const profile::Change* change = context.best_change(finding);
    const double warps = number_in(kernel.evidence, "warps_per_sm"),
                 most = number_in(kernel.evidence, "max_warps_per_sm");
    const bool waits = kernel.limit.find("latency") != std::string::npos && number_in(kernel.evidence, "waves") > 1;
    if (change == nullptr && (!waits || warps >= kLowOccupancy * most)) continue;

    const Terms& terms = terms_for(context, kernel.symbol);
    finding.message = fmt::format(
        "{}, an SM holds {} of its {} {}s ({} occupancy). While one {} waits for memory the others should run, and "
        "here "
        "there are too few to fill the wait.",
        cause(kernel, terms), warps, most, terms.warp, format_share(warps / most), terms.warp);
    const double next = std::max(number_in(kernel.evidence, "next_warps_per_sm"), warps);
    finding.cost_share = context.time_share(kernel.metrics) * (1 - warps / (next > warps ? next : most)) / 2;
    advise(context, kernel, change, finding.fix);
    draw_pictures(kernel, change, finding.picture);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace stridescope::advice
