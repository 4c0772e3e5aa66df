#include <fmt/core.h>

#include "advice/gpu_lines.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

void word(const Context& context, const ChangeInHand& in) {
  const auto* fuse = profile::change_as<profile::FuseKernels>(&in.change);
  const profile::Kernel* producer = fuse != nullptr ? context.kernel(fuse->producer) : nullptr;
  if (producer == nullptr) return;
  const std::string& array = in.finding.array;
  in.finding.message = fmt::format(
      "{} loads {} ({}) straight after {} has stored it, and uses each element once. Between kernels a value has to "
      "pass through memory, where within one it stays in a register.",
      in.kernel.name, array, format_bytes(fuse->bytes), producer->name);
  in.finding.fix.text = fmt::format(
      "Make one kernel of the two, and hand each element on in a variable. {}",
      fuse->drops_store ? fmt::format("No other kernel has read {} yet, so its first store can go, unless later "
                                      "code needs it.",
                                      array)
                        : fmt::format("Another kernel reads {} too, so keep its store.", array));
  in.finding.fix.replay = "as one kernel, against the time of both";
}

Findings find(const Context& context) {
  return from_changes(context, Rule::unfused_kernels, [&](const ChangeInHand& in) { word(context, in); });
}

}  // namespace

extern const RuleDefinition unfused_kernels_rule = {
    Rule::unfused_kernels, "A kernel stores an array only for the next one to load it again.", find};

}  // namespace stridescope::advice
