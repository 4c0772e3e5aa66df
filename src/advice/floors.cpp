#include "advice/floors.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "advice/wording.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

// Tuned kernels come within the first of their floors, after the fixed cost of a launch. A kernel that takes a small
// share of the run is held only to the second.
constexpr double kNear = 2, kFar = 3, kSmallShare = 0.05;

double excess_ns(const profile::Kernel& kernel) {
  return kernel.metrics[Metric::duration_ns] - kernel.metrics[Metric::floor_ns];
}

bool is_far(const profile::Kernel& kernel, double total_ns) {
  const double duration = kernel.metrics[Metric::duration_ns], floor = kernel.metrics[Metric::floor_ns];
  const double fixed = static_cast<double>(kernel.launches) * kernel.facts.launch_ns;
  return floor > 0 &&
         (duration > kFar * floor || (duration > kNear * floor + fixed && duration > kSmallShare * total_ns));
}

}  // namespace

std::string describe_floor(const profile::Kernel& kernel) {
  const double floor = kernel.metrics[Metric::floor_ns];
  if (!(floor > 0)) return "";
  const profile::Limit limit = kernel.facts.floor_limit;
  return fmt::format("{:.1f}x its floor of {}, set by {}", kernel.metrics[Metric::duration_ns] / floor,
                     format_duration(floor),
                     limit == profile::Limit::l2_reads ? "L2 bandwidth"
                     : limit == profile::Limit::issue  ? "its arithmetic"
                                                       : describe_limit(limit, kernel.dialect));
}

std::string distance_from_floor(const profile::Profile& profile) {
  double total_ns = 0;
  for (const profile::Kernel& kernel : profile.kernels) total_ns += kernel.metrics[Metric::duration_ns];
  std::vector<const profile::Kernel*> far;
  for (const profile::Kernel& kernel : profile.kernels) {
    if (is_far(kernel, total_ns)) far.push_back(&kernel);
  }
  if (far.empty()) return "";
  const profile::Kernel& worst = *std::ranges::max(far, {}, [](const auto* kernel) { return excess_ns(*kernel); });
  std::string text =
      fmt::format("{}, but {} takes {}.", profile.run.replays ? "No fix was found" : "No fix was tried (--no-fix)",
                  worst.name, describe_floor(worst));
  if (worst.limit) text += fmt::format(" It is limited by {}.", describe_limit(*worst.limit, worst.dialect));
  if (far.size() > 1) {
    text +=
        fmt::format(" {} far from {} too.",
                    counted(static_cast<double>(far.size() - 1), "more kernel") + (far.size() == 2 ? " is" : " are"),
                    far.size() == 2 ? "its floor" : "their floors");
  }
  return text;
}

}  // namespace stridescope::advice
