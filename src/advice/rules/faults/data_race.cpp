#include <fmt/format.h>

#include <optional>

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

std::optional<Diagnosis> of_asynchronous_work(RaceCause cause) {
  switch (cause) {
    case RaceCause::missing_phase:
      return {
          {"that write is an asynchronous copy, and no wait for the phase of the mbarrier in which it completes lies "
           "between the two",
           "Wait on the copy's mbarrier first, with the parity of this use of it: 0 for the first, then 1, and so "
           "on."}};
    case RaceCause::short_byte_count:
      return {{"the phase that was waited for completed before that copy, because it expected too few bytes",
               "Pass expect_tx the bytes of all the copies of the stage, edges included."}};
    case RaceCause::unfinished_product:
      return {{"that read is a wgmma, which may go on until a wgmma.wait_group covers its group",
               "Release the stage only after waiting for the group that reads it, and wait for that release before "
               "refilling it."}};
    case RaceCause::unfinished_store:
      return {
          {"that read is a bulk copy, which may go on until a wait covers its group",
           "Commit the copy and call cp.async.bulk.wait_group.read, and then a barrier, before writing there again."}};
    case RaceCause::early_copy:
      return {{"the copy starts before that access is known to be over",
               "Make the thread that copies wait, at a barrier or an mbarrier, until the others have finished with the "
               "tile."}};
    case RaceCause::missing_proxy_fence:
      return {{"a wgmma or a bulk copy sees an ordinary store only after a proxy fence, and none lies between the two",
               "Call fence.proxy.async in each writing thread, after its stores and before the barrier."}};
    default: return std::nullopt;
  }
}

Diagnosis diagnose(const profile::Fault& fault, const Race& race, const Terms& terms) {
  if (race.cause == RaceCause::unfinished_store && fault.space == profile::Space::global) {
    return {"that read is an asynchronous copy, which may go on until something has waited for it",
            "Wait for the copy, and then for the thread that did so, before overwriting its source."};
  }
  if (const std::optional<Diagnosis> diagnosis = of_asynchronous_work(race.cause)) return *diagnosis;
  if (race.cause == RaceCause::stale_read) {
    return {"the read goes through the read-only cache, which need not see the stores of the same launch",
            "Read it with a plain load: without __ldg, and not through a const restrict pointer."};
  }
  if (race.cause == RaceCause::barrier_flags) {
    const char* flag = fault.space == profile::Space::shared ? "CLK_LOCAL_MEM_FENCE" : "CLK_GLOBAL_MEM_FENCE";
    return {fmt::format("the barrier between the two lacks {}, so it does not order this memory", flag),
            fmt::format("Add {} to the barrier's flags.", flag)};
  }
  if (race.cause == RaceCause::volatile_snapshot) {
    return {"volatile accesses may overlap, so this is allowed, but the read gives either the old value or the new one",
            "If it needs the new one, wait for a flag that follows a fence, or read it in a later launch."};
  }
  if (race.cause == RaceCause::volatile_only && race.reach != Reach::blocks) {
    return {fmt::format("volatile does not make one {} wait for another", terms.warp),
            fmt::format("Put {} between the two accesses.", terms.barrier)};
  }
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

// For the causes that have no second access. Returns whether it is one.
bool word_alone(const Context& context, const profile::Fault& fault, const Race& race, const Terms& terms,
                profile::Finding& finding) {
  if (race.cause == RaceCause::accumulator) {
    finding.message = fmt::format(
        "This uses the accumulator of the wgmma on {} before a wgmma.wait_group has covered its group, so its value is "
        "undefined.",
        line_beside(context, fault.related.front(), finding));
    finding.fix.text = "Commit the group and wait for it first, leaving only later groups running.";
    return true;
  }
  const bool is_late = race.cause == RaceCause::neighbour_exited;
  if (!is_late && race.cause != RaceCause::neighbour_unstarted) return false;
  finding.related.clear();
  finding.message = fmt::format("{} {} in block {} of its cluster, which may {}{}.", who_does(race.access, terms),
                                fault.array, fmt::join(race.other.by.block, ","),
                                is_late ? "have exited by then" : "not have started yet", how_often(fault));
  finding.fix.text = is_late ? "Keep every block until the others have finished with its shared memory: end the kernel "
                               "with a cluster barrier."
                             : "Pass a cluster barrier before the first access to another block's shared memory.";
  return true;
}

Findings find(const Context& context) {
  return from_faults<profile::Race>(context, [&](const profile::Fault& fault, const profile::Race& race,
                                                 const Terms& terms, profile::Finding& finding) {
    if (fault.related.empty() || word_alone(context, fault, race, terms, finding)) return;
    if (race.cause == RaceCause::volatile_snapshot) finding.severity = profile::Severity::note;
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
