// A kernel as the interpreter runs it: operations on whole warps, with every operand resolved to a slot.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "engine/ir/opcode.hpp"
#include "engine/kernel.hpp"

namespace stridescope::engine {

namespace native {
class CompiledVersions;
}

struct Executor;
struct Op;
using Handler = void (*)(Executor&, const Op&);

// A register holds its lanes side by side. Values narrower than 32 bits take a word, whose other bits mean nothing.
// A predicate is one mask.
enum class RegisterClass : std::uint8_t { word, wide, predicate };

// A slot: its byte offset in a bank, with the bank in the two lowest bits. Values that live within one basic block
// use the host thread's scratch bank, which stays in cache and needs no masking.
using Ref = std::uint32_t;
inline constexpr Ref kWarpBank = 0, kScratchBank = 1, kConstantBank = 2, kBankBits = 3;

struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes{};
};

// How an operation passes on a value that was loaded from undefined memory.
enum class TaintRule : std::uint8_t {
  compute,
  copy,
  select,
  both,     // and.pred
  either,   // or.pred
  shuffle,  // The first result takes the first operand of another lane.
  load,     // The first operand is an address.
  store,    // The first operand is an address, and the others go to memory.
  atomic,
  gather,   // Each lane's results depend on the first operand of all lanes.
  consume,  // It acts on all its operands.
  // These two are run once more, with ones for undefined operands and zeros for others, to see which results they
  // reach.
  rearrange,
  product,     // The first operand describes it.
  accumulate,  // Each result depends on the operand at its own place, if the second operand after those holds.
  opaque,      // Its results count as defined.
};

struct AccessShape {
  Space space = Space::generic;
  AccessKind kind = AccessKind::none;
  std::uint8_t element_bytes = 4, count = 1;
  bool wide_address = true;
  bool silent = false;       // Arguments and results of calls, which the hardware keeps in registers.
  bool polls = false;        // May see other threads' stores.
  bool in_struct = false;    // A nearby load reads a neighbouring field.
  bool picks_lanes = false;  // The handler leaves out some of the active lanes.
  // An earlier access in the block used the same address register, so the lanes' pattern is known.
  bool repeats_addresses = false;

  unsigned bytes() const { return unsigned{element_bytes} * count; }
};

struct Op {
  Handler run = nullptr;
  const Ref* r = nullptr;  // The results, then the operands.
  std::int64_t offset = 0;
  std::uint32_t mode = 0;  // The handler's own.
  std::uint32_t site = 0;
  AccessShape access;
  std::uint32_t pattern_cache = 0, bounds_cache = 0;
  Opcode opcode = Opcode::other;
  std::uint8_t writes = 0, reads = 0;
  TaintRule taint = TaintRule::compute;
  // An operation with a guard runs through a handler that narrows the mask and then calls `unguarded`.
  bool guard_negated = false;
  Ref guard = 0;
  Handler unguarded = nullptr;

  Ref result(unsigned index = 0) const { return r[index]; }
  Ref operand(unsigned index) const { return r[writes + index]; }
};

// What must hold before lanes enter a block. Lanes are only ever suspended between blocks.
enum class Gate : std::uint8_t {
  none,
  ordered,            // It is the round's second phase.
  ordered_if_global,  // The same, if `gate_operand` holds a generic address of global memory.
  collective,         // All lanes in the mask `gate_operand` are here.
};

enum class Exit : std::uint8_t {
  jump,
  branch,    // To `taken` where `condition` holds.
  indirect,  // To the entry of `targets` whose key is in `condition`.
  barrier,   // To `next`, once the barrier that the block's last operation named completes.
  finish,
};

// Which side of a branch can reach no barrier, while the other can.
enum class Parting : std::uint8_t { neither, if_taken, unless_taken };

// Lanes at the lowest block run first, so they reconverge wherever their paths meet.
struct CodeBlock {
  const Op* begin = nullptr;
  const Op* end = nullptr;
  std::uint32_t instructions = 0;
  Gate gate = Gate::none;
  Exit exit = Exit::jump;
  bool negated = false;
  Parting parts_from_barriers = Parting::neither;
  RegisterClass exchanged_class = RegisterClass::word;
  Ref condition = 0, gate_operand = 0;
  Ref exchanged = 0;  // What a collective gives to lanes that meet it at another instruction.
  std::uint32_t next = 0, taken = 0;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> targets;  // Sorted keys and their blocks.
};

// A register that can influence where a thread goes, and the blocks in which its slot is its own.
struct SteeringRegister {
  Ref slot = 0;
  RegisterClass kind = RegisterClass::word;
  std::uint32_t first_block = 0, last_block = 0;
};

// A bank of registers holds its words first, then its wide values, then its predicates.
struct BankLayout {
  std::uint32_t wide_from = 0, predicates_from = 0, end = 0;
};

struct Code {
  std::vector<Op> ops;
  std::uint32_t prologue_ops = 0;  // The first ones run once for a launch, and write constants.
  std::vector<Ref> refs;
  std::vector<CodeBlock> blocks;  // Numbered as Kernel::basic_blocks: called functions first, then the kernel.
  std::vector<CacheLine> constants;
  std::vector<SteeringRegister> steering;
  std::uint32_t warp_bytes = 0, scratch_bytes = 0;
  std::array<BankLayout, 2> layouts;  // Of the warp bank and the scratch bank.
  std::uint32_t stack_bytes = 0;      // For each thread, without recursion.
  std::uint32_t pattern_caches = 0, bounds_caches = 0;
  bool uses_reserved_shared = false;
  mutable std::shared_ptr<native::CompiledVersions> compiled;  // Made when a launch first runs unobserved.
};

}  // namespace stridescope::engine
