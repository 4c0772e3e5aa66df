#include <fmt/core.h>

#include <algorithm>

#include "advice/gpu_lines.hpp"
#include "advice/replayed.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

// Wavefronts against the ideal. Indices that depend on data collide about three-fold by chance, and no layout helps.
constexpr double kClearExcess = 1.3, kBeyondChance = 4;
constexpr double kShortestRow = 64;
// A patch pads a declaration, which is free. Without one, every index may need more instructions.
constexpr double kBeyondIndexArithmetic = 0.15;

// The narrowest access to the array shows the size of its elements, and the strictest one what its rows must keep to.
std::pair<double, double> element_and_alignment(const LineInHand& in) {
  double element = in.example.width, alignment = sizeof(std::uint32_t);
  for (const profile::Line& line : in.kernel.lines) {
    if (line.array != in.line.array || line.space != in.line.space || !line.example) continue;
    element = std::min(element, line.example->width);
    alignment = std::max({alignment, line.example->width, line.example->alignment});
  }
  return {element, alignment};
}

void advise(const LineInHand& in, double stride) {
  const auto [width, alignment] = element_and_alignment(in);
  profile::Fix& fix = in.finding.fix;
  const std::string& array = in.line.array;
  if (const auto* swizzle = in.replayed<profile::Swizzle>()) {
    const double row = swizzle->row_bytes, piece = swizzle->piece_bytes;
    const std::string by_row = row < 128 ? fmt::format("row / {}", 128 / row) : "row";
    fix.text = fmt::format("Swizzle {}, which needs no more memory: wherever it is indexed, use column ^ ({} % {}{}).",
                           array, by_row, swizzle->pieces, piece > width ? fmt::format(" * {}", piece / width) : "");
    fix.replay = fmt::format("with {} swizzled", array);
  } else if (const auto* padded = in.replayed<profile::PadRows>()) {
    const double row = padded->row_bytes, padding = padded->padding_bytes;
    // Lanes that lie a few words apart may be in one row, so only a patch or a matrix load shows where rows end.
    const bool has_rows = in.change->patch || in.example.alignment > in.example.width;
    const std::string index =
        fmt::format("use i + i / {}{}, where i counts elements of {}", row / width,
                    padding > width ? fmt::format(" * {}", padding / width) : "", counted(width, "byte"));
    if (has_rows || (row == stride && row >= kShortestRow)) {
      fix.text = fmt::format("Pad each row of {} from {} to {} bytes, so that a column spreads over the banks.{}",
                             array, row, row + padding, has_rows ? "" : " With a single index, " + index + '.');
    } else {
      fix.text = fmt::format("Leave {} bytes unused after every {} of {}: wherever it is indexed, {}.", padding, row,
                             array, index);
    }
    fix.replay = fmt::format("with {} padded by {} bytes", array, padding);
  } else if (stride > 0) {
    fix.text = fmt::format(
        "Pad the rows of {} by {} bytes, which keeps its accesses aligned, or let neighbouring {}s take neighbouring "
        "elements.",
        array, alignment, in.terms.thread);
  } else {
    fix.text =
        fmt::format("Choose indices so that the lanes of a {} fall in different banks, or keep several copies of {}.",
                    in.terms.warp, array);
  }
}

double judge(const LineInHand& in) {
  const profile::Metrics& metrics = in.line.metrics;
  const double wavefronts = metrics[Metric::shared_wavefronts], ideal = metrics[Metric::shared_wavefronts_ideal];
  const double requests = metrics[Metric::shared_requests];
  const double width = in.example.width, stride = usual_stride(in.addresses());
  const bool contends = stride == 0 && in.example.access == profile::AccessKind::atomic;
  if (requests == 0 || wavefronts < kClearExcess * ideal || contends || in.example.in_barrier) return 0;

  const double banks = in.example.banks;
  in.finding.message = fmt::format(
      "{}: a {}'s access takes {} passes where {} would do. Consecutive words of {} lie in {} banks, and a bank serves "
      "one word a pass.",
      stride > width ? fmt::format("Neighbouring lanes are {} apart in {}", counted(stride, "byte"), in.line.array)
                     : fmt::format("Lanes collide in the banks of {}", in.line.array),
      in.terms.warp, format_number(wavefronts / requests), format_number(ideal / requests), in.terms.shared, banks);
  if (stride == 0 && wavefronts < kBeyondChance * ideal) in.finding.severity = profile::Severity::note;
  advise(in, stride);
  in.finding.pictures.banks = {in.addresses(), in.addresses_after(), width, banks};
  return 1 - ideal / wavefronts;
}

Findings find(const Context& context) {
  Findings findings = from_lines(context, Rule::bank_conflict, profile::Space::shared, judge);
  for (profile::Finding& finding : findings) {
    const profile::Trial* trial = trials_of(finding, context).alone;
    if (trial == nullptr || trial->changes.front().patch || gain(trial->checked) >= kBeyondIndexArithmetic) continue;
    finding.severity = profile::Severity::note;
    finding.fix.text += " The new index arithmetic is not priced, and can cost more than a gain this small.";
  }
  return findings;
}

}  // namespace

extern const RuleDefinition bank_conflict_rule = {
    Rule::bank_conflict, "The lanes of a warp queue for the same bank of shared memory.", find};

}  // namespace stridescope::advice
