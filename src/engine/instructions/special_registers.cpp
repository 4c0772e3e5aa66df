#include "engine/instructions/special_registers.hpp"

#include <charconv>
#include <cstring>

#include "engine/clock_delays.hpp"
#include "engine/instructions/cluster.hpp"
#include "engine/instructions/common.hpp"
#include "engine/interpret/sm_runner.hpp"
#include "support/names.hpp"

namespace stridescope::engine {
namespace {

// The clock that a kernel reads is repeatable, never goes back, and keeps up with the rounds.
constexpr U64 kCyclesToReadTheClock = 20;

unsigned dimension(const Executor& x, U32 asked) { return x.run.launch.dimensions[asked]; }
U64 along(const Executor& x, Dim3 size, U32 asked) { return std::array{size.x, size.y, size.z}[dimension(x, asked)]; }

void read_thread_index(Executor& x, const Op& op) {
  U32* const out = x.result<U32>(op.result());
  std::memcpy(out, &x.run.thread_coordinates[dimension(x, op.mode)][std::size_t{x.warp->info.index} * x.width],
              x.width * sizeof(U32));
  x.commit(op.result(), out);
}

// `position` counts the instructions before this one in its block.
U64 cycles(Executor& x, U32 position) {
  Warp& warp = *x.warp;
  const U64 own = (warp.instructions + position) * kCyclesPerInstruction,
            round = x.run.round * kQuantum * kCyclesPerInstruction;
  warp.clock_offset = std::max(warp.clock_offset + own, round) - own;
  warp.clock_offset += kCyclesToReadTheClock;
  x.progressed = true;
  return static_cast<U64>(static_cast<double>(x.run.launch.start_ns) * x.run.launch.clock_ghz) + warp.clock_offset +
         own;
}

U64 nanoseconds(Executor& x, U32 position) {
  return static_cast<U64>(static_cast<double>(cycles(x, position)) / x.run.launch.clock_ghz);
}
U64 reserved_shared(Executor& x, U32) { return x.run.shared_bytes - kReservedSharedBytes; }

// Registers that are the same for all lanes. Each gets the number in its name or its component.
struct Uniform {
  std::string_view name;
  U64 (*read)(Executor&, U32);
  RegisterClass kind = RegisterClass::word;
};

constexpr Uniform kUniforms[] = {
    {"%ntid", [](Executor& x, U32 i) { return along(x, x.run.launch.block, i); }},
    {"%ctaid", [](Executor& x, U32 i) { return along(x, x.block->position, i); }},
    {"%nctaid", [](Executor& x, U32 i) { return along(x, x.run.launch.grid, i); }},
    {"%warpid", [](Executor& x, U32) -> U64 { return x.block->info.slot * x.block->info.warps + x.warp->info.index; }},
    {"%nwarpid", [](Executor& x, U32) -> U64 { return std::max<U64>(64, x.sm->slots.size() * x.block->info.warps); }},
    {"%smid", [](Executor& x, U32) -> U64 { return x.block->info.sm; }},
    {"%nsmid", [](Executor& x, U32) -> U64 { return x.run.launch.sms; }},
    {"%gridid", [](Executor& x, U32) { return x.run.launch.start_ns; }, RegisterClass::wide},
    {"%envreg",
     [](Executor& x, U32 i) -> U64 { return i < x.run.launch.environment.size() ? x.run.launch.environment[i] : 0; }},
    {"%dynamic_smem_size", [](Executor& x, U32) -> U64 { return x.run.launch.dynamic_shared_bytes; }},
    {"%total_smem_size", [](Executor& x, U32) -> U64 { return x.run.shared_bytes; }},
    {"%reserved_smem_offset_begin", reserved_shared},
    {"%reserved_smem_offset_", reserved_shared},
    {"%reserved_smem_offset_end", [](Executor& x, U32) -> U64 { return x.run.shared_bytes; }},
    {"%reserved_smem_offset_cap", [](Executor&, U32) -> U64 { return kReservedSharedBytes; }},
    {"%clock", cycles, RegisterClass::wide},
    {"%clock_hi", [](Executor& x, U32 i) { return cycles(x, i) >> 32; }},
    {"%globaltimer", nanoseconds, RegisterClass::wide},
    {"%globaltimer_lo", nanoseconds},
    {"%globaltimer_hi", [](Executor& x, U32 i) { return nanoseconds(x, i) >> 32; }},
};

template <class T>
void read_uniform(Executor& x, const Op& op) {
  const U32 waited = op.opcode == Opcode::read_clock ? x.run.site_delays[op.site] / kCyclesPerInstruction : 0;
  x.broadcast(op.result(), static_cast<T>(kUniforms[op.mode].read(x, static_cast<U32>(op.offset + waited))));
}

Opcode opcode_of(std::string_view name) {
  if (name == "%ctaid") return Opcode::block_index;
  if (name == "%ntid") return Opcode::block_size;
  if (name == "%smid" || name == "%warpid" || name == "%nwarpid") return Opcode::read_placement;
  return name.starts_with("%clock") || name.starts_with("%globaltimer") ? Opcode::read_clock : Opcode::other;
}

std::optional<U64> of_lane(std::string_view name, unsigned lane, unsigned width) {
  if (name == "%laneid") return lane;
  if (name == "%lanemask_eq") return 1ULL << lane;
  if (name == "%lanemask_lt") return low_bits(lane);
  if (name == "%lanemask_le") return low_bits(lane + 1);
  if (name == "%lanemask_ge") return ~low_bits(lane);
  if (name == "%lanemask_gt") return ~low_bits(lane + 1);
  if (name == "WARP_SZ") return width;
  return std::nullopt;
}

}  // namespace

Value read_special_register(Builder& b, const ptx::Operand& operand) {
  std::string_view name = operand.name;
  if (of_lane(name, 0, 0)) {
    std::vector<U64> lanes(b.scope.ir.width);
    for (unsigned lane = 0; lane < lanes.size(); ++lane) lanes[lane] = of_lane(name, lane, lanes.size()).value_or(0);
    return b.scope.ir.unique_constant(RegisterClass::word, lanes);
  }
  U32 number = operand.component == "z" ? 2 : operand.component == "y" ? 1 : 0;
  if (const Value value = read_cluster_register(b, name, number)) return value;
  if (name == "%tid") {
    const Value index = b.temporary(RegisterClass::word);
    Op& op = b.emit(read_thread_index, {index}, {});
    op.opcode = Opcode::thread_index;
    op.mode = number;
    return index;
  }
  name = name.substr(0, name.find_last_not_of("0123456789") + 1);
  const auto* const uniform = std::ranges::find(kUniforms, name, &Uniform::name);
  if (uniform == std::end(kUniforms)) throw Error("'{}' is not defined, or is not supported", short_name(operand.name));
  if (name == "%envreg") std::from_chars(name.end(), operand.name.end(), number);
  if (opcode_of(name) == Opcode::read_clock) {
    number = b.block().end_site - b.block().first_site;
    b.scope.kernel.uses.clock = true;
  }
  b.scope.uses_reserved_shared |= name.starts_with("%reserved");
  const Value value = b.temporary(uniform->kind);
  Op& op = b.emit(uniform->kind == RegisterClass::wide ? read_uniform<U64> : read_uniform<U32>, {value}, {});
  op.mode = static_cast<U32>(uniform - kUniforms);
  op.offset = number;
  op.opcode = opcode_of(name);
  b.block().steps.back().is_pure =
      name == "%ntid" || name == "%nctaid" || name == "%envreg" || name == "%dynamic_smem_size";
  return value;
}

}  // namespace stridescope::engine
