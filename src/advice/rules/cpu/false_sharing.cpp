#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "advice/cpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using Declared = source::Align::Declaration;

// The member that holds a byte of the array's element.
std::optional<Declared> member_at(const CpuCase& found, double offset) {
  std::optional<Declared> found_member;
  for (const profile::Member& member : found.facts().array.members) {
    if (member.offset <= offset) found_member = {member.name, member.where};
  }
  return found_member;
}

// What to align so that the two threads' bytes part. Alignment on the heap would also need another allocator.
std::vector<Declared> what_to_align(const CpuCase& found, const std::string& partner) {
  if (!found.is_declared()) return {};
  if (partner != found.line.array) {
    const auto other = std::ranges::find_if(found.cpu.lines, [&](const profile::CpuLine& line) {
      return line.array == partner && line.space == found.line.space && line.facts.array.where.line > 0;
    });
    if (other == found.cpu.lines.end()) return {};
    return {{found.line.array, found.facts().array.where}, {partner, other->facts.array.where}};
  }
  const double element = found.facts().array.element_bytes;
  const double own = found.facts().partner.own_offset, theirs = found.facts().partner.offset;
  if (element <= 0) return {};
  if (std::floor(own / element) != std::floor(theirs / element)) {
    const std::optional<Declared> first = member_at(found, 0);
    return first ? std::vector{*first} : std::vector<Declared>();
  }
  const auto mine = member_at(found, std::fmod(own, element)), other = member_at(found, std::fmod(theirs, element));
  if (!mine || !other || mine->name == other->name) return {};
  return {*mine, *other};
}

Findings find(const Context& context) {
  return cpu_findings(context, replay::CpuCause::false_sharing, [](const CpuCase& found, profile::Finding& finding) {
    const std::string& partner = found.line.facts.partner.array;
    const double line_bytes = found.device().line_bytes;
    const std::string apart = exact_bytes(found.facts().partner.own_offset - found.facts().partner.offset);
    finding.message = fmt::format(
        "One thread uses {} while another writes {} {} away, in the same {}-byte line. They share no data, but each "
        "write takes the whole line from the other core, which makes {}.",
        found.line.array, partner == found.line.array ? "to it" : partner + ",", apart, line_bytes,
        counted(found.total(profile::Metric::l1d_false_sharing_misses), "miss"));
    const SourceLine& writer = found.facts().partner.where;
    if (writer != finding.where && std::ranges::count(finding.related, writer) == 0) finding.related.push_back(writer);
    if (replay::threads_take_turns(found.diagnosis, found.cpu)) {
      finding.fix.text = fmt::format(
          "The threads take the elements of {} in turn. Give each one contiguous part instead, as OpenMP's "
          "schedule(static) does without a chunk size.",
          found.line.array);
      finding.fix.replay = "with a contiguous part for each thread";
      return;
    }
    finding.fix.text = fmt::format(
        "Give each thread's data a {0}-byte line of its own (alignas({0})), or work in a local variable and store it "
        "once.",
        line_bytes);
    finding.fix.replay = "with each thread's data on its own line";
    if (const std::vector<Declared> declarations = what_to_align(found, partner); !declarations.empty()) {
      found.context.offer_patch(source::Align{declarations, static_cast<std::uint64_t>(line_bytes)}, finding.fix);
    }
  });
}

}  // namespace

extern const RuleDefinition false_sharing_rule = {Rule::false_sharing,
                                                  "Threads write different bytes of one cache line.", find};

}  // namespace stridescope::advice
