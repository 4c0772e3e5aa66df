#include <fmt/core.h>

#include "advice/fault_findings.hpp"
#include "advice/program_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

const char* partner_of(const std::string& call) {
  if (is_opencl(call)) return "clReleaseMemObject";
  if (call.starts_with("cuMem")) return call.find("Host") != std::string::npos ? "cuMemFreeHost" : "cuMemFree";
  if (call == "cudaHostRegister") return "cudaHostUnregister";
  if (call.ends_with("Array")) return "cudaFreeArray";
  return call.find("Host") != std::string::npos ? "cudaFreeHost"
         : call.ends_with("Async")              ? "cudaFreeAsync"
                                                : "cudaFree";
}

Findings find(const Context& context) {
  return from_faults<profile::MemoryLeak>(context, [](const profile::Fault& /*fault*/, const profile::MemoryLeak& leak,
                                                      const Terms& /*terms*/, profile::Finding& finding) {
    finding.message = fmt::format(
        "{} of this line's {} are never freed ({}), though the program has gone on to new ones and no longer uses "
        "them. A "
        "longer run would end out of memory.",
        format_count(leak.abandoned), counted(leak.allocations, "allocation"), format_bytes(leak.abandoned_bytes));
    finding.fix.text = fmt::format("Call {} when the program is done with each, or allocate once and reuse it.",
                                   partner_of(leak.call));
  });
}

}  // namespace

extern const RuleDefinition memory_leak_rule = {Rule::memory_leak,
                                                "A line's allocations keep growing, and are never freed.", find};

}  // namespace stridescope::advice
