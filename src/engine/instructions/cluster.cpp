#include "engine/instructions/cluster.hpp"

#include "engine/address_map.hpp"
#include "engine/instructions/common.hpp"
#include "engine/interpret/cluster.hpp"

namespace stridescope::engine {
namespace {

enum class Register : U32 { index, count, block_index, size, rank, blocks, is_explicit };
constexpr std::array<std::string_view, 7> kRegisters = {"%clusterid",          "%nclusterid",      "%cluster_ctaid",
                                                        "%cluster_nctaid",     "%cluster_ctarank", "%cluster_nctarank",
                                                        "%is_explicit_cluster"};

U32 value_of(const Executor& x, Register which, unsigned dimension) {
  const Launch& launch = x.run.launch;
  const auto along = [&](Dim3 size) { return std::array{size.x, size.y, size.z}[launch.dimensions[dimension]]; };
  const U32 size = along(launch.cluster.value_or(Dim3()));
  switch (which) {
    case Register::index: return along(x.block->position) / size;
    case Register::count: return along(launch.grid) / size;
    case Register::block_index: return along(x.block->position) % size;
    case Register::size: return size;
    case Register::rank: return x.block->info.rank;
    case Register::blocks: return launch.cluster_size();
    case Register::is_explicit: break;
  }
  return launch.cluster ? 1 : 0;
}

void read_register(Executor& x, const Op& op) {
  x.broadcast(op.result(), value_of(x, static_cast<Register>(op.mode), static_cast<unsigned>(op.offset)));
}

void wait_at_barrier(Executor& x, const Op& op) {
  x.set_predicate(op.result(), passes_cluster_barrier(x, op) ? x.mask : 0);
}

// The operands are the low word of an address, and a rank.
void map_to_rank(Executor& x, const Op& op) {
  for (const unsigned lane : SetBits(x.mask)) {
    const U32 rank = x.lanes<U32>(op.operand(1))[lane];
    // A rank past the cluster's is a fault only once the address is used.
    x.lanes<U32>(op.result())[lane] = in_block_of_rank(x.lanes<U32>(op.operand(0))[lane], std::min(rank, 100U));
  }
}

void rank_of_address(Executor& x, const Op& op) {
  for (const unsigned lane : SetBits(x.mask)) {
    const U32 neighbour = x.lanes<U32>(op.operand(0))[lane] >> kNeighbourShift;
    x.lanes<U32>(op.result())[lane] = neighbour == 0 ? x.block->info.rank : neighbour - 1;
  }
}

// A generic address has the shared one in its low word.
void map_address(Builder& b) {
  const Value mapped = b.temporary(RegisterClass::word);
  b.emit(map_to_rank, {mapped}, {b.read(1, ptx::kU32), b.read(2, ptx::kU32)});
  if (b.has("shared::cluster")) return b.assign(mapped);
  b.assign(b.compute("add.b64", {b.resize(mapped, RegisterClass::wide, false),
                                 b.constant(window_base(Space::shared), RegisterClass::wide)}));
}

void get_rank(Builder& b) {
  const Value rank = b.temporary(RegisterClass::word);
  b.emit(rank_of_address, {rank}, {b.read(1, ptx::kU32)});
  b.assign(rank);
}

constexpr InstructionKind kInstructions[] = {
    {"mapa", map_address, "shared::cluster"},
    {"getctarank", get_rank, "shared::cluster"},
};

}  // namespace

void expand_cluster_barrier(Builder& b) {
  b.scope.kernel.has_cluster_barrier = true;
  if (b.has("arrive")) {
    b.emit(arrive_at_cluster_barrier, {}, {});
    return;
  }
  b.open_gate(Gate::none);
  const auto loop = static_cast<U32>(b.ir.blocks.size() - 1);
  const Value passed = b.temporary(RegisterClass::predicate);
  b.emit(wait_at_barrier, {passed}, {});
  IrBlock& block = b.end_block(Exit::branch);
  block.condition = passed;
  block.negated = true;
  block.taken = loop;
}

Value read_cluster_register(Builder& b, std::string_view name, unsigned dimension) {
  const auto known = std::ranges::find(kRegisters, name);
  if (known == kRegisters.end()) return {};
  const Value value = b.temporary(RegisterClass::word);
  Op& op = b.emit(read_register, {value}, {});
  op.mode = static_cast<U32>(known - kRegisters.begin());
  op.offset = dimension;
  return static_cast<Register>(op.mode) == Register::is_explicit ? b.compute("eq.b32", {value, b.constant(1)}) : value;
}

Family cluster_instructions() { return kInstructions; }

}  // namespace stridescope::engine
