// Follows values loaded from memory that nothing wrote. Loading one is harmless, and libraries do it on purpose; it
// becomes a fault when it steers a branch, forms an address or reaches global memory. A warp that holds no such
// value pays nothing.
#pragma once

#include <cstring>

#include "engine/interpret/access.hpp"

namespace stridescope::engine {

inline bool may_be_undefined(const Executor& x, const Op& op, const Part& part) {
  return part.storage != nullptr &&
         part.offset() + part.pattern.highest + op.access.bytes() > part.storage->defined.prefix() &&
         x.run.check_definedness;
}

// A quick proof that every lane's aligned words are defined. It fails for those that only the prefix covers.
template <unsigned kBytes>
bool has_whole_words(const DefinedBytes& defined, std::uint64_t offset, const simd::Pattern& pattern, unsigned width) {
  constexpr unsigned kWords = (kBytes + 3) / 4;
  constexpr auto kWhole = static_cast<std::uint32_t>(0x0F0F0F0F & low_bits(8 * kWords));
  const auto marks_at = [&](std::uint64_t at) {
    std::uint32_t marks = 0;
    std::memcpy(&marks, defined.words() + at / 4, kWords);
    return marks;
  };
  std::uint32_t marks = marks_at(offset);
  if (pattern.shape == simd::Pattern::Shape::uniform) return marks == kWhole;
#pragma GCC unroll 8
  for (unsigned lane = 0; lane < width; ++lane) marks &= marks_at(offset + pattern.offsets[lane]);
  return marks == kWhole;
}

// After a load: marks the results that came from undefined bytes.
void note_undefined_elements(Executor& x, const Op& op, const Part& part);

// The same for local memory.
void note_undefined_locals(Executor& x, const Op& op, const Part& part);
void define_locals(Executor& x, const Op& op, const Part& part);

// For an argument of printf, at a generic address.
void report_if_undefined_argument(const Executor& x, const Op& op, unsigned lane, std::uint64_t address);

// Before an atomic that depends on the old value: reports the lanes for which there is none.
void report_undefined_elements(Executor& x, const Op& op, const Part& part);

// Runs the rest of a block, from `op` on, for a warp that holds undefined values or has just loaded some.
void run_tracking_undefined(Executor& x, const CodeBlock& block, const Op* op);

}  // namespace stridescope::engine
