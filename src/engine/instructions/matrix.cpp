// mma, wmma and the instructions that load their fragments.
#include <cstdio>
#include <cstring>
#include <map>

#include "engine/instructions/common.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/instructions/warp.hpp"
#include "engine/interpret/access.hpp"
#include "engine/interpret/simd/tile_product.hpp"
#include "engine/semantics/updates.hpp"

namespace stridescope::engine {
namespace {

using tensor::Role;
using TypeKind = ptx::Type::Kind;

constexpr unsigned kLanes = 32, kLargestMatrix = 1024, kMostRegisters = 16;

// Travels in the bytes of an operation's first operand. The others are A's registers, then B's, then C's.
struct Product : simd::FragmentProduct {
  std::uint8_t a_registers = 0, b_registers = 0;
};

// An accumulator of halves has half as many registers as elements.
ptx::Type accumulator_type(const Product& product, std::size_t registers) {
  if (product.a.is_integer()) return ptx::kS32;
  if (product.a == ptx::kF64) return ptx::kF64;
  return registers * kLanes < std::size_t{product.shape.m} * product.shape.n ? ptx::kF16 : ptx::kF32;
}

void multiply_fragments(Executor& x, const Op& op) {
  const Product& product = *x.lanes<Product>(op.operand(0));
  std::array<const void*, 3 * kMostRegisters> operands;
  std::array<void*, kMostRegisters> results;
  std::array<std::array<U64, kLanes>, kMostRegisters> staged;
  for (unsigned i = 1; i < op.reads; ++i) operands[i - 1] = x.lanes<U32>(op.operand(i));
  const bool is_whole = x.mask == low_bits(kLanes);
  for (unsigned i = 0; i < op.writes; ++i) results[i] = is_whole ? x.lanes<U64>(op.result(i)) : staged[i].data();
  const void* const* const b = &operands[product.a_registers];
  simd::multiply_fragments(product, operands.data(), b, b + product.b_registers, results.data());
  for (unsigned i = 0; !is_whole && i < op.writes; ++i) {
    product.d == ptx::kF64 ? x.commit(op.result(i), staged[i].data())
                           : x.commit(op.result(i), static_cast<const U32*>(results[i]));
  }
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
  const bool known = type.elements == 1 && type.bits() >= 4;
  const std::size_t needed =
      role == Role::accumulator ? shape.m * shape.n : shape.k * (role == Role::a ? shape.m : shape.n);
  const std::size_t held = registers * packed * kLanes;
  if (!known || registers > kMostRegisters ||
      (role == Role::accumulator ? held != needed : held < needed || shape.k < 4 * packed))
    throw Error("this shape and type are not supported");
}

Values emit_product(Builder& b, const Product& product, Values operands, const Values& right, const Values& sums,
                    std::size_t registers) {
  operands.insert(operands.begin(), description(b, product));
  operands.insert(operands.end(), right.begin(), right.end());
  operands.insert(operands.end(), sums.begin(), sums.end());
  Values results(registers);
  for (Value& result : results) result = b.temporary(class_of(product.d));
  b.emit(multiply_fragments, results, operands, TaintRule::product);
  return results;
}

bool is_byte_float(ptx::Type type) { return type.kind == TypeKind::e4m3 || type.kind == TypeKind::e5m2; }

U32 widen_e5m2(U32 pair) { return (pair & 0xFF) << 8 | (pair & 0xFF00) << 16; }
U32 widen_e4m3(U32 pair) {
  const auto half = [](U32 byte) { return narrow::to_half(narrow::widen<narrow::kE4m3>(byte & 0xFF)); };
  return integer::join_halves(half(pair), half(pair >> 8));
}

// For 8-bit floats Hopper makes two products of halves, of each register's low and then high pair. It starts them from
// zero, and adds the accumulator at the end.
Values emit_in_halves(Builder& b, const Product& product, const Values& left, const Values& right, const Values& sums) {
  if (product.c != product.d || !is_byte_float(product.b)) throw Error("its types do not go together");
  Product of_halves = product;
  of_halves.a = of_halves.b = ptx::kF16;
  of_halves.shape.k /= 2;
  Values results(sums.size(), b.constant(0));
  for (unsigned pair = 0; pair < 2; ++pair) {
    const auto widened = [&](Values registers, ptx::Type type) {
      for (Value& value : registers)
        value = type.kind == TypeKind::e4m3 ? compute_each<widen_e4m3>(b, {half_of(b, value, pair)})
                                            : compute_each<widen_e5m2>(b, {half_of(b, value, pair)});
      return registers;
    };
    const Values a = widened(left, product.a);
    results = emit_product(b, of_halves, a, widened(right, product.b), results, sums.size());
  }
  for (std::size_t i = 0; i < sums.size(); ++i) {
    results[i] = product.d == ptx::kF32
                     ? b.compute("add.f32", {results[i], sums[i]})
                     : compute_each<updates::on_pair<updates::as_half<floating::add<float>>>>(b, {results[i], sums[i]});
  }
  return results;
}

void multiply(Builder& b) {
  // wmma on halves names only the types of its accumulators.
  const bool names_factors = b.instruction().types.size() == 4;
  if (b.instruction().name == "mma" && b.instruction().opcode().find(".row.col") == std::string::npos)
    throw Error("only .row.col is supported");
  Product product{{.shape = shape_of(b),
                   .saturate = b.has("satfinite"),
                   .a = names_factors ? b.type(1) : ptx::kF16,
                   .b = names_factors ? b.type(2) : ptx::kF16}};
  const ptx::Type bits = product.a == ptx::kF64 ? ptx::kF64 : ptx::kB32;
  Values operands = b.read_vector(b.operand(1), bits);
  const Values right = b.read_vector(b.operand(2), bits), sums = b.read_vector(b.operand(3), bits);
  const std::size_t results = b.operand(0).elements.size();
  check_fragment(Role::a, product.shape, product.a, operands.size());
  check_fragment(Role::b, product.shape, product.b, right.size());
  for (const std::size_t registers : {sums.size(), results})
    check_fragment(Role::accumulator, product.shape, accumulator_type(product, registers), registers);
  if (product.a.bits() != product.b.bits() || product.a.is_integer() != product.b.is_integer() ||
      (product.a.is_integer() || is_byte_float(product.a)) != (product.a.bits() <= 8) || product.a == ptx::kF32)
    throw Error("its types do not go together");
  product.c = accumulator_type(product, sums.size());
  product.d = accumulator_type(product, results);
  product.a_registers = static_cast<std::uint8_t>(operands.size());
  product.b_registers = static_cast<std::uint8_t>(right.size());
  meet_lanes(b, b.constant(~0U));
  b.assign_vector(b.operand(0), is_byte_float(product.a) ? emit_in_halves(b, product, operands, right, sums)
                                                         : emit_product(b, product, operands, right, sums, results));
}

// Which row of memory holds an element of a wmma fragment, and where in that row.
tensor::Position place_in_memory(const Builder& b, Role role, unsigned lane, unsigned element) {
  const tensor::Position at = tensor::position_of(role, shape_of(b), b.type(), lane, element);
  return b.has("row") ? at : tensor::Position{at.column, at.row};
}

// base + (rows * stride + columns) elements.
Value advance(Builder& b, Value base, Value rows, Value stride, Value columns) {
  Value index = b.compute("mad.b32", {rows, stride, columns});
  if (b.type().bits() < 8) index = b.compute("shr.u32", {index, b.constant(1)});
  return b.compute(b.kind(base) == RegisterClass::wide ? "mad.wide.u32" : "mad.b32",
                   {index, b.constant(b.type().bytes()), base});
}

// The address of each lane's first element.
Value first_elements(Builder& b, Value matrix, Role role, Value stride) {
  std::array<U64, kLanes> rows{}, columns{};
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const tensor::Position at = place_in_memory(b, role, lane, 0);
    rows[lane] = at.row;
    columns[lane] = at.column;
  }
  IrKernel& ir = b.scope.ir;
  return advance(b, matrix, ir.unique_constant(RegisterClass::word, rows), stride,
                 ir.unique_constant(RegisterClass::word, columns));
}

// The card loads narrow elements from shared memory in whole rows of 16 bytes. The operands are the matrix's address
// and its stride.
void check_rows(Executor& x, const Op& op) {
  constexpr U64 kRowAlignment = 16;
  const Site& site = x.run.kernel.sites[op.site];
  const unsigned lane = x.first_lane();
  const U64 start = x.lanes<U64>(op.operand(0))[lane] + op.offset,
            stride = U64{x.lanes<U32>(op.operand(1))[lane]} * site.type.bits() / 8;
  if ((start | stride) % kRowAlignment == 0 || site.type.bits() > 16 || site.access != AccessKind::load) return;
  const ObjectBounds bounds = locate(x, site.space, site.origin, start);
  if (bounds.space != Space::shared) return;
  Fault fault =
      fault_at(x, op, Fault::Kind::misaligned, lane, bounds, start % kRowAlignment != 0 ? start : start + stride);
  fault.width = kRowAlignment;
  x.report(fault);
  x.abort(Outcome::End::misaligned_address);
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
  b.emit(check_rows, {}, {b.resize(matrix.base, RegisterClass::wide, false), stride}, TaintRule::consume).offset =
      matrix.offset;
  // Another element lies the same distance from the first in every lane.
  std::map<unsigned, Value> bases{{0, first_elements(b, matrix.base, role, stride)}};
  for (unsigned i = 0; i < registers.size(); ++i) {
    for (unsigned piece = 0; piece < pieces; ++piece) {
      const tensor::Position at = place_in_memory(b, role, 0, i * packed + piece);
      Value& base = bases[at.row];
      if (!base)
        base = b.compute(
            b.kind(matrix.base) == RegisterClass::wide ? "add.b64" : "add.b32",
            {bases[0], advance(b, b.constant(0, b.kind(matrix.base)), b.constant(at.row), stride, b.constant(0))});
      const Address address{base, matrix.offset + at.column * type.bits() / 8, matrix.space, matrix.origin};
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

// An 8x8 matrix of halves is either one register of all lanes, or eight lanes' rows of four registers.
enum class Layout : std::uint8_t { fragment, rows };
using Halves = std::array<U32, kLanes>;

Halves transposed(const Halves& matrix) {
  Halves result;
  for (std::size_t row = 0; row < 8; row += 2) {
    for (std::size_t word = 0; word < 4; ++word) {
      const U32 upper = matrix[8 * word + row / 2], lower = matrix[8 * word + 4 + row / 2];
      result[4 * row + word] = integer::join_halves(upper, lower);
      result[4 * row + 4 + word] = integer::join_halves(upper >> 16, lower >> 16);
    }
  }
  return result;
}

// Op::mode is the number of matrices, and Op::offset is 1 to transpose them.
template <Layout kTo, Layout kFrom>
void rearrange(Executor& x, const Op& op) {
  std::array<const U32*, 4> in{};
  for (unsigned i = 0; i < op.reads; ++i) in[i] = x.lanes<U32>(op.operand(i));
  std::array<Halves, 4> out{};
  for (std::size_t matrix = 0; matrix < op.mode; ++matrix) {
    Halves words;
    for (std::size_t row = 0; row < 8; ++row) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < 4; ++i)
        words[4 * row + i] = kFrom == Layout::rows ? in[i][8 * matrix + row] : in[matrix][4 * row + i];
    }
    if (op.offset != 0) words = transposed(words);
    if (kTo == Layout::fragment) out[matrix] = words;
    for (std::size_t i = 0; kTo == Layout::rows && i < kLanes; ++i) out[i % 4][8 * matrix + i / 4] = words[i];
  }
  for (unsigned i = 0; i < op.writes; ++i)
    x.commit(op.result(i),
             static_cast<const U32*>(std::memcpy(x.result<U32>(op.result(i)), out[i].data(), sizeof out[i])));
}

Values emit_rearrangement(Builder& b, Handler handler, const Values& from, unsigned results, unsigned matrices) {
  Values to(results);
  for (Value& value : to) value = b.temporary(RegisterClass::word);
  Op& op = b.emit(handler, to, from, TaintRule::rearrange);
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
                           emit_rearrangement(b, rearrange<Layout::fragment, Layout::rows>, rows, matrices, matrices));
  }
  const Values fragments = b.read_vector(b.operand(1), ptx::kB32);
  if (fragments.size() != matrices) throw Error("it has the wrong number of values");
  emit_store(b, address, 4, emit_rearrangement(b, rearrange<Layout::rows, Layout::fragment>, fragments, 4, matrices));
  only_row_lanes();
}

void transpose(Builder& b) {
  meet_lanes(b, b.constant(~0U));
  b.assign(emit_rearrangement(b, rearrange<Layout::fragment, Layout::fragment>, {b.read(1, ptx::kB32)}, 1, 1)[0]);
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
