#include <fmt/core.h>

#include "advice/fault_findings.hpp"

namespace stridescope::advice {
namespace {

using profile::Race;
using profile::RaceCause;
using profile::Reach;

struct Diagnosis {
  std::string reason, fix;
};

Diagnosis between_blocks(const Race& race, const Terms& terms) {
  const std::string barrier =
      race.has_barrier ? fmt::format("{} orders only the {}s of one {}", terms.barrier, terms.thread, terms.block)
                       : fmt::format("{}s run in any order", terms.block);
  return {fmt::format("{}, so the result changes from run to run", barrier),
          "Write to a separate array or element, or end the kernel between the two accesses and launch a second one."};
}

std::string_view barrier_for(const Race& race, const Terms& terms) {
  return race.reach == Reach::lanes ? terms.warp_barrier : terms.barrier;
}

Diagnosis within_block(const profile::Fault& fault, const Race& race, const Terms& terms) {
  const bool lanes = race.reach == Reach::lanes;
  std::string reason =
      race.has_barrier ? fmt::format("no {} lies between the two", terms.barrier) : "nothing orders the two";
  if (lanes) reason += fmt::format(", and the lanes of a {} need not run in step", terms.warp);
  const std::string_view barrier = barrier_for(race, terms);
  if (fault.related.front() == fault.where && race.access.kind == profile::AccessKind::load) {
    return {reason, fmt::format("End each round of the loop with {0}. If a round reads what it overwrites, read into a "
                                "variable and call {0} before writing.",
                                barrier)};
  }
  if (fault.related.front() == fault.where && race.access.kind == profile::AccessKind::store) {
    return {reason + ", so either value may stay",
            fmt::format("Let one {} write each element, or combine the values with an atomic.", terms.thread)};
  }
  return {reason, fmt::format("Put {} between the two accesses; in a loop, also before the next round's.", barrier)};
}

Diagnosis diagnose(const profile::Fault& fault, const Race& race, const Terms& terms) {
  const bool far_apart = race.reach == Reach::blocks;
  if (race.cause == RaceCause::narrow_scope) {
    return {fmt::format("an operation of {0} scope is atomic only within its {0}", terms.block),
            "Use the form with device scope."};
  }
  if (race.cause == RaceCause::missing_acquire) {
    return {
        "the signal had arrived, but no fence of enough scope follows the wait for it, so a cached value may be used",
        fmt::format("Call {} after the wait or the lock, or make that read an acquire.", terms.fence)};
  }
  if (race.cause == RaceCause::missing_release) {
    return {"they are ordered only if both use the same flag or lock, with a fence of device scope before the signal",
            fmt::format("Call {} before setting the flag or releasing the lock, and again after waiting for it.",
                        terms.fence)};
  }
  if (race.cause == RaceCause::missing_wait) {
    return {"that write is an asynchronous copy, and nothing has waited for it yet",
            fmt::format("Commit the copy and wait for its group, and then call {} before other {}s read it.",
                        terms.barrier, terms.thread)};
  }
  if (race.cause == RaceCause::volatile_only) {
    return {fmt::format("volatile neither makes an update atomic nor makes one {} wait for another", terms.block),
            fmt::format("Use an atomic (such as {}), or end the kernel between the two accesses.", terms.atomic_add)};
  }
  if (race.cause == RaceCause::mixed_atomic) {
    return {"an atomic or volatile access is safe only against others of its kind, and nothing orders these two",
            far_apart ? "Make both accesses atomic, or move the plain one into another launch."
                      : fmt::format("Put {} between the two, or make both accesses atomic.", barrier_for(race, terms))};
  }
  if (race.cause == RaceCause::lost_update) {
    return {fmt::format("several {}s read the old value and write a new one, so updates get lost", terms.thread),
            fmt::format("Make the update atomic (such as {}), or give each element to one {}.", terms.atomic_add,
                        terms.thread)};
  }
  return far_apart ? between_blocks(race, terms) : within_block(fault, race, terms);
}

Findings find(const Context& context) {
  return from_faults<profile::Race>(context, [&](const profile::Fault& fault, const profile::Race& race,
                                                 const Terms& terms, profile::Finding& finding) {
    if (fault.related.empty()) return;
    const Diagnosis diagnosis = diagnose(fault, race, terms);
    finding.message =
        fmt::format("{} {} at byte {:.0f}, which {} {} on {}{}. {}.", who_does(race.access, terms), fault.array,
                    race.access.offset, thread_of(race.other.by, terms), verb_of(race.other),
                    line_beside(context, fault.related.front(), finding), how_often(fault),
                    diagnosis.reason.starts_with(terms.barrier) ? diagnosis.reason : capitalised(diagnosis.reason));
    finding.fix.text = diagnosis.fix;
  });
}

}  // namespace

extern const RuleDefinition data_race_rule = {
    Rule::data_race, "Two threads access one address, at least one writes, and nothing orders them.", find};

}  // namespace stridescope::advice
