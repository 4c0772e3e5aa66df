#pragma once

#include <cstdint>

namespace stridescope::engine {

// What an operation does, for the passes and the compiled tier. The interpreter only calls its handler.
enum class Opcode : std::uint16_t {
  other,  // Only the handler knows, so compiled code calls it. Give it to any operation whose handler you replace.

  select_b32,
  select_b64,
  mov_pred,
  not_pred,
  and_pred,
  or_pred,
  xor_pred,

  load,          // As Op::access describes, from the first operand plus Op::offset.
  store,         // The same, with the values as further operands.
  atomic,        // Op::mode says which.
  thread_index,  // Op::mode is the dimension.
  block_index,   // Op::offset is the dimension.
  block_size,    // Op::offset is the dimension.
  read_clock,
  read_placement,  // Which SM or warp slot runs it.
  set_rounding,    // Op::mode is the host's rounding mode, until the next such operation.
  shuffle,         // Op::mode is a simd::Shuffle.
  vote,            // Op::mode is a Vote.
  active_mask,
  warp_barrier,
  barrier,  // One that waits, and reduces no predicate.
  fence,    // Only observers notice it.

// A comparison among these gives the opposite answer if Op::mode is 1.
#define STRIDESCOPE_OPERATION(opcode, ...) opcode,
#include "engine/ir/lane_operations.def"
};

constexpr bool is_lane_operation(Opcode opcode) { return opcode >= Opcode::mov_b32; }

enum class Vote : std::uint32_t { ballot, all, any, uniform };

}  // namespace stridescope::engine
