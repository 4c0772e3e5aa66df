// Which commands happen before which, by vector clocks. A clock has an entry for each chain of ordered commands, and a
// chain is reused by whatever follows its last command. So clocks are as long as the work is wide, however many
// streams, graph nodes or commands of an out-of-order queue there are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace stridescope::analysis {

struct Epoch {
  std::uint32_t chain = 0;
  std::uint64_t tick = 0;
};

// The commands that something is known to follow.
class VectorClock {
 public:
  bool includes(Epoch epoch) const { return epoch.tick <= (epoch.chain < ticks_.size() ? ticks_[epoch.chain] : 0); }
  void include(Epoch epoch);
  // Returns whether it learned anything.
  bool join(const VectorClock& other);

 private:
  std::vector<std::uint64_t> ticks_;
};

class Chains {
 public:
  static constexpr std::size_t kMost = 1024;

  // Places a command that follows `clock`, and adds it to the clock. It goes on the preferred chain if it can.
  Epoch place(VectorClock& clock, std::uint32_t preferred);
  // Whether more than kMost commands were unordered at once, so that some had to be taken as ordered.
  bool overflowed() const { return overflows_ != 0; }

 private:
  std::vector<std::uint64_t> lengths_;
  std::size_t overflows_ = 0;
};

}  // namespace stridescope::analysis
