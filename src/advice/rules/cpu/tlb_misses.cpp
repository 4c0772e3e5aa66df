#include <fmt/core.h>

#include "advice/cpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

Findings find(const Context& context) {
  return cpu_findings(context, replay::CpuCause::tlb, [](const CpuCase& found, profile::Finding& finding) {
    const double page = found.device().page_bytes, entries = found.device().tlb_entries;
    const std::string huge = format_bytes(found.device().huge_page_bytes);
    finding.message = fmt::format(
        "The accesses to {} jump among more {} pages than the TLB keeps; its {} entries reach {} at most. They make "
        "{}, each a wait for the page tables on top of the cache miss.",
        found.line.array, format_bytes(page), format_count(entries), format_bytes(entries * page),
        counted(found.total(profile::Metric::tlb_misses), "page walk"));
    // madvise does nothing for a block that holds no whole huge page.
    const bool is_small = found.facts().array.bytes < found.device().huge_page_bytes;
    if (!is_small) {
      finding.fix.text = fmt::format(
          "Put {0} on {1} pages: align it to {1} and call madvise(MADV_HUGEPAGE) on it before its first use.",
          found.line.array, huge);
    } else if (found.line.space == profile::Space::heap) {
      finding.fix.text = fmt::format(
          "The blocks of {} are smaller than a {} page, so put the whole heap on such pages: run with "
          "GLIBC_TUNABLES=glibc.malloc.hugetlb=1, or take the blocks from one large arena that has them.",
          found.line.array, huge);
    } else {
      finding.severity = profile::Severity::note;
    }
    finding.fix.replay = fmt::format("with {} on {} pages", found.line.array, huge);
  });
}

}  // namespace

extern const RuleDefinition tlb_misses_rule = {Rule::tlb_misses, "Accesses jump among more pages than the TLB keeps.",
                                               find};

}  // namespace stridescope::advice
