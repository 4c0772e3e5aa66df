// The registers of a Code, numbered from 0, and where each is live.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/code.hpp"
#include "support/bits.hpp"

namespace stridescope::engine::native {

inline constexpr std::uint32_t kNoBlock = ~0U;

inline bool is_constant(Ref slot) { return (slot & kBankBits) == kConstantBank; }
inline bool is_guarded(const Op& op) { return op.unguarded != nullptr; }

// Those of the warp bank come first.
class Slots {
 public:
  Slots(const Code& code, unsigned width);

  std::uint32_t size() const { return static_cast<std::uint32_t>(slots_.size()); }
  std::uint32_t lasting() const { return first_[kScratchBank]; }
  std::uint32_t index(Ref slot) const;
  Ref slot(std::uint32_t index) const { return slots_[index]; }
  RegisterClass kind(Ref slot) const;

 private:
  std::array<BankLayout, 2> layouts_;
  unsigned width_;
  std::array<std::uint32_t, 2> first_{};
  std::vector<Ref> slots_;
};

class SlotSet {
 public:
  explicit SlotSet(std::uint32_t size = 0) : words_(divide_up(size, 64)) {}

  bool has(std::uint32_t index) const { return (words_[index / 64] >> index % 64 & 1) != 0; }
  void set(std::uint32_t index, bool value) {
    words_[index / 64] = (words_[index / 64] & ~(1ULL << index % 64)) | std::uint64_t{value} << index % 64;
  }
  void add(const SlotSet& others) {
    for (std::size_t i = 0; i < words_.size(); ++i) words_[i] |= others.words_[i];
  }
  template <class Visit>
  void each(Visit visit) const {
    for (std::uint32_t i = 0; i < words_.size(); ++i) {
      for (const unsigned bit : SetBits(words_[i])) visit(i * 64 + bit);
    }
  }
  bool operator==(const SlotSet&) const = default;

 private:
  std::vector<std::uint64_t> words_;
};

// Which slots one thread will still read.
class Liveness {
 public:
  // Of NaN payloads: only the reads that could tell one NaN from another count.
  enum class Of : std::uint8_t { values, nan_payloads };

  Liveness(const Kernel& kernel, const Slots& slots, Of what);

  const SlotSet& at_start(std::uint32_t block) const { return at_start_[block]; }
  // Before the block's exit reads its condition.
  SlotSet at_end(std::uint32_t block) const;
  // From after an operation to before it.
  void step_back(const Op& op, SlotSet& live) const;

 private:
  void read(Ref slot, SlotSet& live) const;

  const Kernel& kernel_;
  const Slots& slots_;
  Of what_;
  std::vector<SlotSet> at_start_;
};

}  // namespace stridescope::engine::native
