#include <fmt/core.h>

#include <algorithm>

#include "advice/gpu_lines.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

constexpr double kLeastPartOfTheLimit = 0.3, kLeastShareOfRequests = 0.01;
constexpr double kFewestLanesInTurn = 4;

// The time that the most contended part of L2 alone would take, against that of the kernel's tightest limit.
double weight_of_contention(const profile::Kernel& kernel) {
  double tightest = 0;
  for (const auto& [limit, bound] : kernel.facts.bounds_ns) tightest = std::max(tightest, bound);
  return tightest > 0 ? kernel.facts.bound_ns(profile::Limit::atomics) / tightest : 0;
}

std::string fewer_atomics(const LineInHand& in) {
  if (usual_stride(in.addresses()) > 0) {
    return fmt::format("Give each {0} more work, so that fewer {0}s add their results to {1}.", in.terms.block,
                       in.line.array);
  }
  return fmt::format("Combine the values within each {0} first, and make one atomic a {0}.", in.terms.block);
}

double judge_global(const LineInHand& in) {
  const profile::Metrics& metrics = in.line.metrics;
  const double hottest = metrics[Metric::atomic_hot_line_passes];
  if (in.example.in_barrier || hottest <= kLeastShareOfRequests * metrics[Metric::atomic_requests] ||
      (in.change == nullptr && weight_of_contention(in.kernel) < kLeastPartOfTheLimit))
    return 0;
  in.finding.message = fmt::format(
      "{} atomics go to {}, and the busiest part of it takes {} turns. L2 carries out atomics on neighbouring "
      "addresses one after another, however many SMs send them.",
      format_count(metrics[Metric::atomic_lanes]), in.line.array, format_count(hottest));
  if (const auto* copy = in.replayed<profile::Privatise>()) {
    in.finding.fix.text =
        fmt::format("Give each {} its own copy of {} in {} ({}), and add it to {} once at the end.", in.terms.block,
                    in.line.array, in.terms.shared, format_bytes(copy->bytes), in.line.array);
    in.finding.fix.replay = fmt::format("with a copy for each {}", in.terms.block);
  } else {
    in.finding.fix.text = fewer_atomics(in);
    in.finding.fix.replay = fmt::format("with one atomic a {}", in.terms.block);
  }
  return 1;
}

double judge_shared(const LineInHand& in) {
  const profile::Metrics& metrics = in.line.metrics;
  const double requests = metrics[Metric::atomic_requests];
  const double wavefronts = metrics[Metric::shared_wavefronts], ideal = metrics[Metric::shared_wavefronts_ideal];
  // The wavefronts show whether the compiler has combined the lanes already.
  if (in.example.in_barrier || requests == 0 || metrics[Metric::atomic_passes] < kFewestLanesInTurn * requests ||
      wavefronts < kFewestLanesInTurn * ideal)
    return 0;
  in.finding.message = fmt::format(
      "{} lanes of a {} update the same element of {} at a time. Atomics on one address take turns, even in {}.",
      format_number(metrics[Metric::atomic_passes] / requests), in.terms.warp, in.line.array, in.terms.shared);
  in.finding.fix.text =
      fmt::format("Let each {} add up its own values first, or reduce within the {} before the atomic.",
                  in.terms.thread, in.terms.warp);
  in.finding.fix.replay = fmt::format("with one atomic a {}", in.terms.warp);
  return 1 - ideal / wavefronts;
}

Findings find(const Context& context) {
  Findings findings = from_lines(context, Rule::atomic_contention, profile::Space::global, judge_global);
  std::ranges::move(from_lines(context, Rule::atomic_contention, profile::Space::shared, judge_shared),
                    std::back_inserter(findings));
  return findings;
}

}  // namespace

extern const RuleDefinition atomic_contention_rule = {Rule::atomic_contention,
                                                      "Many atomics queue for the same address.", find};

}  // namespace stridescope::advice
