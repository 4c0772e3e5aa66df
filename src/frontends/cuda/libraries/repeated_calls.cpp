#include "frontends/cuda/libraries/repeated_calls.hpp"

#include <algorithm>

namespace stridescope::cuda::libraries {
namespace {

constexpr std::size_t kMostRemembered = 8192;
// Up to this many times the operands' bytes, a digest costs less than the call.
constexpr double kMostDigestedBytes = 4;

}  // namespace

void RepeatedCalls::run(const engine::ContentVersion& command, Allocations reads, Allocations writes, double bytes,
                        const std::function<void()>& compute) {
  const auto is_small = [&](const engine::Allocation* allocation) {
    return static_cast<double>(allocation->size) <= kMostDigestedBytes * bytes;
  };
  // Only a new digest tells what the host has done to an exposed allocation.
  const auto is_unknown = [&](const engine::Allocation* allocation) {
    return allocation->exposed && !is_small(allocation);
  };
  if (std::ranges::any_of(reads, is_unknown) || std::ranges::any_of(writes, is_unknown)) return compute();
  if (latest_.size() > kMostRemembered) latest_.clear();
  const auto [latest, is_first] = latest_.try_emplace(command);

  std::vector<engine::ContentVersion> versions;
  // Digests last when the same bytes are written again, but are wasted on a call that is made once.
  const auto add_versions = [&, takes_digests = !is_first](Allocations allocations, bool may_digest) {
    for (engine::Allocation* allocation : allocations) {
      if (allocation->exposed || (takes_digests && may_digest && is_small(allocation)))
        engine::DeviceMemory::identify(*allocation);
      versions.push_back(allocation->version.with(allocation->id));
    }
  };
  add_versions(reads, true);
  add_versions(writes, false);
  if (versions == latest->second) return;
  compute();
  versions.resize(reads.size());
  add_versions(writes, true);
  latest->second = std::move(versions);
}

}  // namespace stridescope::cuda::libraries
