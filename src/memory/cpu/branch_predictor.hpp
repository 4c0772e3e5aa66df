// A hashed perceptron (Tarjan and Skadron): one weight for each of several lengths of history votes on the branch.
// Like the predictors of current cores it learns biases, loops and patterns of some dozens of branches, and guesses
// at random data. It stands for no particular one, since their makers do not describe them.
#pragma once

#include <array>
#include <cstdint>

namespace stridescope::memory {

// Starts as zeros, and uses no library, so that it can run inside the program.
class BranchPredictor {
 public:
  // Learns the outcome, and says whether it had been predicted.
  bool predicts(std::uint32_t branch, bool taken) {
    std::array<std::int8_t*, kHistoryMasks.size()> votes;
    const std::uint64_t own = branch * 0xbf58476d1ce4e5b9;
    int sum = 0;
#pragma GCC unroll 8
    for (std::size_t table = 0; table < votes.size(); ++table) {
      const std::uint64_t key = (history_ & kHistoryMasks[table]) ^ own;
      votes[table] = &weights_[table][key * 0x9e3779b97f4a7c15 >> (64 - kIndexBits)];
      sum += *votes[table];
    }
    history_ = history_ << 1 | (taken ? 1 : 0);
    const bool right = (sum >= 0) == taken;
    // The host would mispredict a branch here as often as the program does. A weight moves only towards a sum that is
    // small or wrong, so weights grow only as others shrink, and seldom wrap around.
    const int sign = 2 * static_cast<int>(taken) - 1, step = sign * static_cast<int>(sign * sum <= kConfident);
#pragma GCC unroll 8
    for (std::int8_t* vote : votes) *vote = static_cast<std::int8_t>(*vote + step);
    return right;
  }

 private:
  static constexpr unsigned kIndexBits = 12;
  static constexpr std::array<std::uint64_t, 5> kHistoryMasks = {0, 0xf, 0x7ff, 0x3ffffff, UINT64_MAX};
  static constexpr int kConfident = 12;

  std::uint64_t history_;
  std::int8_t weights_[kHistoryMasks.size()][1 << kIndexBits];
};

}  // namespace stridescope::memory
