#include "analysis/gpu/cost/counters.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace stridescope::analysis {
namespace {

// A replay may move an array to another space or allocation, so accesses are matched by instruction.
using Key = std::pair<std::uint32_t, engine::AccessKind>;

struct Sum {
  std::array<double, kCounts> counts{};
  const AccessCounters* largest = nullptr;
};

std::map<Key, Sum> by_instruction(const Counters& counters) {
  std::map<Key, Sum> sums;
  for (const AccessCounters& access : counters.accesses) {
    Sum& sum = sums[{access.site, access.kind}];
    for (std::size_t i = 0; i < kCounts; ++i) sum.counts[i] += access.counts[i];
    if (sum.largest == nullptr || access[Count::requests] > (*sum.largest)[Count::requests]) sum.largest = &access;
  }
  return sums;
}

// What falls shrinks in proportion. What rises gains the sample's increase, scaled, since a ratio to a count near zero
// would be noise.
double moved(double whole, double before, double after, double scale) {
  return after < before ? whole * after / before : whole + (after - before) * scale;
}

bool reaches_dram(Count count) {
  return count == Count::dram_read_bytes || count == Count::dram_write_bytes || count == Count::dram_activations ||
         count == Count::dram_requests || count == Count::far_requests;
}

void move_access(AccessCounters& access, const Sum& before, const Sum& after) {
  constexpr auto kRequests = static_cast<std::size_t>(Count::requests);
  const double scale = access[Count::requests] / std::max(before.counts[kRequests], 1.0);
  for (std::size_t i = 0; i < kCounts; ++i) {
    // A sample misses L2 where other blocks would have fetched the data, so only its ratio says anything.
    const bool by_ratio = reaches_dram(static_cast<Count>(i)) && before.counts[i] > 0;
    access.counts[i] = by_ratio ? access.counts[i] * after.counts[i] / before.counts[i]
                                : moved(access.counts[i], before.counts[i], after.counts[i], scale);
  }
  if (after.largest->space != before.largest->space) access.space = after.largest->space;
  access.example = after.largest->example;
  access.example_base = after.largest->example_base;
}

}  // namespace

void scale_work(Counters& counters, double factor) {
  for (AccessCounters& access : counters.accesses) {
    for (double& count : access.counts) count *= factor;
  }
  for (BasicBlockCounters& block : counters.basic_blocks) {
    block = {block.executions * factor, block.lanes * factor, block.divergent * factor};
  }
}

Counters extrapolate(const Counters& whole, const Counters& before, const Counters& after) {
  Counters result = whole;
  const std::map<Key, Sum> was = by_instruction(before), is = by_instruction(after);
  for (AccessCounters& access : result.accesses) {
    const auto old = was.find({access.site, access.kind}), changed = is.find({access.site, access.kind});
    if (old != was.end() && changed != is.end()) move_access(access, old->second, changed->second);
  }
  const double scale = whole.blocks / std::max(before.blocks, 1.0);
  for (std::size_t i = 0; i < result.basic_blocks.size(); ++i) {
    for (const auto figure :
         {&BasicBlockCounters::executions, &BasicBlockCounters::lanes, &BasicBlockCounters::divergent}) {
      double& value = result.basic_blocks[i].*figure;
      const double old = before.basic_blocks[i].*figure, changed = after.basic_blocks[i].*figure;
      value = old > 0 ? value * changed / old : moved(value, old, changed, scale);
    }
  }
  return result;
}

}  // namespace stridescope::analysis
