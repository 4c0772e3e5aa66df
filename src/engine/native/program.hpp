// A kernel's compiled form for one specialisation, with what the engine needs to take over wherever that stops.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "engine/native/frame.hpp"
#include "engine/native/shapes.hpp"
#include "engine/native/slots.hpp"

namespace stridescope::engine::native {

struct PackedRegister {
  std::uint32_t index = 0;  // Among the Slots.
  Ref slot = 0;
  RegisterClass kind = RegisterClass::word;
  Shape shape;

  auto operator<=>(const PackedRegister&) const = default;
};

// The registers that are packed at some place, in order.
using Packing = std::vector<PackedRegister>;

// Why and where compiled code returned. The lanes are in Frame::mask.
struct Stop {
  enum class Kind : std::uint8_t {
    paused,      // Before the block: the warp has used up its turn.
    at_gate,     // Before the block, which has to wait for the round's second phase.
    interpret,   // Before `op`: a check failed, and what follows is the interpreter's to do, or to report.
    at_barrier,  // After the block, but for its last operation, which names a barrier by constants.
    finished,    // The lanes have come to their end.
    left,        // After the block, whose exit is the engine's to take.
  };

  Kind kind = Kind::paused;
  std::uint32_t block = 0, op = 0;
  std::uint32_t packing = 0;
  std::uint32_t next = kNoBlock;  // Where compiled code can go on with the registers as they are.
  std::uint32_t site = 0;         // Of the barrier,
  bool is_aligned = false;        // and whether all threads have to come by it.
};

struct WindowUse {
  PatternId pattern = kUniform;
  std::uint32_t alignment = 1;
  bool has_pattern = false, writes = false;
};

struct CompiledBlock {
  bool exists = false;
  std::uint32_t packing = 0;
  std::vector<std::uint32_t> waiting;  // Where the warp's other lanes may be when it starts.
  SlotSet live;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> windows;  // Each with an operation that uses it.
};

struct Program {
  LanePatterns patterns;
  std::vector<Packing> packings{1};  // The first is empty.
  std::vector<Stop> stops;
  std::vector<WindowUse> windows;
  std::vector<CompiledBlock> blocks;
  bool reads_fresh_registers = false;    // Some register may be read before it is written.
  bool has_only_plain_barriers = false;  // Warps wait for each other only at barrier 0, with the whole block.
  bool keeps_warps_plain = false;        // The handlers that it calls touch only registers and memory.
  Entry entry = nullptr;
};

}  // namespace stridescope::engine::native
