// mma, wmma and the instructions that load their fragments.
#include <cstdio>
#include <cstring>

#include "engine/instructions/common.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/instructions/warp.hpp"
#include "engine/semantics/tensor_core.hpp"

namespace stridescope::engine {
namespace {

using tensor::Role;
using TypeKind = ptx::Type::Kind;

constexpr unsigned kLanes = 32, kLargestMatrix = 1024;

// Travels in the bytes of an operation's first operand. The others are A's registers, then B's, then C's.
struct Product {
  tensor::Shape shape;
  std::uint8_t a_registers = 0, b_registers = 0;
  bool saturate = false;
  ptx::Type a, b;
};

struct Fragment {
  Role role;
  ptx::Type type;
  std::span<const Ref> registers;
};

// Calls visit(slot, lane, shift, position) for each element of a fragment.
template <class Visit>
void each_element(tensor::Shape shape, const Fragment& fragment, Visit visit) {
  const unsigned packed = tensor::elements_per_register(fragment.type);
  const unsigned per_lane = fragment.role == Role::accumulator ? 2 : packed;
  for (unsigned element = 0; element < fragment.registers.size() * packed; ++element) {
    const tensor::Position first = tensor::position_of(fragment.role, shape, fragment.type, 0, element);
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      const unsigned across = lane / 4, along = lane % 4 * per_lane;
      const tensor::Position at = fragment.role == Role::b ? tensor::Position{first.row + along, first.column + across}
                                                           : tensor::Position{first.row + across, first.column + along};
      visit(fragment.registers[element / packed], lane, element % packed * fragment.type.bits(), at);
    }
  }
}

// B is stored by column, so that both factors of a dot product are contiguous.
std::array<double, kLargestMatrix> gather(const Executor& x, tensor::Shape shape, const Fragment& fragment) {
  std::array<double, kLargestMatrix> matrix;
  const RegisterClass kind = class_of(fragment.type);
  each_element(shape, fragment, [&](Ref slot, unsigned lane, unsigned shift, tensor::Position at) {
    const unsigned index = fragment.role == Role::b
                               ? at.column * shape.k + at.row
                               : at.row * (fragment.role == Role::a ? shape.k : shape.n) + at.column;
    matrix[index] = tensor::to_number(x.lane_value(slot, kind, lane) >> shift, fragment.type);
  });
  return matrix;
}

// An accumulator of halves has half as many registers as elements.
ptx::Type accumulator_type(const Product& product, std::size_t registers) {
  if (product.a.is_integer()) return ptx::kS32;
  if (product.a == ptx::kF64) return ptx::kF64;
  return registers * kLanes < std::size_t{product.shape.m} * product.shape.n ? ptx::kF16 : ptx::kF32;
}

void multiply_fragments(Executor& x, const Op& op) {
  const Product& product = *x.lanes<Product>(op.operand(0));
  const tensor::Shape shape = product.shape;
  const std::span<const Ref> operands(op.r + op.writes + 1, op.reads - 1),
      sums = operands.subspan(product.a_registers + product.b_registers);
  const auto a = gather(x, shape, {Role::a, product.a, operands.first(product.a_registers)});
  const auto b = gather(x, shape, {Role::b, product.b, operands.subspan(product.a_registers, product.b_registers)});
  const auto c = gather(x, shape, {Role::accumulator, accumulator_type(product, sums.size()), sums});
  const ptx::Type result = accumulator_type(product, op.writes);
  each_element(shape, {Role::accumulator, result, {op.r, op.writes}},
               [&](Ref slot, unsigned lane, unsigned shift, tensor::Position at) {
                 if ((x.mask >> lane & 1) == 0) return;
                 const U64 bits = tensor::dot_product(
                     {&a[std::size_t{at.row} * shape.k], shape.k}, {&b[std::size_t{at.column} * shape.k], shape.k},
                     c[at.row * shape.n + at.column], product.a, result, product.saturate);
                 if (result == ptx::kF64) {
                   x.lanes<U64>(slot)[lane] = bits;
                 } else {
                   U32& word = x.lanes<U32>(slot)[lane];
                   word = shift == 0 ? static_cast<U32>(bits) : integer::join_halves(word, static_cast<U32>(bits));
                 }
               });
}

tensor::Shape shape_of(const Builder& b) {
  for (const std::string_view modifier : b.instruction().modifiers) {
    unsigned m = 0, n = 0, k = 0;
    if (std::sscanf(std::string(modifier).c_str(), "m%2un%2uk%2u", &m, &n, &k) != 3) continue;
    const bool tiles = m >= 8 && n >= 8 && std::has_single_bit(m) && std::has_single_bit(n) && std::has_single_bit(k);
    if (tiles && std::max({m * k, n * k, m * n}) <= kLargestMatrix)
      return {static_cast<std::uint8_t>(m), static_cast<std::uint8_t>(n), static_cast<std::uint8_t>(k)};
  }
  throw Error("this shape is not supported");
}

// Fails unless the registers cover their matrix.
void check_fragment(Role role, tensor::Shape shape, ptx::Type type, std::size_t registers) {
  const unsigned packed = tensor::elements_per_register(type);
  const bool known =
      type.elements == 1 && type.bits() >= 4 && type.kind != TypeKind::e4m3 && type.kind != TypeKind::e5m2;
  const std::size_t needed =
      role == Role::accumulator ? shape.m * shape.n : shape.k * (role == Role::a ? shape.m : shape.n);
  const std::size_t held = registers * packed * kLanes;
  if (!known || registers > 16 || (role == Role::accumulator ? held != needed : held < needed || shape.k < 4 * packed))
    throw Error("this shape and type are not supported");
}

void multiply(Builder& b) {
  // wmma on halves names only the types of its accumulators.
  const bool names_factors = b.instruction().types.size() == 4;
  if (b.instruction().name == "mma" && b.instruction().opcode().find(".row.col") == std::string::npos)
    throw Error("only .row.col is supported");
  Product product{.shape = shape_of(b),
                  .saturate = b.has("satfinite"),
                  .a = names_factors ? b.type(1) : ptx::kF16,
                  .b = names_factors ? b.type(2) : ptx::kF16};
  const ptx::Type bits = product.a == ptx::kF64 ? ptx::kF64 : ptx::kB32;
  Values operands = b.read_vector(b.operand(1), bits);
  const Values right = b.read_vector(b.operand(2), bits), sums = b.read_vector(b.operand(3), bits);
  Values results(b.operand(0).elements.size());
  check_fragment(Role::a, product.shape, product.a, operands.size());
  check_fragment(Role::b, product.shape, product.b, right.size());
  for (const std::size_t registers : {sums.size(), results.size()})
    check_fragment(Role::accumulator, product.shape, accumulator_type(product, registers), registers);
  if (class_of(product.a) != class_of(product.b) || (product.a.bits() == 64 && product.a != ptx::kF64))
    throw Error("its types do not go together");
  product.a_registers = static_cast<std::uint8_t>(operands.size());
  product.b_registers = static_cast<std::uint8_t>(right.size());
  operands.insert(operands.end(), right.begin(), right.end());
  operands.insert(operands.end(), sums.begin(), sums.end());
  meet_lanes(b, b.constant(~0U));
  for (Value& result : results) result = b.temporary(class_of(bits));
  std::array<U64, 2> description{};
  std::memcpy(description.data(), &product, sizeof product);
  operands.insert(operands.begin(), b.scope.ir.unique_constant(RegisterClass::wide, description));
  b.emit(multiply_fragments, results, operands, TaintRule::opaque);
  b.assign_vector(b.operand(0), results);
}

// The address of one element of a wmma fragment in each lane.
Address element_address(Builder& b, Address matrix, Role role, unsigned element, Value stride) {
  std::array<U64, kLanes> lines{}, places{};
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const tensor::Position at = tensor::position_of(role, shape_of(b), b.type(), lane, element);
    lines[lane] = b.has("row") ? at.row : at.column;
    places[lane] = b.has("row") ? at.column : at.row;
  }
  IrKernel& ir = b.scope.ir;
  const Value index = b.compute("mad.b32", {ir.unique_constant(RegisterClass::word, lines), stride,
                                            ir.unique_constant(RegisterClass::word, places)});
  const Value bytes =
      b.compute("shr.u64", {b.compute("mul.wide.u32", {index, b.constant(b.type().bits())}), b.constant(3)});
  matrix.base = b.compute(b.kind(matrix.base) == RegisterClass::wide ? "add.b64" : "add.b32",
                          {matrix.base, b.resize(bytes, b.kind(matrix.base), false)});
  return matrix;
}

void move_fragment(Builder& b) {
  const bool loads = b.has("load");
  const Role role = b.has("a") ? Role::a : b.has("b") ? Role::b : Role::accumulator;
  const ptx::Type type = b.type();
  const tensor::Shape shape = shape_of(b);
  const ptx::Operand& fragment = b.operand(loads ? 0 : 1);
  check_fragment(role, shape, type, fragment.elements.size());
  const Address matrix = b.address(b.operand(loads ? 1 : 0), space_of(b));
  const unsigned rows = role == Role::b ? shape.k : shape.m, columns = role == Role::a ? shape.k : shape.n;
  const Value stride = b.operand_count() > 2 ? b.read(2, ptx::kU32) : b.constant(b.has("row") ? columns : rows);
  // A register's elements are neighbours in memory unless the matrix is stored the other way round.
  const unsigned packed = tensor::elements_per_register(type), pieces = b.has("row") != (role == Role::b) ? 1 : packed;
  const unsigned bytes = pieces == 1 ? std::max(type.bytes(), 4U) : type.bytes();
  if (pieces > 4) throw Error("this layout is not supported");
  declare_access(b, loads ? AccessKind::load : AccessKind::store, matrix, bytes);
  Values registers =
      loads ? Values(fragment.elements.size()) : b.read_vector(fragment, type.bits() == 64 ? type : ptx::kB32);
  for (unsigned i = 0; i < registers.size(); ++i) {
    for (unsigned piece = 0; piece < pieces; ++piece) {
      const Address address = element_address(b, matrix, role, i * packed + piece, stride);
      if (!loads) {
        emit_store(b, address, bytes, {half_of(b, registers[i], piece)});
        continue;
      }
      const Value value = emit_load(b, address, bytes, 1)[0];
      registers[i] = piece == 0 ? value
                                : b.compute("bfi.b32", {value, registers[i], b.constant(U64{piece} * type.bits()),
                                                        b.constant(type.bits())});
    }
  }
  if (loads) b.assign_vector(fragment, registers);
}

void warp_matrix(Builder& b) { b.has("mma") ? multiply(b) : move_fragment(b); }

// An 8x8 matrix of halves is either eight lanes' rows of four registers, or one register of all lanes.
struct HalfPlace {
  unsigned reg, lane, half;
};
HalfPlace in_rows(unsigned matrix, unsigned row, unsigned column) { return {column / 2, 8 * matrix + row, column % 2}; }
HalfPlace in_fragment(unsigned matrix, unsigned row, unsigned column) {
  return {matrix, 4 * row + column / 2, column % 2};
}

// Op::mode is the number of matrices, and Op::offset is 1 to transpose them.
template <auto kTo, auto kFrom>
void rearrange(Executor& x, const Op& op) {
  std::array<std::array<std::uint16_t, 2 * kLanes>, 4> out{};
  for (unsigned matrix = 0; matrix < op.mode; ++matrix) {
    for (unsigned i = 0; i < 64; ++i) {
      const HalfPlace to = kTo(matrix, i / 8, i % 8),
                      from = op.offset != 0 ? kFrom(matrix, i % 8, i / 8) : kFrom(matrix, i / 8, i % 8);
      out[to.reg][2 * to.lane + to.half] = x.lanes<std::uint16_t>(op.operand(from.reg))[2 * from.lane + from.half];
    }
  }
  for (unsigned i = 0; i < op.writes; ++i) {
    U32* const result = x.result<U32>(op.result(i));
    std::memcpy(result, out[i].data(), sizeof out[i]);
    x.commit(op.result(i), result);
  }
}

Values emit_rearrangement(Builder& b, Handler handler, const Values& from, unsigned results, unsigned matrices) {
  Values to(results);
  for (Value& value : to) value = b.temporary(RegisterClass::word);
  Op& op = b.emit(handler, to, from, TaintRule::opaque);
  op.mode = matrices;
  op.offset = b.has("trans") ? 1 : 0;
  return to;
}

void move_rows(Builder& b) {
  const bool loads = b.instruction().name == "ldmatrix";
  const unsigned matrices = b.has("x4") ? 4 : b.has("x2") ? 2 : 1;
  const Address address = b.address(b.operand(loads ? 1 : 0), space_of(b));
  declare_access(b, loads ? AccessKind::load : AccessKind::store, address, 16);
  meet_lanes(b, b.constant(~0U));
  const U64 lanes = low_bits(8 * matrices);
  const auto only_row_lanes = [&] {
    b.block().steps.back().guard = b.scope.ir.unique_constant(RegisterClass::predicate, {&lanes, 1});
    b.block().steps.back().op.guard_negated = false;
  };
  if (loads) {
    const Values rows = emit_load(b, address, 4, 4);
    only_row_lanes();
    return b.assign_vector(b.operand(0),
                           emit_rearrangement(b, rearrange<in_fragment, in_rows>, rows, matrices, matrices));
  }
  const Values fragments = b.read_vector(b.operand(1), ptx::kB32);
  if (fragments.size() != matrices) throw Error("it has the wrong number of values");
  emit_store(b, address, 4, emit_rearrangement(b, rearrange<in_rows, in_fragment>, fragments, 4, matrices));
  only_row_lanes();
}

void transpose(Builder& b) {
  meet_lanes(b, b.constant(~0U));
  b.assign(emit_rearrangement(b, rearrange<in_fragment, in_fragment>, {b.read(1, ptx::kB32)}, 1, 1)[0]);
}

constexpr InstructionKind kInstructions[] = {
    {"mma", multiply, "sync aligned m8* m16* row col satfinite rn", true},
    {"wmma", warp_matrix,
     "sync aligned load store mma a b c d m8* m16* m32* row col global shared shared::cta satfinite rn", true},
    {"ldmatrix stmatrix", move_rows, "sync aligned m8n8 x1 x2 x4 trans shared shared::cta", true},
    {"movmatrix", transpose, "sync aligned m8n8 trans", true},
};

}  // namespace

Family matrix_instructions() { return kInstructions; }

}  // namespace stridescope::engine
