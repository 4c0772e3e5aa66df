// Findings about faults, and the phrases that they share.
#pragma once

#include <string>
#include <string_view>

#include "advice/gpu_terms.hpp"
#include "advice/wording.hpp"

namespace stridescope::advice {

// An error on the fault's place, with no words yet.
profile::Finding error_for(const Context& context, const profile::Fault& fault);

// An error for each fault of one kind, which `word(fault, details, terms, finding)` completes.
template <class Details>
Findings from_faults(const Context& context, const auto& word) {
  Findings findings;
  for (profile::Fault fault : context.profile().faults) {
    const auto* details = std::get_if<Details>(&fault.details);
    if (details == nullptr) continue;
    profile::Finding& finding = findings.emplace_back(error_for(context, fault));
    fault.array = finding.array;
    word(fault, *details, terms_for(context, fault.symbol), finding);
  }
  return findings;
}

// "thread (3,1) of block 7"
std::string thread_of(const profile::ThreadPlace& place, const Terms& terms);
// "reads", "writes" or "atomically updates".
std::string_view verb_of(const profile::ThreadAccess& access);
// "Thread 3 of block 7 reads"
std::string who_does(const profile::ThreadAccess& access, const Terms& terms);
// "line 12", or the file as well if it is not the finding's.
std::string line_beside(const Context& context, const SourceLine& line, const profile::Finding& finding);
// " (4,096 times in all)", or nothing for a single time.
std::string how_often(const profile::Fault& fault);

}  // namespace stridescope::advice
