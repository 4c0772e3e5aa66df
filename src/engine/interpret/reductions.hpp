// A reduction is an atomic whose result nobody reads. Where nothing else in a launch touches its target, it need not
// stop its warp: it is logged, and the logs take effect in SM order when the round ends. So sums of floating-point
// numbers are the same on any number of host threads.
#pragma once

#include <array>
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

// Each address belongs to one of several owners, so that host threads can apply the logs side by side.
class alignas(64) ReductionLog {
 public:
  // `owners` is a power of two up to 128. With one, a single host thread runs the SMs in order, so that reductions can
  // take effect at once.
  explicit ReductionLog(unsigned owners) : owners_(owners) {}

  void add(const Reduction& reduction);
  // Applies an owner's share, and returns whether memory changed.
  bool apply(unsigned owner) const;
  void clear();
  std::size_t size() const { return entries_.size(); }

 private:
  static constexpr unsigned kLanes = 32;

  // Each owner reads all of these, but only its own lanes' offsets and values.
  struct Entry {
    std::array<std::uint8_t, kLanes> owners;
    Reducer apply;
    std::byte* base;
    std::uint32_t lanes;
    std::size_t first_word;
  };

  unsigned owners_;
  bool changed_ = false;
  std::vector<Entry> entries_;
  std::vector<std::int32_t> words_;  // For each entry: the offsets, and then the values.
};

// Does it now, or logs it, for the current warp.
void reduce(Executor& x, Space space, const Reduction& reduction);

}  // namespace stridescope::engine
