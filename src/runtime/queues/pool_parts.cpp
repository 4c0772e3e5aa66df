#include "runtime/queues/pool_parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <vector>

#include "runtime/context.hpp"

namespace stridescope::runtime {
namespace {

constexpr std::size_t kMostParts = 1024;

}  // namespace

void PoolParts::add(const engine::Allocation& allocation, analysis::AddressRange range) {
  if (range.end - range.begin == allocation.size || !allocation.pools.empty() || !Context::get().options().checks)
    return;
  auto& parts = parts_[allocation.id];
  if (parts.size() < kMostParts) parts[range.begin] = std::max(parts[range.begin], range.end);
}

void PoolParts::check(const CallSite& launch, std::span<const std::byte> arguments,
                      const analysis::Footprint& footprint) const {
  if (parts_.empty()) return;
  std::vector<std::uint64_t> pointers(arguments.size() / sizeof(std::uint64_t));
  std::ranges::copy(arguments.first(pointers.size() * sizeof(std::uint64_t)),
                    reinterpret_cast<std::byte*>(pointers.data()));
  for (const analysis::Use& use : footprint) {
    const auto found = parts_.find(use.allocation);
    if (found == parts_.end() || !analysis::writes(use.kind)) continue;
    const auto [begin, end] = use.bytes->hull();
    const auto own = found->second.find(begin), next = found->second.upper_bound(begin);
    if (own == found->second.end() || next == found->second.end() || own->second > next->first) continue;
    const bool has_only_its_own =
        std::ranges::count(pointers, begin) != 0 && std::ranges::count(pointers, next->first) == 0;
    if (!has_only_its_own || end <= next->first || end >= next->second) continue;
    const SourceLine& line = launch.line();
    Context::get().leave_unjudged(fmt::format(
        "the launch at {}:{} writes {} bytes into the next part of an allocation, which is an overrun if the parts are "
        "separate arrays; nvtxMemRegionsRegister would tell",
        std::filesystem::path(line.file).filename().string(), line.line, end - next->first));
  }
}

}  // namespace stridescope::runtime
