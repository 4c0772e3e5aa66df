#include "engine/instructions/memory.hpp"

#include <cstring>

#include "engine/instructions/bulk_copies.hpp"
#include "engine/instructions/common.hpp"
#include "engine/interpret/access.hpp"
#include "engine/interpret/simd/loads_and_stores.hpp"
#include "ptx/declarations.hpp"

namespace stridescope::engine {
namespace {

using Kind = ptx::Operand::Kind;

struct Vector {
  ptx::Type element;
  unsigned count;
};

Vector vector_of(const Builder& b) {
  const std::string_view length = b.choice({"v2", "v4", "v8"});
  const unsigned count = length.empty() ? 1 : length[1] - '0';
  const Vector vector = b.type().bits() == 128 ? Vector{ptx::kB64, 2 * count} : Vector{b.type(), count};
  if (vector.element.bits() < 8 || vector.element.bytes() * vector.count > 32)
    throw Error("it is not supported on this type");
  return vector;
}

template <class T>
void load_argument(Executor& x, const Op& op) {
  T value = 0;
  const std::span<const std::byte> arguments = x.run.launch.arguments;
  const auto offset = static_cast<std::size_t>(op.offset);
  if (offset + op.mode <= arguments.size()) std::memcpy(&value, &arguments[offset], op.mode);
  x.broadcast(op.result(), value);
}

Values load_arguments(Builder& b, std::int64_t offset, Vector vector) {
  const unsigned bytes = vector.element.bytes();
  if (offset < 0) throw Error("it reads before the kernel's arguments");
  Values values;
  for (unsigned i = 0; i < vector.count; ++i) {
    values.push_back(b.temporary(class_of(vector.element)));
    Op& op = b.emit(bytes == 8 ? load_argument<U64> : load_argument<U32>, {values.back()}, {});
    op.offset = offset + std::int64_t{i} * bytes;
    op.mode = bytes;
    b.block().steps.back().is_pure = true;
  }
  return values;
}

// Whether another load reads close by from the same register, as the copy of a struct does.
bool reads_field(const Builder& b, const ptx::Operand& address) {
  if (!address.elements[0].is(Kind::reg)) return false;
  const std::vector<std::uint32_t>& readers = b.flow.readers[address.elements[0].index];
  const auto here = std::ranges::lower_bound(readers, b.index);
  return std::any_of(here - std::min<std::ptrdiff_t>(here - readers.begin(), 8),
                     here + std::min<std::ptrdiff_t>(readers.end() - here, 8), [&](std::uint32_t index) {
                       const ptx::Instruction& other = b.body.instructions[index];
                       return other.name == "ld" && other.operands.size() > 1 &&
                              other.operands[1].value != address.value &&
                              std::abs(other.operands[1].value - address.value) < 64;
                     });
}

void load(Builder& b) {
  const Vector vector = vector_of(b);
  const Address address = b.address(b.operand(1), space_of(b));
  const bool silent = space_of(b) == Space::parameter;
  Values values;
  if (address.space == Space::parameter && address.base == b.frame_pointer) {
    values = load_arguments(b, address.offset, vector);
  } else {
    if (!silent) declare_access(b, AccessKind::load, address, vector.element.bytes() * vector.count);
    values = emit_load(b, address, vector.element.bytes(), vector.count, silent);
    b.block().steps.back().op.access.in_struct = reads_field(b, b.operand(1));
  }
  for (Value& value : values) value = vector.element.is_signed() ? b.extend(value, vector.element) : value;
  b.assign_vector(b.operand(0), values, vector.element.is_signed());
}

void store(Builder& b) {
  if (b.has("async")) return expand_remote_store(b);
  const Vector vector = vector_of(b);
  const Address address = b.address(b.operand(0), space_of(b));
  const bool silent = space_of(b) == Space::parameter;
  if (!silent) declare_access(b, AccessKind::store, address, vector.element.bytes() * vector.count);
  const Values values = b.read_vector(b.operand(1), vector.element);
  if (values.size() != vector.count) throw Error("it has the wrong number of values");
  emit_store(b, address, vector.element.bytes(), values, silent);
}

// Hints that change no value. The cost model sees their sites.
void hint(Builder&) {}
void create_policy(Builder& b) { b.assign(b.constant(0, RegisterClass::wide)); }

constexpr std::string_view kModifiers =
    "global shared shared::* local const param param::* v2 v4 v8 weak volatile mmio relaxed acquire release cta "
    "cluster gpu sys nc ca cg cs lu cv wb wt L1::* L2::* async mbarrier::complete_tx::bytes";
constexpr InstructionKind kInstructions[] = {
    {"ld ldu", load, kModifiers},
    {"st", store, kModifiers},
    {"prefetch prefetchu applypriority discard", hint, "global local const param L1 L2 L2::* tensormap"},
    {"createpolicy", create_policy, "fractional range cvt global L2 L2::*"},
};

}  // namespace

Space space_of(const Builder& b) {
  // An address tells which block of the cluster it means.
  if (b.has("shared::cluster")) return Space::shared;
  for (const std::string_view modifier : b.instruction().modifiers) {
    if (const auto space = ptx::space_named(modifier)) return *space;
  }
  return Space::generic;
}

Scope scope_of(const Builder& b) {
  return b.has("cta") ? Scope::block : b.has("cluster") ? Scope::cluster : b.has("sys") ? Scope::system : Scope::device;
}

void declare_access(Builder& b, AccessKind kind, const Address& address, unsigned bytes, Order default_order) {
  Site& site = b.site();
  site.access = kind;
  site.space = address.space;
  site.width = static_cast<std::uint8_t>(bytes);
  site.origin = address.origin;
  site.address_base = address.base.id;
  site.address_offset = address.offset;
  site.is_volatile = b.has("volatile");
  site.order = b.has("acq_rel")                       ? Order::acquire_release
               : b.has("acquire")                     ? Order::acquire
               : b.has("release")                     ? Order::release
               : site.is_volatile || b.has("relaxed") ? Order::relaxed
                                                      : default_order;
  site.scope = site.is_volatile ? Scope::system : scope_of(b);
  if (site.order == Order::weak) return;
  if (address.space == Space::global) b.open_gate(Gate::ordered);
  if (address.space == Space::generic) b.open_gate(Gate::ordered_if_global, address.base);
}

Op& emit_access(Builder& b, const Address& address, AccessShape shape,
                Handler (*handler)(const AccessShape&, unsigned width), Values writes, const Values& data) {
  shape.space = address.space;
  shape.wide_address = b.kind(address.base) == RegisterClass::wide;
  Values reads = {address.base};
  reads.insert(reads.end(), data.begin(), data.end());
  const TaintRule taint = shape.kind == AccessKind::load    ? TaintRule::load
                          : shape.kind == AccessKind::store ? TaintRule::store
                                                            : TaintRule::atomic;
  Op& op = b.emit(handler(shape, b.scope.ir.width), std::move(writes), std::move(reads), taint);
  op.access = shape;
  op.offset = address.offset;
  op.opcode = shape.kind == AccessKind::atomic ? Opcode::atomic
              : handler != simd::move_handler  ? Opcode::other
              : shape.kind == AccessKind::load ? Opcode::load
                                               : Opcode::store;
  return op;
}

Values emit_load(Builder& b, const Address& address, unsigned element_bytes, unsigned count, bool silent) {
  Values values(count);
  for (Value& value : values) value = b.temporary(element_bytes == 8 ? RegisterClass::wide : RegisterClass::word);
  const AccessShape shape{.kind = AccessKind::load,
                          .element_bytes = static_cast<std::uint8_t>(element_bytes),
                          .count = static_cast<std::uint8_t>(count),
                          .silent = silent,
                          .polls = !silent && (b.site().order != Order::weak || b.has("cv"))};
  emit_access(b, address, shape, simd::move_handler, values, {});
  return values;
}

void emit_store(Builder& b, const Address& address, unsigned element_bytes, const Values& values, bool silent) {
  const AccessShape shape{.kind = AccessKind::store,
                          .element_bytes = static_cast<std::uint8_t>(element_bytes),
                          .count = static_cast<std::uint8_t>(values.size()),
                          .silent = silent};
  emit_access(b, address, shape, simd::move_handler, {}, values);
}

Family memory_instructions() { return kInstructions; }

}  // namespace stridescope::engine
