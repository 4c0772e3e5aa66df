#include <fmt/core.h>

#include "advice/gpu_terms.hpp"

namespace stridescope::advice {
namespace {

struct Diagnosis {
  std::string reason, fix;
};

Diagnosis between_blocks(const profile::Fault& fault, const Terms& terms) {
  const std::string barrier =
      number_in(fault.evidence, "has_barrier") != 0
          ? fmt::format("{} orders only the {}s of one {}", terms.barrier, terms.thread, terms.block)
          : fmt::format("{}s run in any order", terms.block);
  return {fmt::format("{}, so the result changes from run to run", barrier),
          "Write to a separate array or element, or end the kernel between the two accesses and launch a second one."};
}

std::string_view barrier_for(const profile::Fault& fault, const Terms& terms) {
  return text_in(fault.evidence, "relation") == "lanes" ? terms.warp_barrier : terms.barrier;
}

Diagnosis within_block(const profile::Fault& fault, const Terms& terms) {
  const bool lanes = text_in(fault.evidence, "relation") == "lanes";
  std::string reason = number_in(fault.evidence, "has_barrier") != 0
                           ? fmt::format("no {} lies between the two", terms.barrier)
                           : "nothing orders the two";
  if (lanes) reason += fmt::format(", and the lanes of a {} need not run in step", terms.warp);
  const std::string_view barrier = barrier_for(fault, terms);
  if (fault.related.front() == fault.where && verb_of(fault) == "reads") {
    return {reason, fmt::format("End each round of the loop with {0}. If a round reads what it overwrites, read into a "
                                "variable and call {0} before writing.",
                                barrier)};
  }
  if (fault.related.front() == fault.where && verb_of(fault) == "writes") {
    return {reason + ", so either value may stay",
            fmt::format("Let one {} write each element, or combine the values with an atomic.", terms.thread)};
  }
  return {reason, fmt::format("Put {} between the two accesses; in a loop, also before the next round's.", barrier)};
}

Diagnosis diagnose(const profile::Fault& fault, const Terms& terms) {
  const std::string cause = text_in(fault.evidence, "cause");
  const bool far_apart = text_in(fault.evidence, "relation") == "blocks";
  if (cause == "narrow-scope") {
    return {fmt::format("an operation of {0} scope is atomic only within its {0}", terms.block),
            "Use the form with device scope."};
  }
  if (cause == "missing-acquire") {
    return {
        "the signal had arrived, but no fence of enough scope follows the wait for it, so a cached value may be used",
        fmt::format("Call {} after the wait or the lock, or make that read an acquire.", terms.fence)};
  }
  if (cause == "missing-release") {
    return {"they are ordered only if both use the same flag or lock, with a fence of device scope before the signal",
            fmt::format("Call {} before setting the flag or releasing the lock, and again after waiting for it.",
                        terms.fence)};
  }
  if (cause == "missing-wait") {
    return {"that write is an asynchronous copy, and nothing has waited for it yet",
            fmt::format("Commit the copy and wait for its group, and then call {} before other {}s read it.",
                        terms.barrier, terms.thread)};
  }
  if (cause == "volatile") {
    return {fmt::format("volatile neither makes an update atomic nor makes one {} wait for another", terms.block),
            fmt::format("Use an atomic (such as {}), or end the kernel between the two accesses.", terms.atomic_add)};
  }
  if (cause == "mixed-atomic") {
    return {"an atomic or volatile access is safe only against others of its kind, and nothing orders these two",
            far_apart
                ? "Make both accesses atomic, or move the plain one into another launch."
                : fmt::format("Put {} between the two, or make both accesses atomic.", barrier_for(fault, terms))};
  }
  if (cause == "lost-update") {
    return {fmt::format("several {}s read the old value and write a new one, so updates get lost", terms.thread),
            fmt::format("Make the update atomic (such as {}), or give each element to one {}.", terms.atomic_add,
                        terms.thread)};
  }
  return far_apart ? between_blocks(fault, terms) : within_block(fault, terms);
}

}  // namespace

Findings data_race(const Context& context) {
  return from_faults(context, "data-race", [&](const auto& fault, const Terms& terms, profile::Finding& finding) {
    if (fault.related.empty()) return;
    const Diagnosis diagnosis = diagnose(fault, terms);
    finding.message =
        fmt::format("{} {} {} at byte {:.0f}, which {} {} on {}{}. {}.", capitalised(thread_of(fault, terms)),
                    verb_of(fault), fault.array, number_in(fault.evidence, "offset"), thread_of(fault, terms, "other_"),
                    verb_of(fault, "other_"), line_beside(context, fault.related.front(), finding), how_often(fault),
                    diagnosis.reason.starts_with(terms.barrier) ? diagnosis.reason : capitalised(diagnosis.reason));
    finding.fix.text = diagnosis.fix;
  });
}

}  // namespace stridescope::advice
