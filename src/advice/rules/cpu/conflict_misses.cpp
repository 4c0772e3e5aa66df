#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "advice/cpu_terms.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

// The length of the rows that the replay padded, or 0.
double padded_row(const CpuCase& found) {
  const auto* padding = profile::change_as<profile::PadRows>(found.change);
  return padding ? padding->row_bytes : 0;
}

std::string arrays_of(const replay::Diagnosis& diagnosis) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> names;
  for (const profile::CpuLine* line : diagnosis.lines) {
    if (std::ranges::count(names, line->array) == 0) names.push_back(line->array);
  }
  if (names.size() == 1) names.push_back(diagnosis.line().facts.evictor);
  const std::string last = names.size() > kMostNamed + 1
                               ? counted(static_cast<double>(names.size() - kMostNamed), "more array")
                               : names.back();
  names.resize(std::min(names.size() - 1, kMostNamed));
  return fmt::format("{} and {}", fmt::join(names, ", "), last);
}

std::string cause_of(const CpuCase& found) {
  const std::string& array = found.line.array;
  const double stride = std::abs(found.facts().stride);
  if (found.diagnosis.between_arrays) {
    return fmt::format("{} are walked in step from addresses that fall in the same L1 sets",
                       arrays_of(found.diagnosis));
  }
  if (stride > found.device().line_bytes) {
    return fmt::format("Successive accesses to {} are {} apart, so they fall in few of L1's sets", array,
                       exact_bytes(stride));
  }
  if (const double row = padded_row(found); row > 0) {
    return fmt::format("This line uses places in {} that are multiples of {} apart, so they fall in the same L1 sets",
                       array, exact_bytes(row));
  }
  return fmt::format("The lines of {} that are in use together fall in the same L1 sets", array);
}

void advise_offsets(const CpuCase& found, profile::Fix& fix) {
  const auto* offsets = profile::change_as<profile::OffsetArrays>(found.change);
  const std::string step = exact_bytes(offsets ? offsets->step_bytes : found.device().line_bytes);
  fix.text = fmt::format(
      "Start each array {} further into its page than the one before, or split the loop so that it "
      "walks fewer arrays at once.",
      step);
  fix.replay = fmt::format("with the arrays {} out of step", step);
}

void advise_padding(const CpuCase& found, profile::Fix& fix) {
  const auto* replayed = profile::change_as<profile::PadRows>(found.change);
  const double padding = replayed ? replayed->padding_bytes : found.device().line_bytes;
  const double element = std::max(found.facts().array.element_bytes, found.facts().element_bytes);
  const bool whole = element > 0 && std::fmod(padding, element) == 0;
  const bool declared = found.is_declared() && found.facts().array.row_bytes >= found.device().line_bytes;
  const std::string amount =
      exact_bytes(padding) + (whole ? fmt::format(" ({})", counted(padding / element, "element")) : "");
  // Without a declaration or a steady stride, the array may have no rows, as in a binary search or an FFT.
  if (const double row = padded_row(found); !declared && row > 0 && std::abs(found.facts().stride) != row) {
    fix.text =
        fmt::format("Pad {} by {} after every {} (each row, if it has rows), wherever it is allocated or indexed.",
                    found.line.array, amount, exact_bytes(row));
    fix.replay = "with that padding";
    return;
  }
  fix.text = fmt::format("Pad each row of {} by {}{}.", found.line.array, amount,
                         declared ? "" : ", and use the longer row wherever it is allocated or indexed");
  fix.replay = fmt::format("with rows {} longer", exact_bytes(padding));
  if (!declared || !whole) return;
  found.context.offer_patch(source::PadRows{.array = found.line.array,
                                            .row_bytes = static_cast<std::uint64_t>(padded_row(found)),
                                            .padding_bytes = static_cast<std::uint64_t>(padding),
                                            .use = found.facts().array.where},
                            fix);
}

Findings find(const Context& context) {
  return cpu_findings(context, replay::CpuCause::conflict, [](const CpuCase& found, profile::Finding& finding) {
    const std::string& evictor = found.line.facts.evictor;
    const bool names_evictor = !found.diagnosis.between_arrays && !evictor.empty();
    finding.message = fmt::format("{}, which hold {} each. {} would have hit if the cache could put a line anywhere{}.",
                                  cause_of(found), counted(found.device().l1d_ways, "line"),
                                  counted(found.total(Metric::l1d_conflict_misses), "miss"),
                                  !names_evictor                ? ""
                                  : evictor == found.line.array ? fmt::format("; {} mostly evicts itself", evictor)
                                                                : fmt::format("; {} evicts most of them", evictor));
    if (const profile::Walk& walk = found.diagnosis.walk; walk.crowded_level != 0) {
      finding.message = fmt::format(
          "Successive accesses to {0} are {1} apart, so they fall in few of L{2}'s sets. One pass uses only {3} of "
          "lines, which would stay in L{2} if the cache could put a line anywhere.",
          found.line.array, exact_bytes(walk.stride), walk.crowded_level,
          format_bytes(found.facts().array.bytes / std::abs(walk.stride) * found.device().line_bytes));
    }
    const bool offsets = found.change ? std::holds_alternative<profile::OffsetArrays>(found.change->details)
                                      : found.diagnosis.between_arrays;
    (offsets ? advise_offsets : advise_padding)(found, finding.fix);
    if (const std::vector<double>& before = found.facts().lines_per_set; !before.empty()) {
      finding.pictures.sets = {before, found.change ? found.change->outcome.lines_per_set : std::vector<double>(),
                               found.device().l1d_ways};
    }
  });
}

}  // namespace

extern const RuleDefinition conflict_misses_rule = {
    Rule::conflict_misses, "Data that would fit in the cache competes for too few of its sets.", find};

}  // namespace stridescope::advice
