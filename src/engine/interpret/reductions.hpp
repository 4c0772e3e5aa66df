// A reduction is an atomic whose result nobody reads. Where nothing else in a launch touches its target, it need not
// stop its warp: it is logged, and the logs take effect in SM order when the round ends. So sums of floating-point
// numbers are the same on any number of host threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/interpret/executor.hpp"

namespace stridescope::engine {

struct Reduction;
// Updates memory lane by lane, lowest first, and returns whether it changed.
using Reducer = bool (*)(const Reduction&);

struct Reduction {
  Reducer apply = nullptr;
  std::byte* base = nullptr;
  const std::int32_t* offsets = nullptr;
  const std::byte* values = nullptr;  // A register.
  unsigned bytes = 4;
  LaneMask lanes = 0;
};

// Each address belongs to one of several owners, so that host threads can apply the logs side by side.
class alignas(64) ReductionLog {
 public:
  // `owners` is a power of two up to 256. With one, a single host thread runs the SMs in order, so that reductions can
  // take effect at once.
  explicit ReductionLog(unsigned owners) : shares_(owners) {}

  void add(const Reduction& reduction);
  // Empties an owner's share, and returns whether memory changed.
  bool apply(unsigned owner);
  std::size_t lanes() const;

 private:
  struct Lane {
    std::byte* place;
    std::uint64_t value;
  };
  // The lanes from `first` on are of one kind of reduction.
  struct Kind {
    Reducer apply;
    unsigned bytes;
    std::size_t first;
  };
  struct alignas(64) Share {
    std::vector<Lane> lanes;
    std::vector<Kind> kinds;
    bool changed = false;
  };

  template <class Value>
  static bool apply_lanes(const Kind& kind, std::span<const Lane> lanes);

  std::vector<Share> shares_;
};

// Does it now, or logs it, for the current warp.
void reduce(Executor& x, Space space, const Reduction& reduction);

}  // namespace stridescope::engine
