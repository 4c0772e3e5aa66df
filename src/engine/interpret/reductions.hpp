// A reduction is an atomic whose result nobody reads. Where nothing else in a launch touches its target, it need not
// stop its warp: it is logged, and the logs take effect in SM order when the round ends. So sums of floating-point
// numbers are the same on any number of host threads.
#pragma once

#include <cstddef>
#include <cstdint>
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

class ReductionLog {
 public:
  // With one host thread the SMs run in order anyway, so that reductions can take effect at once.
  explicit ReductionLog(bool is_immediate) : is_immediate_(is_immediate) {}

  void add(const Reduction& reduction, unsigned width);
  // For the addresses that belong to one of `owners` threads, a power of two. Returns whether memory changed.
  bool apply(unsigned owner, unsigned owners) const;
  std::size_t size() const { return entries_.size(); }
  void clear();

 private:
  struct Entry {
    Reducer apply;
    std::byte* base;
    LaneMask lanes;
    std::uint32_t start;  // In `words_`: the offsets, then the values.
    std::uint8_t bytes, width;
  };

  bool is_immediate_, changed_ = false;
  std::vector<Entry> entries_;
  std::vector<std::int32_t> words_;
};

// Does it now, or logs it, for the current warp.
void reduce(Executor& x, Space space, const Reduction& reduction);

}  // namespace stridescope::engine
