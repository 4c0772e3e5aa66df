// A hashed perceptron (Tarjan and Skadron): one weight for each of several lengths of history votes on the branch.
// Like the predictors of current cores it learns biases, loops and patterns of some dozens of branches, and guesses
// at random data. It stands for no particular one, since their makers do not describe them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

namespace stridescope::memory {

// Starts as zeros, and uses no library, so that it can run inside the program.
class BranchPredictor {
 public:
  // Learns the outcome, and says whether it had been predicted.
  bool predicts(std::uint32_t branch, bool taken) {
    std::array<std::int8_t*, kHistoryMasks.size()> votes;
    int sum = 0;
#pragma GCC unroll 8
    for (std::size_t table = 0; table < votes.size(); ++table) {
      const std::uint64_t key = (history_ & kHistoryMasks[table]) * 0xbf58476d1ce4e5b9 + branch;
      votes[table] = &weights_[table][key * 0x9e3779b97f4a7c15 >> (64 - kIndexBits)];
      sum += *votes[table];
    }
    history_ = history_ << 1 | (taken ? 1 : 0);
    const bool right = (sum >= 0) == taken;
    if (right && std::abs(sum) > kConfident) return true;
    const int step = taken ? 1 : -1;
    for (std::int8_t* vote : votes) *vote = static_cast<std::int8_t>(std::clamp(*vote + step, -kLargest, kLargest));
    return right;
  }

 private:
  static constexpr unsigned kIndexBits = 13;
  static constexpr std::array<std::uint64_t, 5> kHistoryMasks = {0, 0xf, 0x7ff, 0x3ffffff, UINT64_MAX};
  static constexpr int kConfident = 12, kLargest = 31;

  std::uint64_t history_;
  std::int8_t weights_[kHistoryMasks.size()][1 << kIndexBits];
};

}  // namespace stridescope::memory
