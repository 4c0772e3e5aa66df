#include "advice/coverage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "support/format.hpp"

namespace stridescope::advice {

namespace {

double observed_share(const profile::Profile& profile) {
  double all = 0, unobserved = 0;
  for (const profile::Kernel& kernel : profile.kernels) {
    all += kernel.metrics[profile::Metric::warp_instructions];
    unobserved += kernel.coverage.unobserved_instructions;
  }
  return unobserved > 0 ? std::max(1 - unobserved / std::max(all, 1.0), 0.0) : 1;
}

std::string caveat(const profile::Profile& profile, double share) {
  constexpr double kLeastShown = 0.001, kMostShown = 0.99;
  const std::string part = share < kLeastShown  ? "under " + format_share(kLeastShown)
                           : share > kMostShown ? "over " + format_share(kMostShown)
                                                : format_share(share);
  if (!profile.run.checks) return fmt::format(" The figures are scaled from {} of the GPU's work.", part);
  return fmt::format(" Of the GPU's work, {} was checked for races{} and the figures are scaled from it{}.", part,
                     profile.run.quick ? "," : " and uninitialised reads,",
                     profile.complete ? "; --exact checks all" : "");
}

}  // namespace

void add_coverage(profile::Profile& profile) {
  if (const double share = observed_share(profile); share != 1) {
    profile.run.analysed_share = profile.cpu ? std::min(profile.run.analysed_share, share) : share;
    profile.verdict += caveat(profile, share);
  }
  if (!profile.run.unchecked.empty())
    profile.verdict += fmt::format(" Not checked: {}.", fmt::join(profile.run.unchecked, "; "));
}

}  // namespace stridescope::advice
