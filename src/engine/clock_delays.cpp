#include "engine/clock_delays.hpp"

#include <algorithm>
#include <unordered_map>

namespace stridescope::engine {
namespace {

std::uint32_t latency_of(const Site& site, const ClockLatencies& latencies) {
  if (site.access == AccessKind::none || site.space == Space::parameter) return latencies.arithmetic;
  return site.space == Space::global || site.space == Space::generic ? latencies.global : latencies.shared;
}

}  // namespace

void find_clock_delays(const Kernel& kernel, const ClockLatencies& latencies, std::vector<std::uint32_t>& before_sites,
                       std::vector<std::uint32_t>& in_blocks) {
  before_sites.resize(kernel.sites.size());
  for (const BasicBlock& block : kernel.basic_blocks) {
    std::unordered_map<std::uint32_t, std::uint32_t> ready;  // By register.
    std::uint32_t now = 0, last = 0;
    for (std::uint32_t index = block.first_site; index < block.end_site; ++index) {
      const Site& site = kernel.sites[index];
      for (const std::uint32_t operand : site.reads) now = std::max(now, ready[operand]);
      before_sites[index] = now - (index - block.first_site) * kCyclesPerInstruction;
      for (const std::uint32_t result : site.writes)
        last = std::max(last, ready[result] = now + latency_of(site, latencies));
      now += kCyclesPerInstruction;
    }
    in_blocks.push_back(std::max(now, last) - (block.end_site - block.first_site) * kCyclesPerInstruction);
  }
}

}  // namespace stridescope::engine
