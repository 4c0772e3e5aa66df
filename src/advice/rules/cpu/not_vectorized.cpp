#include <fmt/core.h>

#include <cmath>

#include "advice/cpu_terms.hpp"
#include "analysis/cpu/time_model.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::VectorObstacle;

constexpr double kSmallestNote = 0.05, kSmallestWarning = 0.2, kFewestCycles = 1e6;
// A shorter loop spends its time getting into vector code and out of it.
constexpr double kFewestTurns = 4;

// Empty where no edit is known.
std::string_view fix_for(VectorObstacle obstacle) {
  switch (obstacle) {
    case VectorObstacle::float_order:
      return "Let the compiler reorder the sum or product, which changes its rounding: put `#pragma omp simd "
             "reduction(+ : VARIABLE)` before the loop and compile with -fopenmp-simd.";
    case VectorObstacle::aliasing: return "If the arrays never overlap, declare their pointers __restrict.";
    case VectorObstacle::math_errno:
      return "Compile with -fno-math-errno, unless the program reads errno after math functions.";
    default: return "";
  }
}

// Vectors gain only on elements that lie side by side.
bool walks_in_order(const profile::Cpu& cpu, const profile::CpuLoop& loop) {
  double all = 0, apart = 0;
  for (const profile::CpuLine& line : cpu.lines) {
    if (line.facts.loop != loop.where) continue;
    for (const profile::Walk& walk : line.facts.walks) {
      // Without a stride it is either one address, which hits, or scattered ones. Unrolled neighbours count as one
      // access of up to half a line.
      const bool is_scattered = walk.stride == 0 && walk.misses > loop.turns / 100;
      all += walk.bytes_used;
      if (is_scattered || std::abs(walk.stride) > cpu.facts.line_bytes / 2) apart += walk.bytes_used;
    }
  }
  return apart <= 0.1 * all;
}

Findings find(const Context& context) {
  Findings findings;
  if (!context.profile().cpu) return findings;
  const profile::Cpu& cpu = *context.profile().cpu;
  const replay::TimeModel model(cpu, true);
  for (const profile::CpuLoop& loop : cpu.time.loops) {
    const std::string_view fix = fix_for(loop.obstacle);
    if (fix.empty() || loop.compute_cycles < kFewestCycles || loop.turns < kFewestTurns * loop.entries) continue;
    const double share = model.share_saved({{loop.where, {.compute = loop.compute_cycles - loop.vector_cycles}}});
    if (share < kSmallestNote || !walks_in_order(cpu, loop)) continue;
    profile::Finding finding{
        .rule = Rule::not_vectorized,
        .severity = share >= kSmallestWarning ? profile::Severity::warning : profile::Severity::note,
        .where = loop.where};
    const bool waits = loop.chain_cycles >= 0.9 * loop.compute_cycles;
    finding.message = fmt::format("This loop takes {} of the time, one element at a time{}. clang's reason is: {}.",
                                  format_share(model.share_of(loop)),
                                  waits ? ", and each step waits for the one before" : "", loop.reason);
    finding.fix.text = fix;
    set_speedup(finding, share);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

extern const RuleDefinition not_vectorized_rule = {
    Rule::not_vectorized, "A hot loop works on one element at a time, for a reason that a small edit removes.", find};

}  // namespace stridescope::advice
