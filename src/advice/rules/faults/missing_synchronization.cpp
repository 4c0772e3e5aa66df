#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "advice/fault_findings.hpp"
#include "advice/program_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::MemoryUser;
using profile::WorkKind;

std::string name_of(const MemoryUser& user) {
  if (user.kind == WorkKind::host_access) return "the host";
  return user.kind == WorkKind::kernel ? "the launch of " + user.kernel : user.call;
}

// The calls that are neither copies nor kernels allocate and free.
const char* verb_of(const MemoryUser& user) {
  if (user.kind == WorkKind::marker && user.call.find("Free") != std::string::npos) return "frees";
  if (user.kind == WorkKind::marker && user.call.find("lloc") != std::string::npos) return "allocates";
  return user.writes ? "writes" : "reads";
}

std::string remedy(const MemoryUser& first, const MemoryUser& second) {
  const bool opencl = is_opencl(first.call), of_the_driver = !opencl && !first.call.starts_with("cuda");
  const char* const api = of_the_driver ? "cu" : "cuda";
  if (second.kind == WorkKind::host_access) {
    if (opencl)
      return "Before this line, call clFinish, or clWaitForEvents on the command's event, or make the call blocking.";
    return fmt::format("Before this line, call {}StreamSynchronize on that stream, or {}.", api,
                       of_the_driver ? "cuCtxSynchronize" : "cudaDeviceSynchronize");
  }
  if (opencl) return "Put the first command's event in the wait list of the second, or call clFinish between them.";
  if (first.is_in_graph && second.is_in_graph && first.queue == second.queue) {
    return fmt::format(
        "Make the second node depend on the first: with {0}GraphAddDependencies, or with {0}EventRecord and "
        "{0}StreamWaitEvent during the capture.",
        api);
  }
  return fmt::format(
      "Put both in one stream, or call {0}EventRecord after the first and {0}StreamWaitEvent before the "
      "second, or {0}StreamSynchronize between them.{1}",
      api, first.queue == 0 || second.queue == 0 ? " The default stream does not wait for a non-blocking one." : "");
}

Findings find(const Context& context) {
  Findings findings = from_faults<profile::MissingSynchronization>(
      context, [&](const profile::Fault& fault, const profile::MissingSynchronization& race, const Terms& /*terms*/,
                   profile::Finding& finding) {
        finding.message = fmt::format(
            "{} {} {} at byte {}{}, and nothing makes it wait for {} on {}, which {} it. On a device either may come "
            "first.",
            race.second.kind == WorkKind::host_access || race.second.kind == WorkKind::kernel
                ? capitalised(name_of(race.second))
                : race.second.call,
            verb_of(race.second), fault.array.empty() ? "memory" : fault.array, format_count(race.offset),
            how_often(fault), name_of(race.first), line_beside(context, fault.related.front(), finding),
            verb_of(race.first));
        finding.fix.text = remedy(race.first, race.second);
      });
  const auto add = [&](Findings more) { std::ranges::move(more, std::back_inserter(findings)); };
  add(from_faults<profile::MissingUnmap>(context, [&](const profile::Fault& fault, const profile::MissingUnmap& mapped,
                                                      const Terms& /*terms*/, profile::Finding& finding) {
    finding.message = fmt::format(
        "{} {} {} while the host has it mapped{}, from {}. A mapping may be a copy, which the "
        "device and the host do not both see.",
        mapped.kernel, mapped.is_mapped_for_writing ? "uses" : "writes", fault.array,
        mapped.is_mapped_for_writing ? " for writing" : "", line_beside(context, fault.related.front(), finding));
    finding.fix.text = "Call clEnqueueUnmapMemObject before the launch.";
  }));
  add(from_faults<profile::UnawaitedRead>(
      context, [&](const profile::Fault& /*fault*/, const profile::UnawaitedRead& read, const Terms& /*terms*/,
                   profile::Finding& finding) {
        finding.message = fmt::format(
            "{} returns before its data has reached the host, and the program never waits for it. "
            "Until then the host sees the old values.",
            read.call);
        finding.fix.text = remedy({.call = read.call}, {.kind = WorkKind::host_access});
        finding.fix.text.replace(0, finding.fix.text.find(','), "Before the data is used");
      }));
  return findings;
}

}  // namespace

extern const RuleDefinition missing_synchronization_rule = {
    Rule::missing_synchronization, "Two uses of the same memory, by streams or by the host, have no order.", find};

}  // namespace stridescope::advice
