#include <fmt/core.h>

#include "advice/gpu_lines.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

constexpr double kFewestAddresses = 1.5;

double judge(const LineInHand& in) {
  const double requests = in.line.metrics[Metric::constant_requests];
  const double addresses = 1 + in.line.metrics[Metric::constant_replays] / requests;
  if (requests == 0 || addresses < kFewestAddresses) return 0;

  const std::string& table = in.line.array;
  in.finding.message = fmt::format(
      "The lanes of a {} read {} different addresses of {} at a time. Constant memory serves one address a pass, so it "
      "is fast only when all lanes read the same one.",
      in.terms.warp, format_number(addresses), table);
  profile::Fix& fix = in.finding.fix;
  if (in.replayed<profile::MoveToGlobal>()) {
    const bool cuda = in.kernel.dialect == profile::Dialect::cuda;
    fix.text = fmt::format("Keep {} in global memory ({}), where L1 serves many addresses at once.", table,
                           cuda ? "__device__ in place of __constant__" : "a __global const argument");
    fix.replay = fmt::format("with {} in global memory", table);
  } else {
    fix.text = fmt::format("Let each {} copy {} into {}, call {}, and look it up there.", in.terms.block, table,
                           in.terms.shared, in.terms.barrier);
    fix.replay = fmt::format("with {} in {}", table, in.terms.shared);
  }
  const double width = in.example.width;
  profile::SectorsPicture passes{
      .before = from_line_start(in.addresses()), .access_bytes = width, .sector_bytes = width, .unit = "pass"};
  if (in.replayed<profile::MoveToGlobal>()) {
    passes.after = passes.before;
    passes.after_sector_bytes = profile::SectorsPicture().sector_bytes;
  }
  in.finding.pictures.sectors = passes;
  if (in.replayed<profile::MoveToShared>())
    in.finding.pictures.banks = {.after = in.addresses_after(), .access_bytes = width};
  return 1 - 1 / addresses;
}

Findings find(const Context& context) {
  return from_lines(context, Rule::constant_serialization, profile::Space::constant, judge);
}

}  // namespace

extern const RuleDefinition constant_serialization_rule = {
    Rule::constant_serialization, "The lanes of a warp read different addresses of constant memory, one after another.",
    find};

}  // namespace stridescope::advice
