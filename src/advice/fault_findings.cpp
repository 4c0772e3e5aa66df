#include "advice/fault_findings.hpp"

#include <fmt/format.h>

#include "support/format.hpp"

namespace stridescope::advice {
namespace {

std::string position_text(const std::vector<std::uint32_t>& position) {
  return fmt::format(fmt::runtime(position.size() == 1 ? "{}" : "({})"), fmt::join(position, ","));
}

}  // namespace

profile::Finding error_for(const Context& /*context*/, const profile::Fault& fault) {
  const bool unnamed = fault.space == profile::Space::local && fault.array.empty();
  return {.rule = fault.rule(),
          .severity = profile::Severity::error,
          .symbol = fault.symbol,
          .where = fault.where,
          .array = unnamed ? kUnnamedLocalArray : fault.array,
          .related = fault.related};
}

std::string thread_of(const profile::ThreadPlace& place, const Terms& terms) {
  return fmt::format("{} {} of {} {}", terms.thread, position_text(place.thread), terms.block,
                     position_text(place.block));
}

std::string_view verb_of(const profile::ThreadAccess& access) {
  if (access.kind == profile::AccessKind::atomic) return "atomically updates";
  return access.kind == profile::AccessKind::store ? "writes" : "reads";
}

std::string who_does(const profile::ThreadAccess& access, const Terms& terms) {
  return fmt::format("{} {}", capitalised(thread_of(access.by, terms)), verb_of(access));
}

std::string line_beside(const Context& context, const SourceLine& line, const profile::Finding& finding) {
  if (line == finding.where) return "this line";
  return line.file == finding.where.file && line.line > 0 ? fmt::format("line {}", line.line) : context.place(line);
}

std::string how_often(const profile::Fault& fault) {
  return fault.count > 1 ? fmt::format(" ({} times in all)", format_count(static_cast<double>(fault.count))) : "";
}

}  // namespace stridescope::advice
