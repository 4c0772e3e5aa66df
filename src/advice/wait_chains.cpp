#include "advice/wait_chains.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "advice/fault_findings.hpp"

namespace stridescope::advice {
namespace {

using profile::WaitChain;
using profile::WorkKind;

std::string name_of(const WaitChain::Link& link) {
  switch (link.kind) {
    case WorkKind::wait: return "the host, in " + link.call;
    case WorkKind::kernel: return "the launch of " + link.kernel;
    case WorkKind::host_function: return "the host function that is queued";
    case WorkKind::user_event: return "the user event that is made";
    default: return link.call;
  }
}

std::string story(const WaitChain& chain, const Context& context, const profile::Finding& finding) {
  std::string text;
  for (const WaitChain::Link& link : chain.links) {
    const char* const joint = &link == &chain.links.front() ? ""
                              : &link == &chain.links[1]    ? ", waits for "
                                                            : ", which waits for ";
    text += fmt::format("{}{} on {}", joint, name_of(link), line_beside(context, link.where, finding));
  }
  const WorkKind last = chain.links.back().kind;
  const char* const end = last == WorkKind::user_event      ? ", which no thread is left to set"
                          : last == WorkKind::host_function ? ", which is blocked and never returns"
                          : chain.polls_the_host            ? ", which waits for a store that the host never makes"
                                                            : ", which waits for a store that no running kernel makes";
  return capitalised(text + (chain.links.size() == 1 ? end + std::string_view(", which").size() : end) + '.');
}

const char* remedy(const WaitChain& chain) {
  const WorkKind last = chain.links.back().kind;
  if (last == WorkKind::user_event) return "Call clSetUserEventStatus before the wait, or from another thread.";
  if (last == WorkKind::host_function)
    return "Do not wait for a stream while holding a lock that its host function takes.";
  return chain.polls_the_host ? "Set the kernel's flag before waiting for the kernel."
                              : "Launch the kernel that ends the wait in a stream that does not wait for this one.";
}

}  // namespace

void add_wait_chains(const Context& context, Findings& deadlocks) {
  for (const profile::Fault& fault : context.profile().faults) {
    const auto* const chain = std::get_if<WaitChain>(&fault.details);
    if (chain == nullptr || chain->links.empty()) continue;
    const auto own = std::ranges::find(deadlocks, fault.symbol, &profile::Finding::symbol);
    const bool is_of_a_kernel = !fault.symbol.empty() && own != deadlocks.end();
    profile::Finding& finding = is_of_a_kernel ? *own : deadlocks.emplace_back(error_for(context, fault));
    if (is_of_a_kernel) {
      for (const WaitChain::Link& link : chain->links) finding.related.push_back(link.where);
    }
    finding.message = fmt::format("{} {}", is_of_a_kernel ? finding.message : "The program can make no progress.",
                                  story(*chain, context, finding));
    if (is_of_a_kernel && !chain->polls_the_host) {
      finding.fix.text += fmt::format(" If it waits for another kernel: {}", remedy(*chain));
    } else {
      finding.fix.text = remedy(*chain);
    }
  }
}

}  // namespace stridescope::advice
