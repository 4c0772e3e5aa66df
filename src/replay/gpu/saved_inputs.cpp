#include "replay/gpu/saved_inputs.hpp"

#include <algorithm>

namespace stridescope::replay {

SavedInputs::SavedInputs(const engine::Launch& launch, double most_bytes) : launch_(&launch) {
  std::vector<engine::Touch> touches = engine::reachable_allocations(launch).value_or(std::vector<engine::Touch>());
  // The host's threads may be using memory that they can reach.
  std::erase_if(touches, [](const engine::Touch& touch) {
    return !touch.read || !touch.written || touch.allocation->freed() || touch.allocation->pending ||
           touch.allocation->uncomputed || touch.allocation->kind != engine::MemoryKind::device;
  });
  double bytes = 0;
  for (const engine::Touch& touch : touches) bytes += static_cast<double>(touch.allocation->size);
  if (bytes > most_bytes) return;
  bytes_ = bytes;
  for (const engine::Touch& touch : touches) {
    const std::byte* data = touch.allocation->data;
    copies_.push_back({touch.allocation, {data, data + touch.allocation->size}});
  }
}

void SavedInputs::InPlace::exchange() {
  if (inputs_ == nullptr) return;
  for (Copy& copy : inputs_->copies_)
    std::swap_ranges(copy.contents.begin(), copy.contents.end(), copy.allocation->data);
}

}  // namespace stridescope::replay
