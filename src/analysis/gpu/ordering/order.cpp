#include "analysis/gpu/ordering/order.hpp"

#include <algorithm>

namespace stridescope::analysis {

void VectorClock::include(Epoch epoch) {
  if (ticks_.size() <= epoch.chain) ticks_.resize(epoch.chain + 1);
  ticks_[epoch.chain] = std::max(ticks_[epoch.chain], epoch.tick);
}

bool VectorClock::join(const VectorClock& other) {
  if (ticks_.size() < other.ticks_.size()) ticks_.resize(other.ticks_.size());
  bool learned = false;
  for (std::size_t chain = 0; chain < other.ticks_.size(); ++chain) {
    learned |= other.ticks_[chain] > ticks_[chain];
    ticks_[chain] = std::max(ticks_[chain], other.ticks_[chain]);
  }
  return learned;
}

Epoch Chains::place(VectorClock& clock, std::uint32_t preferred) {
  const auto follows_all_of = [&](std::uint32_t chain) { return clock.includes({chain, lengths_[chain]}); };
  std::uint32_t chain = preferred;
  if (chain >= lengths_.size() || !follows_all_of(chain)) {
    for (chain = 0; chain < lengths_.size() && !follows_all_of(chain);) ++chain;
    if (chain == kMost) chain = overflows_++ % kMost;
    if (chain == lengths_.size()) lengths_.push_back(0);
  }
  const Epoch epoch{chain, ++lengths_[chain]};
  clock.include(epoch);
  return epoch;
}

}  // namespace stridescope::analysis
