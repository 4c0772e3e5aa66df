#include <fmt/core.h>

#include "advice/gpu_lines.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

void word(const ChangeInHand& in) {
  const auto* kept = profile::change_as<profile::KeepInRegister>(&in.change);
  if (kept == nullptr) return;
  const std::string& array = in.finding.array;
  in.finding.message = fmt::format(
      "Each {} {} the same element of {} {} times, once in every trip of the loop. {}", in.terms.thread,
      kept->is_atomic ? "atomically updates"
      : kept->reloads ? "loads and stores"
                      : "stores",
      array, format_count(kept->stores_per_element),
      kept->is_atomic ? "Every atomic is a turn in L2, and the compiler never merges them."
                      : "Another pointer might lead to the same memory, so the compiler keeps every store, and starts "
                        "no load before the store that precedes it.");
  in.finding.fix.text = fmt::format("Keep the value in a local variable, and {} {} once after the loop.",
                                    kept->is_atomic ? "update" : "store it to", array);
  if (in.change.patch) in.finding.fix.text += " Or promise that the arrays do not overlap, and the compiler does it.";
  in.finding.fix.replay = in.change.patch ? "with the pointers declared restrict" : "with the value in a register";
}

Findings find(const Context& context) { return from_changes(context, Rule::repeated_stores, word); }

}  // namespace

extern const RuleDefinition repeated_stores_rule = {
    Rule::repeated_stores, "A loop keeps a running value in memory, and stores it in every trip.", find};

}  // namespace stridescope::advice
