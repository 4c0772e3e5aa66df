#include <bit>

#include "stridescope/kernels/logic_signals.hpp"

namespace stridescope::kernels {

AssertionMonitor::AssertionMonitor(const Circuit& circuit, std::size_t stimuli)
    : probes_(circuit.bad_states), assertions_(probes_.size()), stimuli_(stimuli) {
  if (assertions_ == 0) return;
  probes_.insert(probes_.end(), circuit.constraints.begin(), circuit.constraints.end());
  checked_.assign(stimuli / 32, ~0U);
  if (stimuli % 32 != 0) checked_.push_back((1U << stimuli % 32) - 1);
}

void AssertionMonitor::check_cycle(const std::uint32_t* rows) {
  if (failure_) return;
  const std::size_t words = checked_.size();
  for (std::size_t probe = assertions_; probe < probes_.size(); ++probe) {
    for (std::size_t word = 0; word < words; ++word) checked_[word] &= rows[probe * words + word];
  }
  for (std::size_t assertion = 0; assertion < assertions_; ++assertion) {
    for (std::size_t word = 0; word < words; ++word) {
      const std::uint32_t failing = rows[assertion * words + word] & checked_[word];
      if (failing == 0) continue;
      const std::size_t stimulus = 32 * word + std::countr_zero(failing);
      if (!failure_ || stimulus < failure_->stimulus) failure_ = {assertion, stimulus, cycle_};
      break;
    }
  }
  ++cycle_;
}

std::size_t AssertionMonitor::excused() const {
  std::size_t count = assertions_ > 0 ? stimuli_ : 0;
  for (const std::uint32_t word : checked_) count -= std::popcount(word);
  return count;
}

}  // namespace stridescope::kernels
